package lab

import (
	"context"

	"github.com/segmentio/kafka-go"
)

// Commit commits an offset for a consumer group that has no members.
func (b *Broker) Commit(ctx context.Context, group, topic string, partition int, offset int64) error {
	return b.admin(ctx, "a commit of "+group, func(client *kafka.Client) error {
		if err := findCoordinator(ctx, client, group); err != nil {
			return err
		}
		answer, err := client.OffsetCommit(ctx, &kafka.OffsetCommitRequest{
			GroupID: group, GenerationID: -1, Topics: map[string][]kafka.OffsetCommit{topic: {{Partition: partition, Offset: offset}}},
		})
		if err != nil {
			return err
		}
		return answer.Topics[topic][0].Error
	})
}

// Committed returns a group's offset, or -1 if it has none.
func (b *Broker) Committed(ctx context.Context, group, topic string, partition int) (offset int64, err error) {
	err = b.admin(ctx, "the offset of "+group, func(client *kafka.Client) error {
		if err := findCoordinator(ctx, client, group); err != nil {
			return err
		}
		answer, err := client.OffsetFetch(ctx, &kafka.OffsetFetchRequest{GroupID: group, Topics: map[string][]int{topic: {partition}}})
		if err != nil {
			return err
		}
		if answer.Error != nil {
			return answer.Error
		}
		offset = answer.Topics[topic][0].CommittedOffset
		return answer.Topics[topic][0].Error
	})
	return offset, err
}

// findCoordinator reports a missing coordinator, which kafka-go's own look-up takes for any broker.
func findCoordinator(ctx context.Context, client *kafka.Client, group string) error {
	answer, err := client.FindCoordinator(ctx, &kafka.FindCoordinatorRequest{Key: group, KeyType: kafka.CoordinatorKeyTypeConsumer})
	if err != nil {
		return err
	}
	return answer.Error
}
