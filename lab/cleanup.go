package lab

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
)

// DeleteRecords removes a partition's records before an offset.
func (b *Broker) DeleteRecords(ctx context.Context, topic string, partition int, before int64) error {
	return b.admin(ctx, fmt.Sprintf("DeleteRecords on %s-%d", topic, partition), func(client *kafka.Client) error {
		found, err := describePartition(ctx, client, topic, partition)
		if err != nil {
			return err
		}
		return deleteRecords(ctx, b.lab.leader(found).Address, topic, partition, before)
	})
}

// deleteRecords speaks version 1 of the request, which kafka-go lacks.
func deleteRecords(ctx context.Context, address, topic string, partition int, before int64) error {
	var request bytes.Buffer
	for _, field := range []any{
		int16(protocol.DeleteRecords), int16(1), int32(0), int16(-1), // version, correlation id, no client id
		int32(1), int16(len(topic)), []byte(topic),
		int32(1), int32(partition), before,
		int32(10_000), // milliseconds to wait for the replicas
	} {
		if err := binary.Write(&request, binary.BigEndian, field); err != nil {
			return err
		}
	}
	conn, err := dialBriefly(ctx, address)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	if _, err := conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(request.Len())), request.Bytes()...)); err != nil {
		return err
	}
	var size uint32
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
		return err
	}
	answer := make([]byte, size)
	if _, err := io.ReadFull(conn, answer); err != nil {
		return err
	}
	// The answer ends with the error code of its only partition.
	if code := int16(binary.BigEndian.Uint16(answer[size-2:])); code != 0 {
		return kafka.Error(code)
	}
	return nil
}

// Expire lets retention remove all that a partition holds now, and then puts retention.ms back.
// The topic's other partitions expire with it.
func (b *Broker) Expire(ctx context.Context, topic string, partition int) error {
	before, err := b.Offsets(ctx, topic, partition)
	if err != nil {
		return err
	}
	return b.withSetting(ctx, topic, "retention.ms", "1", func() error {
		return Until(ctx, "retention on "+topic, func() (bool, error) {
			now, err := b.Offsets(ctx, topic, partition)
			return err != nil || now.Start >= before.End, err
		})
	})
}

// Compact waits until the cleaner has passed all that a partition of a compacted topic holds now.
// The cleaner leaves the open segment alone, so this closes it with a record or more of the key "filler".
func (b *Broker) Compact(ctx context.Context, topic string, partition int) error {
	before, err := b.Offsets(ctx, topic, partition)
	if err != nil {
		return err
	}
	leader, err := b.Leader(ctx, topic, partition)
	if err != nil {
		return err
	}
	err = b.withSetting(ctx, topic, "segment.ms", "1", func() error {
		return Until(ctx, "a new segment of "+topic, func() (bool, error) {
			if err := b.produce(ctx, topic, partition, []string{"filler"}); err != nil {
				return true, err
			}
			// Names are first offsets, padded to one length.
			segments, err := filepath.Glob(filepath.Join(leader.partitionFolder(topic, partition), "*.log"))
			return len(segments) > 0 && filepath.Base(segments[len(segments)-1]) >= fmt.Sprintf("%020d", before.End), err
		})
	})
	if err != nil {
		return err
	}
	return b.withSetting(ctx, topic, "min.cleanable.dirty.ratio", "0.0", func() error {
		return Until(ctx, "the compaction of "+topic, func() (bool, error) {
			cleaned, err := leader.cleanedUpTo(topic, partition)
			return cleaned >= before.End, err
		})
	})
}

func (b *Broker) cleanedUpTo(topic string, partition int) (int64, error) {
	checkpoints, err := os.ReadFile(filepath.Join(b.LogDir(), "cleaner-offset-checkpoint"))
	if err != nil {
		return 0, err
	}
	for line := range strings.SplitSeq(string(checkpoints), "\n") {
		if offset, found := strings.CutPrefix(line, fmt.Sprintf("%s %d ", topic, partition)); found {
			return strconv.ParseInt(offset, 10, 64)
		}
	}
	return 0, errors.New("the cleaner has not been there; is cleanup.policy compact?")
}

// withSetting changes a topic's setting for as long as during runs.
func (b *Broker) withSetting(ctx context.Context, topic, key, value string, during func() error) error {
	old, err := b.Setting(ctx, topic, key)
	if err != nil {
		return err
	}
	if err := b.ConfigureTopic(ctx, topic, key, value); err != nil {
		return err
	}
	if err := errors.Join(during(), b.ConfigureTopic(ctx, topic, key, old)); err != nil {
		return err
	}
	return Until(ctx, key+" to be back", func() (bool, error) {
		now, err := b.Setting(ctx, topic, key)
		return err != nil || now == old, err
	})
}
