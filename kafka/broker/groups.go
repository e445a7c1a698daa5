package broker

import (
	"context"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/listgroups"
	"github.com/segmentio/kafka-go/protocol/offsetfetch"

	"cdcwatch/monitor/model"
)

// Groups lists the consumer groups that the broker coordinates.
func (l *Link) Groups(ctx context.Context) (names []string, err error) {
	answer, err := ask[*listgroups.Response](ctx, l, &listgroups.Request{})
	if err != nil {
		return nil, err
	} else if fault := refusal(answer.ErrorCode); fault != nil {
		return nil, fault
	}
	for _, group := range answer.Groups {
		// A group that only commits, and never joins, has no type.
		if group.ProtocolType == "consumer" || group.ProtocolType == "" || group.ProtocolType == "streams" {
			names = append(names, group.GroupID)
		}
	}
	return names, nil
}

// Commits adds a group's commits to into, unless another broker coordinates it. A group that does not exist has none.
func (l *Link) Commits(ctx context.Context, group string, into model.Commits) (coordinates bool, err error) {
	answer, err := ask[*offsetfetch.Response](ctx, l, &offsetfetch.Request{GroupID: group})
	if err != nil {
		return false, err
	}
	switch kafka.Error(answer.ErrorCode) {
	case kafka.NotCoordinatorForGroup:
		return false, nil
	case 0, kafka.GroupIdNotFound, kafka.GroupAuthorizationFailed:
	default:
		return false, refusal(answer.ErrorCode)
	}
	for _, topic := range answer.Topics {
		for _, p := range topic.Partitions {
			if p.ErrorCode == 0 && p.CommittedOffset >= 0 {
				into.Set(group, model.Partition{Topic: topic.Name, Number: p.PartitionIndex}, p.CommittedOffset)
			}
		}
	}
	return true, nil
}
