package broker

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"

	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/fetch"

	"cdcwatch/monitor/model"
)

const (
	// fetchVersion is the first that may carry zstd.
	fetchVersion = 10
	noSession    = -1
	fetchBytes   = 4 << 20
	// maxResponse allows for one batch of any usual size on top of fetchBytes.
	maxResponse = 256 << 20
)

// fetched is one partition's part of an answer. Its batches are undecoded, and the last may be cut short.
type fetched struct {
	code    int16
	end     int64
	batches []byte
}

// fetch parses the answer itself. kafka-go would decompress every batch in it, into 64 KiB or more each.
func (l *Link) fetch(ctx context.Context, queries []model.RecordQuery, bytesEach int32) (answers map[model.Partition]fetched, err error) {
	request := &fetch.Request{ReplicaID: asConsumer, MaxBytes: fetchBytes, SessionEpoch: noSession}
	for _, q := range queries {
		request.Topics = append(request.Topics, fetch.RequestTopic{Topic: q.Topic, Partitions: []fetch.RequestPartition{
			{Partition: q.Number, CurrentLeaderEpoch: anyEpoch, FetchOffset: q.Offset, LogStartOffset: -1, PartitionMaxBytes: bytesEach},
		}})
	}
	err = l.exchange(ctx, func() error {
		var size uint32
		if err := protocol.WriteRequest(l.conn, fetchVersion, 0, clientID, request); err != nil {
			return err
		} else if err := binary.Read(l.conn, binary.BigEndian, &size); err != nil {
			return err
		} else if size > maxResponse {
			return rejected("an answer of %d bytes is too large", size)
		}
		body := make([]byte, size)
		if _, err := io.ReadFull(l.conn, body); err != nil {
			return err
		}
		answers, err = parseFetch(body)
		return err
	})
	return answers, err
}

// cursor reads big-endian fields. Past the end it gives zeros, and is marked short.
type cursor struct {
	rest  []byte
	short bool
}

func (c *cursor) take(n int64) (taken []byte) {
	if c.short = c.short || n > int64(len(c.rest)); !c.short && n > 0 {
		taken, c.rest = c.rest[:n], c.rest[n:]
	}
	return taken
}

func (c *cursor) number(size int64) (n int64) {
	for _, b := range c.take(size) {
		n = n<<8 | int64(b)
	}
	unused := 64 - 8*size
	return n << unused >> unused
}

func parseFetch(body []byte) (map[model.Partition]fetched, error) {
	c, answers := cursor{rest: body}, map[model.Partition]fetched{}
	c.take(4 + 4) // correlation id, throttle time
	if fault := refusal(int16(c.number(2))); fault != nil {
		return nil, fault
	}
	c.take(4) // session id
	for topics := c.number(4); topics > 0 && !c.short; topics-- {
		name := string(c.take(c.number(2)))
		for partitions := c.number(4); partitions > 0 && !c.short; partitions-- {
			p := model.Partition{Topic: name, Number: int32(c.number(4))}
			answer := fetched{code: int16(c.number(2)), end: c.number(8)}
			c.take(8 + 8)            // last stable offset, start offset
			c.take(c.number(4) * 16) // aborted transactions
			answer.batches = c.take(c.number(4))
			answers[p] = answer
		}
	}
	if c.short {
		return nil, rejected("its answer to a fetch is cut short")
	}
	return answers, nil
}

// cutBatch splits off the first batch, or returns nil if that is not whole.
func cutBatch(batches []byte) (batch, rest []byte) {
	const header = 8 + 4 // first offset, length
	c := cursor{rest: batches}
	c.take(8)
	length := c.number(4)
	if c.take(length); c.short || length <= 0 {
		return nil, nil
	}
	return batches[:header+length], c.rest
}

// stamp is what a batch's header says.
type stamp struct {
	// next is the offset after the batch, even if compaction has thinned it. Formats before Kafka 0.11 do not give it.
	next int64
	// appended is the time of all its records, if the broker sets that.
	appended int64
}

func stampOf(batch []byte) (s stamp) {
	const currentFormat, logAppendTime = 2, 1 << 3
	c := cursor{rest: batch}
	first := c.number(8)
	if c.take(4 + 4); c.number(1) != currentFormat {
		return stamp{next: first + 1}
	}
	c.take(4) // checksum
	attributes := c.number(2)
	s.next = first + c.number(4) + 1
	if c.take(8); attributes&logAppendTime != 0 {
		s.appended = c.number(8)
	}
	return s
}

// eachRecord also visits the markers of transactions, which take up an offset like any record.
func eachRecord(batch []byte, visit func(*protocol.Record) error) error {
	var set protocol.RecordSet
	framed := append(binary.BigEndian.AppendUint32(make([]byte, 0, 4+len(batch)), uint32(len(batch))), batch...)
	if _, err := set.ReadFrom(bytes.NewBuffer(framed)); err != nil {
		return rejected("a batch cannot be decoded: %v", err)
	}
	stream, _ := set.Records.(*protocol.RecordStream)
	for stream != nil {
		record, err := stream.Records[0].ReadRecord()
		if errors.Is(err, io.EOF) {
			break
		} else if err == nil {
			err = visit(record)
		}
		if err != nil {
			return err
		}
		for _, part := range []protocol.Bytes{record.Key, record.Value} {
			if part != nil {
				_ = part.Close() // gives its pages back to kafka-go's pool
			}
		}
	}
	return nil
}

func contents(record *protocol.Record) (key, value []byte, err error) {
	if key, err = protocol.ReadAll(record.Key); err == nil {
		value, err = protocol.ReadAll(record.Value)
	}
	return key, value, err
}
