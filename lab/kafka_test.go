//go:build lab && full

package lab_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"cdcwatch/lab"
)

// kafkaStage is one test's view of a lab's Kafka.
type kafkaStage struct {
	stage
	own *lab.Lab
}

func newKafkaStage(t *testing.T, options lab.KafkaOptions) kafkaStage {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	t.Cleanup(cancel)
	own, err := lab.Start(ctx, lab.Options{Versions: lab.VersionsFromEnv(), Kafka: options, Worker: lab.WorkerOptions{FlushInterval: time.Second}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(own.Close)
	return kafkaStage{stage{T: t, ctx: ctx}, own}
}

// fill creates a topic with five records in each partition.
func (s kafkaStage) fill(topic string, partitions int) {
	s.Helper()
	s.must(s.own.Broker.CreateTopicWith(s.ctx, topic, lab.TopicOptions{Partitions: partitions}))
	for partition := range partitions {
		s.must(s.own.Broker.Produce(s.ctx, topic, partition, 5))
	}
}

func (s kafkaStage) wantSpan(topic string, partition int, start, end int64) {
	s.Helper()
	got, err := s.own.Broker.Offsets(s.ctx, topic, partition)
	s.must(err)
	if want := (lab.Span{Start: start, End: end}); got != want {
		s.Fatalf("%s-%d: got %+v, want %+v", topic, partition, got, want)
	}
}

// loseLogs loses one partition and then the log directory.
func (s kafkaStage) loseLogs() {
	broker := s.own.Broker
	s.fill("orders", 2)
	if broker.LosePartition("orders", 0) == nil {
		s.Fatal("a running broker lost a partition")
	}
	broker.Kill()
	s.must(broker.LosePartition("orders", 0))
	s.must(broker.Start(s.ctx))
	s.wantSpan("orders", 0, 0, 0)
	s.wantSpan("orders", 1, 0, 5)

	old := broker.LogDir()
	s.must(broker.Shutdown(s.ctx))
	s.must(broker.ChangeLogDir(s.ctx))
	s.must(broker.Start(s.ctx))
	if broker.LogDir() == old {
		s.Fatalf("the log directory is still %s", old)
	}
	s.wantSpan("orders", 1, 0, 0)
	s.must(broker.Produce(s.ctx, "orders", 1, 2))
	s.wantSpan("orders", 1, 0, 2)
}

func TestKRaftLosesLogs(t *testing.T) {
	s := newKafkaStage(t, lab.KafkaOptions{})
	broker := s.own.Broker
	s.must(s.own.Worker.Restart(s.ctx))
	s.loseLogs()

	s.must(broker.Shutdown(s.ctx))
	s.must(broker.ChangeLogDirAndLoseMetadata(s.ctx))
	s.must(broker.Start(s.ctx))
	topics, err := broker.Topics(s.ctx)
	s.must(err)
	if slices.Contains(topics, "orders") {
		t.Fatalf("the topics are %v", topics)
	}
}
