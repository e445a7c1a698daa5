package lab

import (
	"context"
	"errors"

	"github.com/segmentio/kafka-go"
)

// DeleteTopic deletes a topic.
func (b *Broker) DeleteTopic(ctx context.Context, topic string) error {
	answer, err := b.client.DeleteTopics(ctx, &kafka.DeleteTopicsRequest{Topics: []string{topic}})
	if err != nil {
		return err
	}
	return answer.Errors[topic]
}

// CreateTopic creates an empty topic with one partition.
func (b *Broker) CreateTopic(ctx context.Context, topic string) error {
	answer, err := b.client.CreateTopics(ctx, &kafka.CreateTopicsRequest{Topics: []kafka.TopicConfig{{Topic: topic, NumPartitions: 1, ReplicationFactor: 1}}})
	if err != nil {
		return err
	}
	return answer.Errors[topic]
}

// ConfigureTopic changes one of a topic's settings.
func (b *Broker) ConfigureTopic(ctx context.Context, topic, key, value string) error {
	answer, err := b.client.IncrementalAlterConfigs(ctx, &kafka.IncrementalAlterConfigsRequest{Resources: []kafka.IncrementalAlterConfigsRequestResource{{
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
}
