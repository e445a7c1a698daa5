//go:build lab && full

package scenarios

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"

	"cdcwatch/kafka/broker"
	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

// A witness that the broker does not find by its time would be fetched at every sweep.
func TestWitnessesOfEveryKindOfBatch(t *testing.T) {
	t.Parallel()
	s := &stage{T: t, ctx: t.Context()}
	link := broker.NewLink(shared.Broker.Address, broker.Access{})
	defer link.Close()
	var queries []model.RecordQuery
	for name, kind := range map[string]struct {
		codec  kafka.Compression
		bytes  int
		config map[string]string
	}{
		"plain": {bytes: 10}, "large": {bytes: 200 << 10}, "gzip": {kafka.Gzip, 10, nil}, "snappy": {kafka.Snappy, 10, nil}, "lz4": {kafka.Lz4, 10, nil},
		"zstd": {kafka.Zstd, 10 << 10, nil}, "appended": {bytes: 10, config: map[string]string{"message.timestamp.type": "LogAppendTime"}},
	} {
		topic := "batches-" + name
		s.check(shared.Broker.CreateTopicWith(s.ctx, topic, lab.TopicOptions{Config: kind.config}))
		must(shared.Broker.Offsets(s.ctx, topic, 0))(s)
		var messages []kafka.Message
		for i := range 3 {
			messages = append(messages, kafka.Message{Value: make([]byte, kind.bytes), Time: time.Now().Add(time.Duration(i-60) * time.Second)})
			must(rand.Read(messages[i].Value))(s)
		}
		transport := &kafka.Transport{}
		writer := &kafka.Writer{Addr: kafka.TCP(shared.Broker.Address), Topic: topic, Compression: kind.codec, BatchSize: 3, RequiredAcks: kafka.RequireAll, Transport: transport}
		s.check(writer.WriteMessages(s.ctx, messages...))
		s.check(writer.Close())
		transport.CloseIdleConnections()
		queries = append(queries, model.RecordQuery{Partition: model.Partition{Topic: topic}, Offset: 1})
	}
	for _, q := range queries {
		answer := link.Records(s.ctx, append([]model.RecordQuery{{Partition: model.Partition{Topic: "batches-none"}}}, q))[1]
		byTime := link.Offsets(s.ctx, []model.OffsetQuery{{Partition: q.Partition, Time: answer.Witness.Time}})[0]
		if answer.Presence != model.Present || answer.Witness.Offset != 1 || byTime.Time != answer.Witness.Time || byTime.Offset > 1 {
			t.Errorf("%s: the record is %+v, and by its time %+v", q.Topic, answer, byTime)
		}
		if q.Offset = 7; link.Records(s.ctx, []model.RecordQuery{q})[0].Presence != model.Absent {
			t.Errorf("%s has a record past its end", q.Topic)
		}
	}
}
