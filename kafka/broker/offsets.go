package broker

import (
	"context"

	"github.com/segmentio/kafka-go/protocol/listoffsets"

	"cdcwatch/monitor/model"
)

const (
	// asConsumer is the replica id of a client that is no broker.
	asConsumer = -1
	anyEpoch   = -1
)

// Offsets answers all queries, in their order, with one request. A partition may occur only once.
func (l *Link) Offsets(ctx context.Context, queries []model.OffsetQuery) []model.OffsetAnswer {
	if len(queries) == 0 {
		return nil
	}
	request := &listoffsets.Request{ReplicaID: asConsumer, Topics: make([]listoffsets.RequestTopic, 0, len(queries))}
	for i, q := range queries {
		if i == 0 || q.Topic != queries[i-1].Topic {
			request.Topics = append(request.Topics, listoffsets.RequestTopic{Topic: q.Topic})
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, listoffsets.RequestPartition{Partition: q.Number, CurrentLeaderEpoch: anyEpoch, Timestamp: q.Time})
	}
	response, err := ask[*listoffsets.Response](ctx, l, request)
	unanswered := model.FaultOf(err)
	if err == nil {
		unanswered = &model.Fault{Kind: model.Busy, Text: "the broker's answer left it out"}
	}
	answers := make([]model.OffsetAnswer, len(queries))
	for i := range answers {
		answers[i].Fault = unanswered
	}
	if err != nil {
		return answers
	}
	places := index{queries: queries}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if i, asked := places.find(model.Partition{Topic: topic.Topic, Number: p.Partition}); asked {
				answers[i] = model.OffsetAnswer{Offset: p.Offset, Time: p.Timestamp, Epoch: p.LeaderEpoch, Fault: refusal(p.ErrorCode)}
			}
		}
	}
	return answers
}

// Bounds returns a partition's first offset, and the one after its last.
func (l *Link) Bounds(ctx context.Context, p model.Partition) (first, end int64, err error) {
	var bounds [2]int64
	for i, time := range []int64{model.LogStart, model.LogEnd} {
		answer := l.Offsets(ctx, []model.OffsetQuery{{Partition: p, Time: time}})[0]
		if bounds[i] = answer.Offset; answer.Fault != nil {
			return 0, 0, answer.Fault
		}
	}
	return bounds[0], bounds[1], nil
}

// index finds an answer's query. Brokers mostly keep the order, but do not promise to.
type index struct {
	queries []model.OffsetQuery
	next    int
	places  map[model.Partition]int
}

func (x *index) find(p model.Partition) (place int, asked bool) {
	if x.next < len(x.queries) && x.queries[x.next].Partition == p {
		x.next++
		return x.next - 1, true
	}
	if x.places == nil {
		x.places = make(map[model.Partition]int, len(x.queries))
		for i, q := range x.queries {
			x.places[q.Partition] = i
		}
	}
	place, asked = x.places[p]
	return place, asked
}
