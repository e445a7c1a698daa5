package broker

import (
	"net"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/apiversions"
	"github.com/segmentio/kafka-go/protocol/listoffsets"
	"github.com/segmentio/kafka-go/protocol/metadata"

	"cdcwatch/monitor/model"
)

// standIn is a broker that closes each connection after one answer, as a real one does an idle one.
func standIn(t *testing.T, answer func(protocol.Message) protocol.Message) *Link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	link := NewLink(listener.Addr().String(), Access{})
	t.Cleanup(func() { link.Close(); _ = listener.Close() })
	offer := &apiversions.Response{ApiKeys: []apiversions.ApiKeyResponse{
		{ApiKey: int16(protocol.ListOffsets), MaxVersion: 9}, {ApiKey: int16(protocol.Metadata), MaxVersion: 12},
	}}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			for _, reply := range []func(protocol.Message) protocol.Message{func(protocol.Message) protocol.Message { return offer }, answer} {
				if version, id, _, request, err := protocol.ReadRequest(conn); err == nil {
					_ = protocol.WriteResponse(conn, version, id, reply(request)) // the link reports a failure
				}
			}
			_ = conn.Close()
		}
	}()
	return link
}

func TestOffsetsTakeOneRequestAndComeInAnyOrder(t *testing.T) {
	var requests atomic.Int32
	link := standIn(t, func(request protocol.Message) protocol.Message {
		requests.Add(1)
		response := &listoffsets.Response{}
		for _, topic := range slices.Backward(request.(*listoffsets.Request).Topics[1:]) {
			response.Topics = append(response.Topics, listoffsets.ResponseTopic{Topic: topic.Topic, Partitions: []listoffsets.ResponsePartition{{Offset: int64(len(topic.Topic))}}})
		}
		return response
	})
	var queries []model.OffsetQuery
	for _, name := range []string{"left out", "a", "bb", "ccc"} {
		queries = append(queries, model.OffsetQuery{Partition: model.Partition{Topic: name}, Time: model.LogEnd})
	}
	answers := link.Offsets(t.Context(), queries)
	if want := []model.OffsetAnswer{{Offset: 1}, {Offset: 2}, {Offset: 3}}; requests.Load() != 1 || answers[0].Fault == nil || !slices.Equal(answers[1:], want) {
		t.Errorf("%d requests gave %+v", requests.Load(), answers)
	}
}

func TestAForbiddenTopicIsNotMissing(t *testing.T) {
	codes := map[string]kafka.Error{"gone": kafka.UnknownTopicOrPartition, "forbidden": kafka.TopicAuthorizationFailed}
	link := standIn(t, func(message protocol.Message) protocol.Message {
		request, response := message.(*metadata.Request), &metadata.Response{Brokers: []metadata.ResponseBroker{{NodeID: 1}}}
		if request.AllowAutoTopicCreation {
			t.Error("the request would create topics")
		}
		for _, name := range request.TopicNames {
			response.Topics = append(response.Topics, metadata.ResponseTopic{Name: name, ErrorCode: int16(codes[name])})
		}
		return response
	})
	layout, err := link.Layout(t.Context(), []string{"gone", "forbidden"})
	if forbidden := layout.Topics["forbidden"]; err != nil || !layout.Topics["gone"].Missing || forbidden.Missing || forbidden.Fault.Kind != model.Rejected {
		t.Errorf("got %+v, %v", layout, err)
	}
}

func TestABrokerThatKnowsNothingYetGivesNoLayout(t *testing.T) {
	link := standIn(t, func(protocol.Message) protocol.Message { return &metadata.Response{} })
	if _, err := link.Layout(t.Context(), []string{"orders"}); err == nil || !model.FaultOf(err).Alive() {
		t.Errorf("got %v, want the fault of a broker that is alive", err)
	}
}
