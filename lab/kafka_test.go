//go:build lab && full

package lab_test

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl"
	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/segmentio/kafka-go/sasl/scram"

	"cdcwatch/lab"
)

// kafkaStage is one test's view of a lab's Kafka.
type kafkaStage struct {
	stage
	own *lab.Lab
}

func newKafkaStage(t *testing.T, options lab.KafkaOptions) *kafkaStage {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 6*time.Minute)
	t.Cleanup(cancel)
	own, err := lab.Start(ctx, lab.Options{Versions: lab.VersionsFromEnv(), Kafka: options, Worker: lab.WorkerOptions{FlushInterval: time.Second}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(own.Close)
	return &kafkaStage{stage{T: t, ctx: ctx}, own}
}

// fill creates a topic with five records in each partition.
func (s *kafkaStage) fill(topic string, partitions int) {
	s.Helper()
	s.must(s.own.Broker.CreateTopicWith(s.ctx, topic, lab.TopicOptions{Partitions: partitions}))
	for partition := range partitions {
		s.must(s.own.Broker.Produce(s.ctx, topic, partition, 5))
	}
}

func (s *kafkaStage) wantSpan(topic string, partition int, start, end int64) {
	s.Helper()
	got, err := s.own.Broker.Offsets(s.ctx, topic, partition)
	s.must(err)
	if want := (lab.Span{Start: start, End: end}); got != want {
		s.Fatalf("%s-%d: got %+v, want %+v", topic, partition, got, want)
	}
}

func (s *kafkaStage) wantCommit(want int64) {
	s.Helper()
	got, err := s.own.Broker.Committed(s.ctx, "idle", "orders", 0)
	s.must(err)
	if got != want {
		s.Fatalf("the group is at %d, want %d", got, want)
	}
}

// deliveringConnector gives the stage a cluster, and returns a connector whose offset is in Kafka.
func (s *kafkaStage) deliveringConnector() *lab.Connector {
	s.Helper()
	cluster, err := s.own.NewCluster(s.ctx, lab.ClusterOptions{})
	s.must(err)
	s.Cleanup(cluster.Close)
	s.Cluster = cluster
	connector, err := s.own.Worker.NewConnector(s.ctx, cluster, lab.ConnectorOptions{})
	s.must(err)
	s.must(connector.WaitStreaming(s.ctx, s.Master()))
	s.insert(3)
	s.wantAllDelivered(connector)
	s.must(lab.Until(s.ctx, "an offset", func() (bool, error) {
		span, err := s.own.Broker.Offsets(s.ctx, s.own.Worker.OffsetsTopic, 0)
		return span.End > 0, err
	}))
	return connector
}

// wantListed ignores the state, which depends on whether the worker has noticed the broker's absence.
func (s *kafkaStage) wantListed(connector *lab.Connector, want bool) {
	s.Helper()
	status, err := connector.Status(s.ctx)
	s.must(err)
	if (status.Connector != "") != want {
		s.Fatalf("the connector is %q, want it listed: %t", status.Connector, want)
	}
}

// wantOnlyLogin checks that the secure listener takes right, and none of wrong.
func (s *kafkaStage) wantOnlyLogin(right kafka.Dialer, wrong ...kafka.Dialer) {
	s.Helper()
	ask := func(dialer kafka.Dialer) error {
		conn, err := dialer.DialContext(s.ctx, "tcp", s.own.Broker.SecureAddress)
		if err != nil {
			return err
		}
		defer func() { _ = conn.Close() }()
		s.must(conn.SetDeadline(time.Now().Add(time.Minute)))
		broker, err := conn.Controller()
		if address := net.JoinHostPort(broker.Host, strconv.Itoa(broker.Port)); err == nil && !slices.ContainsFunc(s.own.Brokers,
			func(b *lab.Broker) bool { return b.SecureAddress == address }) {
			s.Fatalf("the secure listener advertises %s", address)
		}
		return err
	}
	s.must(ask(right))
	for i, dialer := range wrong {
		if ask(dialer) == nil {
			s.Fatalf("wrong login %d was taken", i)
		}
	}
}

func (s *kafkaStage) scram(algorithm scram.Algorithm, password string) sasl.Mechanism {
	mechanism, err := scram.Mechanism(algorithm, lab.KafkaUser, password)
	s.must(err)
	return mechanism
}

func (s *kafkaStage) trust() *tls.Config {
	config, err := s.own.Broker.TLSConfig()
	s.must(err)
	return config
}

// loseLogs loses one partition and then the log directory.
func (s *kafkaStage) loseLogs() {
	broker := s.own.Broker
	s.fill("orders", 2)
	s.must(broker.Commit(s.ctx, "idle", "orders", 0, 4))
	if broker.LosePartition("orders", 0) == nil {
		s.Fatal("a running broker lost a partition")
	}
	broker.Kill()
	s.must(broker.LosePartition("orders", 0))
	s.must(broker.Start(s.ctx))
	s.wantSpan("orders", 0, 0, 0)
	s.wantSpan("orders", 1, 0, 5)
	s.wantCommit(4)

	old := broker.LogDir()
	s.must(broker.Shutdown(s.ctx))
	s.must(broker.ChangeLogDir(s.ctx))
	s.must(broker.Start(s.ctx))
	if broker.LogDir() == old {
		s.Fatalf("the log directory is still %s", old)
	}
	s.wantSpan("orders", 1, 0, 0)
	s.wantCommit(-1)
	s.must(broker.Produce(s.ctx, "orders", 1, 2))
	s.wantSpan("orders", 1, 0, 2)
}

// A Kafka of its own is costly, so each of these tests also tries one kind of login.

func TestKRaftLosesLogs(t *testing.T) {
	s := newKafkaStage(t, lab.KafkaOptions{SASL: "scram-sha-512", TLS: true})
	broker, worker := s.own.Broker, s.own.Worker
	connector := s.deliveringConnector()
	s.must(worker.Restart(s.ctx))
	s.insert(1)
	s.wantAllDelivered(connector)

	s.loseLogs()
	for _, topic := range []string{worker.ConfigsTopic, connector.HistoryTopic, connector.Topic} {
		s.wantSpan(topic, 0, 0, 0)
	}
	s.wantListed(connector, true)

	s.must(broker.Shutdown(s.ctx))
	s.must(broker.ChangeLogDirAndLoseMetadata(s.ctx))
	s.must(broker.Start(s.ctx))
	topics, err := broker.Topics(s.ctx)
	s.must(err)
	if slices.Contains(topics, "orders") {
		t.Fatalf("the topics are %v", topics)
	}
	right := s.scram(scram.SHA512, lab.KafkaPassword)
	s.wantOnlyLogin(kafka.Dialer{TLS: s.trust(), SASLMechanism: right},
		kafka.Dialer{TLS: s.trust(), SASLMechanism: s.scram(scram.SHA512, "wrong")}, kafka.Dialer{TLS: s.trust()})
}

func TestZooKeeperLosesLogs(t *testing.T) {
	s := newKafkaStage(t, lab.KafkaOptions{ZooKeeper: true, SASL: "scram-sha-256"})
	s.wantOnlyLogin(kafka.Dialer{SASLMechanism: s.scram(scram.SHA256, lab.KafkaPassword)},
		kafka.Dialer{SASLMechanism: s.scram(scram.SHA256, "wrong")}, kafka.Dialer{})
	connector := s.deliveringConnector()
	s.loseLogs()
	s.wantListed(connector, true)
	s.must(s.own.Worker.Restart(s.ctx))
	s.wantListed(connector, false)
}

func TestReplicatedTopicOutlivesItsLeader(t *testing.T) {
	s := newKafkaStage(t, lab.KafkaOptions{Brokers: 2, SASL: "plain"})
	s.wantOnlyLogin(kafka.Dialer{SASLMechanism: plain.Mechanism{Username: lab.KafkaUser, Password: lab.KafkaPassword}},
		kafka.Dialer{SASLMechanism: plain.Mechanism{Username: lab.KafkaUser, Password: "wrong"}}, kafka.Dialer{})
	first, second := s.own.Brokers[0], s.own.Brokers[1]
	wantLeader := func(want *lab.Broker) {
		t.Helper()
		got, err := first.Leader(s.ctx, "orders", 0)
		s.must(err)
		if got != want {
			t.Fatalf("broker %d leads, want %d", got.ID, want.ID)
		}
	}
	s.fill("orders", 1)
	s.must(first.MoveLeader(s.ctx, "orders", 0, first))
	s.must(first.Shutdown(s.ctx))
	wantLeader(second)
	s.must(first.Produce(s.ctx, "orders", 0, 1))
	s.must(first.Start(s.ctx))
	wantLeader(second)
	s.must(first.MoveLeader(s.ctx, "orders", 0, first))
	wantLeader(first)
	s.wantSpan("orders", 0, 0, 6)
}

func TestHarmlessChangesKeepTheEnd(t *testing.T) {
	t.Parallel()
	s := kafkaStage{stage{T: t, ctx: t.Context()}, shared}
	broker := shared.Broker
	s.fill("trimmed", 1)
	s.must(broker.DeleteRecords(s.ctx, "trimmed", 0, 2))
	s.wantSpan("trimmed", 0, 2, 5)
	if err := broker.DeleteRecords(s.ctx, "trimmed", 0, 9); !errors.Is(err, kafka.OffsetOutOfRange) {
		t.Fatalf("deleting past the end: %v", err)
	}
	s.must(broker.Expire(s.ctx, "trimmed", 0))
	s.wantSpan("trimmed", 0, 5, 5)
	s.must(broker.AddPartitions(s.ctx, "trimmed", 2))
	s.wantSpan("trimmed", 1, 0, 0)

	s.must(broker.CreateTopicWith(s.ctx, "compacted", lab.TopicOptions{Config: map[string]string{"cleanup.policy": "compact"}}))
	s.must(broker.Produce(s.ctx, "compacted", 0, 5))
	s.must(broker.Produce(s.ctx, "compacted", 0, 3))
	s.must(broker.Compact(s.ctx, "compacted", 0))
	conn, err := kafka.DialLeader(s.ctx, "tcp", broker.Address, "compacted", 0)
	s.must(err)
	defer func() { _ = conn.Close() }()
	if first, err := conn.ReadMessage(1 << 20); err != nil || first.Offset != 3 {
		t.Fatalf("the first record is at %d, want 3: %v", first.Offset, err)
	}
}
