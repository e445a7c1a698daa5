package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/segmentio/kafka-go"

	"cdcwatch/kafka/broker"
	"cdcwatch/monitor/model"
)

// TopicOptions shape a topic.
type TopicOptions struct {
	// Partitions is 1 by default.
	Partitions int
	// Replicas is the replication factor. The default is the number of brokers.
	Replicas int
	Config   map[string]string
}

// admin makes a call with fresh metadata. It repeats one that was refused because the topic's
// leader or the group's coordinator is not in place yet.
func (b *Broker) admin(ctx context.Context, what string, call func(*kafka.Client) error) error {
	return Until(ctx, what, func() (bool, error) {
		client := newKafkaClient(10*time.Second, b.lab.brokerAddresses()...)
		defer disconnect(client)
		err := call(client)
		return !topicNotReady(err) && !errors.Is(err, kafka.LeaderNotAvailable) &&
			!errors.Is(err, kafka.OffsetNotAvailable) && !errors.Is(err, kafka.GroupCoordinatorNotAvailable) &&
			!errors.Is(err, kafka.NotCoordinatorForGroup) && !errors.Is(err, kafka.GroupLoadInProgress), err
	})
}

// DeleteTopic deletes a topic.
func (b *Broker) DeleteTopic(ctx context.Context, topic string) error {
	client := newKafkaClient(10*time.Second, b.lab.brokerAddresses()...)
	defer disconnect(client)
	answer, err := client.DeleteTopics(ctx, &kafka.DeleteTopicsRequest{Topics: []string{topic}})
	if err != nil {
		return err
	}
	return answer.Errors[topic]
}

// CreateTopic creates an empty topic with one partition.
func (b *Broker) CreateTopic(ctx context.Context, topic string) error {
	return b.CreateTopicWith(ctx, topic, TopicOptions{})
}

// CreateTopicWith creates an empty topic.
func (b *Broker) CreateTopicWith(ctx context.Context, topic string, options TopicOptions) error {
	config := kafka.TopicConfig{Topic: topic, NumPartitions: max(1, options.Partitions), ReplicationFactor: cmp.Or(options.Replicas, len(b.lab.Brokers))}
	for name, value := range options.Config {
		config.ConfigEntries = append(config.ConfigEntries, kafka.ConfigEntry{ConfigName: name, ConfigValue: value})
	}
	return b.admin(ctx, "the creation of "+topic, func(client *kafka.Client) error {
		answer, err := client.CreateTopics(ctx, &kafka.CreateTopicsRequest{Topics: []kafka.TopicConfig{config}})
		if err != nil {
			return err
		}
		return answer.Errors[topic]
	})
}

// AddPartitions gives a topic more partitions, so that it has total.
func (b *Broker) AddPartitions(ctx context.Context, topic string, total int) error {
	err := b.admin(ctx, "more partitions of "+topic, func(client *kafka.Client) error {
		answer, err := client.CreatePartitions(ctx, &kafka.CreatePartitionsRequest{Topics: []kafka.TopicPartitionsConfig{{Name: topic, Count: int32(total)}}})
		if err != nil {
			return err
		}
		return answer.Errors[topic]
	})
	if err == nil {
		_, err = b.Offsets(ctx, topic, total-1)
	}
	return err
}

// ConfigureTopic changes one of a topic's settings.
func (b *Broker) ConfigureTopic(ctx context.Context, topic, key, value string) error {
	return b.admin(ctx, fmt.Sprintf("%s of %s", key, topic), func(client *kafka.Client) error {
		answer, err := client.IncrementalAlterConfigs(ctx, &kafka.IncrementalAlterConfigsRequest{Resources: []kafka.IncrementalAlterConfigsRequestResource{{
			ResourceType: kafka.ResourceTypeTopic, ResourceName: topic,
			Configs: []kafka.IncrementalAlterConfigsRequestConfig{{Name: key, Value: value, ConfigOperation: kafka.ConfigOperationSet}},
		}}})
		if err != nil {
			return err
		}
		for _, resource := range answer.Resources {
			err = errors.Join(err, resource.Error)
		}
		return err
	})
}

// Setting returns the value that one of a topic's settings has.
func (b *Broker) Setting(ctx context.Context, topic, key string) (value string, err error) {
	err = b.admin(ctx, fmt.Sprintf("%s of %s", key, topic), func(client *kafka.Client) error {
		answer, err := client.DescribeConfigs(ctx, &kafka.DescribeConfigsRequest{Resources: []kafka.DescribeConfigRequestResource{
			{ResourceType: kafka.ResourceTypeTopic, ResourceName: topic, ConfigNames: []string{key}},
		}})
		if err != nil {
			return err
		}
		found := answer.Resources[0]
		if len(found.ConfigEntries) == 0 {
			return cmp.Or(found.Error, errors.New("there is no such setting"))
		}
		value = found.ConfigEntries[0].ConfigValue
		return nil
	})
	return value, err
}

// Topics returns the names of all topics.
func (b *Broker) Topics(ctx context.Context) (names []string, err error) {
	err = b.admin(ctx, "the list of topics", func(client *kafka.Client) error {
		metadata, err := client.Metadata(ctx, &kafka.MetadataRequest{})
		if err != nil {
			return err
		}
		for _, topic := range metadata.Topics {
			names = append(names, topic.Name)
		}
		return nil
	})
	return names, err
}

// Count returns how many records a topic's first partition still holds, and how many were ever written there.
func (b *Broker) Count(ctx context.Context, topic string) (kept, written int64, err error) {
	link, p := broker.NewLink(b.Address, broker.Access{}), model.Partition{Topic: topic}
	defer link.Close()
	end := link.Offsets(ctx, []model.OffsetQuery{{Partition: p, Time: model.LogEnd}})[0]
	if end.Fault != nil {
		return 0, 0, end.Fault
	}
	err = link.Scan(ctx, p, 0, end.Offset, func(_, _ []byte) { kept++ })
	return kept, end.Offset, err
}
