package lab

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/segmentio/kafka-go"
)

// Span is a partition's first offset, and the one that its next record will get.
type Span struct{ Start, End int64 }

// Offsets returns a partition's span. It waits for the partition to exist and have a leader.
func (b *Broker) Offsets(ctx context.Context, topic string, partition int) (span Span, err error) {
	err = b.admin(ctx, fmt.Sprintf("the offsets of %s-%d", topic, partition), func(client *kafka.Client) error {
		if _, err := describePartition(ctx, client, topic, partition); err != nil {
			return err
		}
		answer, err := client.ListOffsets(ctx, &kafka.ListOffsetsRequest{Topics: map[string][]kafka.OffsetRequest{
			topic: {kafka.FirstOffsetOf(partition), kafka.LastOffsetOf(partition)},
		}})
		if err != nil {
			return err
		}
		found := answer.Topics[topic][0]
		span = Span{found.FirstOffset, found.LastOffset}
		return found.Error
	})
	return span, err
}

// describePartition fails for a partition that has no leader.
func describePartition(ctx context.Context, client *kafka.Client, topic string, partition int) (kafka.Partition, error) {
	metadata, err := client.Metadata(ctx, &kafka.MetadataRequest{Topics: []string{topic}})
	if err != nil {
		return kafka.Partition{}, err
	}
	for _, found := range metadata.Topics[0].Partitions {
		if found.ID != partition {
			continue
		}
		if found.Leader.Host == "" {
			return found, kafka.LeaderNotAvailable
		}
		return found, nil
	}
	return kafka.Partition{}, kafka.UnknownTopicOrPartition
}

// Produce appends n records as one batch. Their keys are key-0 to key-(n-1), so a second call
// gives compaction something to remove. No two values are alike.
func (b *Broker) Produce(ctx context.Context, topic string, partition, n int) error {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprintf("key-%d", i)
	}
	return b.produce(ctx, topic, partition, keys)
}

func (b *Broker) produce(ctx context.Context, topic string, partition int, keys []string) error {
	return b.admin(ctx, fmt.Sprintf("a write to %s-%d", topic, partition), func(client *kafka.Client) error {
		records := make([]kafka.Record, len(keys))
		for i, key := range keys {
			records[i].Key = kafka.NewBytes([]byte(key))
			records[i].Value = kafka.NewBytes(fmt.Appendf(nil, `{"value":%d}`, rand.Int64()))
		}
		answer, err := client.Produce(ctx, &kafka.ProduceRequest{
			Topic: topic, Partition: partition, RequiredAcks: kafka.RequireAll, Records: kafka.NewRecordReader(records...),
		})
		if err != nil {
			return err
		}
		return answer.Error
	})
}
