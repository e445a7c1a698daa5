package broker

import (
	"cmp"
	"context"
	"hash/crc32"
	"slices"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"

	"cdcwatch/monitor/model"
)

// Records answers the queries in their order. After a second it leaves the rest unread.
func (l *Link) Records(ctx context.Context, queries []model.RecordQuery) []model.RecordAnswer {
	const atOnce = 64
	found, until := make(map[model.Partition]model.RecordAnswer, len(queries)), time.Now().Add(time.Second)
	var err error
	for some := range slices.Chunk(queries, atOnce) {
		if err = l.findRecords(ctx, some, found); err != nil || time.Now().After(until) {
			break
		}
	}
	answers := make([]model.RecordAnswer, len(queries))
	for i, q := range queries {
		answers[i] = cmp.Or(found[q.Partition], model.RecordAnswer{Fault: model.FaultOf(err)})
	}
	return answers
}

// findRecords needs one batch of each partition, of unknown size. So it asks for little, then for more of
// those that did not fit, then for each alone: a request's first partition gets a batch whatever the limit.
func (l *Link) findRecords(ctx context.Context, queries []model.RecordQuery, found map[model.Partition]model.RecordAnswer) error {
	for _, try := range []struct{ bytesEach, atOnce int }{{4 << 10, len(queries)}, {64 << 10, len(queries)}, {1, 1}} {
		var unfit []model.RecordQuery
		for some := range slices.Chunk(queries, try.atOnce) {
			parts, err := l.fetch(ctx, some, int32(try.bytesEach))
			if err != nil {
				return err
			}
			for _, q := range some {
				if found[q.Partition] = recordIn(parts[q.Partition], q.Offset, len(some) == 1); found[q.Partition] == (model.RecordAnswer{}) {
					unfit = append(unfit, q)
				}
			}
		}
		queries = unfit
	}
	return nil
}

// recordIn gives the zero answer when the batch did not fit.
func recordIn(part fetched, offset int64, askedAlone bool) (answer model.RecordAnswer) {
	batch, _ := cutBatch(part.batches)
	switch {
	case kafka.Error(part.code) == kafka.OffsetOutOfRange:
		return model.RecordAnswer{Presence: model.Absent}
	case part.code != 0:
		return model.RecordAnswer{Fault: refusal(part.code)}
	case offset >= part.end:
		return model.RecordAnswer{Fault: &model.Fault{Kind: model.Busy, Text: "the record is not yet on enough replicas"}}
	case batch == nil && !askedAlone:
		return answer
	case batch == nil:
		return model.RecordAnswer{Presence: model.Absent}
	}
	answer.Presence = model.Absent
	err := eachRecord(batch, func(record *protocol.Record) error {
		if record.Offset != offset {
			return nil
		}
		key, value, err := contents(record)
		answer.Presence, answer.Witness = model.Present, model.Witness{
			Offset: offset, Time: cmp.Or(stampOf(batch).appended, record.Time.UnixMilli()),
			Hash: crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, value),
		}
		return err
	})
	if err != nil {
		return model.RecordAnswer{Fault: model.FaultOf(err)}
	}
	return answer
}

// Scan visits a partition's records from one offset up to another, and perhaps a few around them.
func (l *Link) Scan(ctx context.Context, p model.Partition, from, to int64, visit func(key, value []byte)) error {
	_, err := l.read(ctx, p, from, to, func(record *protocol.Record) error {
		key, value, err := contents(record)
		visit(key, value)
		return err
	})
	return err
}

// read returns how far it got, which is short of to where compaction has taken the rest.
func (l *Link) read(ctx context.Context, p model.Partition, from, to int64, visit func(*protocol.Record) error) (reached int64, err error) {
	for began := int64(-1); began < from && from < to; {
		began = from
		parts, err := l.fetch(ctx, []model.RecordQuery{{Partition: p, Offset: from}}, 1<<20)
		if err != nil {
			return from, err
		} else if fault := refusal(parts[p].code); fault != nil {
			return from, fault
		}
		for batch, rest := cutBatch(parts[p].batches); batch != nil; batch, rest = cutBatch(rest) {
			if err := eachRecord(batch, visit); err != nil {
				return from, err
			}
			from = stampOf(batch).next
		}
	}
	return from, nil
}
