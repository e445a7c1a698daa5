package broker

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/describeconfigs"
	"github.com/segmentio/kafka-go/protocol/metadata"

	"cdcwatch/monitor/model"
)

// metadata asks for the named topics, or with nil for all. It leaves AllowAutoTopicCreation off.
func (l *Link) metadata(ctx context.Context, names []string) (model.Layout, error) {
	answer, err := ask[*metadata.Response](ctx, l, &metadata.Request{TopicNames: names})
	if err != nil {
		return model.Layout{}, err
	}
	if len(answer.Brokers) == 0 { // under ZooKeeper a broker answers before it has heard of any topic
		return model.Layout{}, &model.Fault{Kind: model.Busy, Text: "it has yet to hear from its controller"}
	}
	layout := model.Layout{
		Roster: model.Roster{ClusterID: answer.ClusterID, Brokers: map[model.BrokerID]string{}},
		Topics: make(map[string]model.TopicLayout, len(answer.Topics)),
	}
	for _, b := range answer.Brokers {
		layout.Brokers[b.NodeID] = net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))
	}
	for _, topic := range answer.Topics {
		layout.Topics[topic.Name] = topicLayout(topic)
	}
	return layout, nil
}

func topicLayout(topic metadata.ResponseTopic) model.TopicLayout {
	if kafka.Error(topic.ErrorCode) == kafka.UnknownTopicOrPartition {
		return model.TopicLayout{Missing: true}
	}
	layout := model.TopicLayout{Fault: refusal(topic.ErrorCode), Partitions: make([]model.Replicas, len(topic.Partitions))}
	for _, p := range topic.Partitions {
		if p.PartitionIndex < 0 || int(p.PartitionIndex) >= len(layout.Partitions) {
			return model.TopicLayout{Fault: &model.Fault{Kind: model.Busy, Text: "not all of its partitions are listed"}}
		}
		layout.Partitions[p.PartitionIndex] = model.Replicas{Leader: p.LeaderID, Epoch: p.LeaderEpoch, All: p.ReplicaNodes, InSync: p.IsrNodes}
	}
	return layout
}

// Roster is the cheapest question that shows a broker to be serving requests.
func (l *Link) Roster(ctx context.Context) (model.Roster, error) {
	layout, err := l.metadata(ctx, []string{})
	return layout.Roster, err
}

// Layout lists all topics. The list leaves out those that an ACL hides, so any of
// expected that it lacks is asked for by name: only that tells missing from forbidden.
func (l *Link) Layout(ctx context.Context, expected []string) (model.Layout, error) {
	layout, err := l.metadata(ctx, nil)
	if err != nil {
		return layout, err
	}
	var unlisted []string
	for _, name := range expected {
		if _, listed := layout.Topics[name]; !listed {
			unlisted = append(unlisted, name)
		}
	}
	if len(unlisted) == 0 {
		return layout, nil
	}
	named, err := l.metadata(ctx, unlisted)
	for name, topic := range named.Topics {
		layout.Topics[name] = topic
	}
	return layout, err
}

// Uncompacted returns those of the topics that are known not to be compacted.
func (l *Link) Uncompacted(ctx context.Context, names []string) (uncompacted []string, err error) {
	for some := range slices.Chunk(names, 1000) {
		request := &describeconfigs.Request{}
		for _, name := range some {
			request.Resources = append(request.Resources, describeconfigs.RequestResource{ResourceType: int8(kafka.ResourceTypeTopic), ResourceName: name, ConfigNames: []string{"cleanup.policy"}})
		}
		answer, err := ask[*describeconfigs.Response](ctx, l, request)
		if err != nil {
			return uncompacted, err
		}
		for _, resource := range answer.Resources {
			if len(resource.ConfigEntries) > 0 && !strings.Contains(resource.ConfigEntries[0].ConfigValue, "compact") {
				uncompacted = append(uncompacted, resource.ResourceName)
			}
		}
	}
	return uncompacted, nil
}

// LogDirs is the broker's log.dirs. It is empty where an ACL forbids the question.
func (l *Link) LogDirs(ctx context.Context, id model.BrokerID) string {
	if l.logDirs != nil {
		return *l.logDirs
	}
	answer, err := ask[*describeconfigs.Response](ctx, l, &describeconfigs.Request{Resources: []describeconfigs.RequestResource{
		{ResourceType: int8(kafka.ResourceTypeBroker), ResourceName: strconv.Itoa(int(id)), ConfigNames: []string{"log.dirs", "log.dir"}},
	}})
	if err != nil {
		return ""
	}
	values := map[string]string{}
	for _, resource := range answer.Resources {
		for _, entry := range resource.ConfigEntries {
			values[entry.ConfigName] = entry.ConfigValue
		}
	}
	l.logDirs = new(cmp.Or(values["log.dirs"], values["log.dir"]))
	return *l.logDirs
}
