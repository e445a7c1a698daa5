package lab

import (
	"context"
	"fmt"
	"time"

	"github.com/segmentio/kafka-go"
)

func (l *Lab) leader(partition kafka.Partition) *Broker { return l.Brokers[partition.Leader.ID-1] }

// Leader returns the broker that leads a partition. A killed one leads until its session runs out.
func (b *Broker) Leader(ctx context.Context, topic string, partition int) (*Broker, error) {
	found, err := b.describe(ctx, topic, partition)
	if err != nil {
		return nil, err
	}
	return b.lab.leader(found), nil
}

func (b *Broker) describe(ctx context.Context, topic string, partition int) (found kafka.Partition, err error) {
	err = b.admin(ctx, fmt.Sprintf("a leader of %s-%d", topic, partition), func(client *kafka.Client) (err error) {
		found, err = describePartition(ctx, client, topic, partition)
		return err
	})
	return found, err
}

// MoveLeader makes a broker the leader of a partition. If it has no replica, it takes over the old leader's.
func (b *Broker) MoveLeader(ctx context.Context, topic string, partition int, to *Broker) error {
	found, err := b.describe(ctx, topic, partition)
	if err != nil {
		return err
	}
	replicas := []int{to.ID}
	for _, replica := range found.Replicas {
		if replica.ID != to.ID && (replica.ID != found.Leader.ID || to.among(found.Replicas)) {
			replicas = append(replicas, replica.ID)
		}
	}
	err = b.admin(ctx, "the reassignment of "+topic, func(client *kafka.Client) error {
		answer, err := client.AlterPartitionReassignments(ctx, &kafka.AlterPartitionReassignmentsRequest{
			Topic: topic, Timeout: 10 * time.Second,
			Assignments: []kafka.AlterPartitionReassignmentsRequestAssignment{{PartitionID: partition, BrokerIDs: replicas}},
		})
		if err != nil {
			return err
		}
		if answer.Error != nil {
			return answer.Error
		}
		return answer.PartitionResults[0].Error
	})
	if err != nil {
		return err
	}
	// The election is refused until the broker is in sync, so only its outcome counts.
	return Until(ctx, fmt.Sprintf("broker %d to lead %s-%d", to.ID, topic, partition), func() (bool, error) {
		if leader, err := b.Leader(ctx, topic, partition); err != nil || leader == to {
			return true, err
		}
		return false, b.admin(ctx, "an election", func(client *kafka.Client) error {
			_, err := client.ElectLeaders(ctx, &kafka.ElectLeadersRequest{Topic: topic, Partitions: []int{partition}, Timeout: 10 * time.Second})
			return err
		})
	})
}
