//go:build lab && full

package scenarios

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

// kafkaStage is a stage with a Kafka that it may damage.
type kafkaStage struct {
	*stage
	servers *lab.Lab
	broker  *lab.Broker
}

// damageable does not run in parallel, as each has a broker and a worker of its own.
func damageable(t *testing.T, options lab.KafkaOptions) *kafkaStage {
	servers, err := lab.Start(t.Context(), lab.Options{
		Versions: lab.VersionsFromEnv(), Kafka: options, Worker: lab.WorkerOptions{FlushInterval: time.Second, Impatient: true}, Progress: os.Stderr,
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(servers.Close)
	return &kafkaStage{stageIn(t, servers, lab.ClusterOptions{}), servers, servers.Broker}
}

func watchingKafka(keys string) lab.WatchOptions {
	return uncached(lab.WatchOptions{Mode: "observe", ConnectYAML: []string{"kafka: {" + keys + "}"}})
}

func secureKeys(b *lab.Broker, options lab.KafkaOptions) string {
	keys := fmt.Sprintf("brokers: [%q], sasl: %s, user: %s, password: %s", b.SecureAddress, options.SASL, lab.KafkaUser, lab.KafkaPassword)
	if options.TLS {
		keys += fmt.Sprintf(", tls: {ca_file: %q}", b.CAFile)
	}
	return keys
}

// swept waits until cdcwatch knows Connect's own topics, and has had time to confirm and tell all that is so now.
func (s *stage) swept() (kafka model.KafkaReport) {
	s.Helper()
	for range 3 {
		since := time.Now()
		s.check(s.watch.WaitReport(s.ctx, "a sweep of all topics", func(report model.Report) error {
			if kafka = report.Kafka[0]; kafka.Swept.Before(since) || kafka.Unwitnessed > 0 || len(kafka.Storage) < len(model.Storages()) {
				return fmt.Errorf("%+v, with the findings %v", kafka, report.Findings)
			}
			return nil
		}))
	}
	return kafka
}

func (s *kafkaStage) create(topic string, options lab.TopicOptions) {
	s.Helper()
	s.check(s.broker.CreateTopicWith(s.ctx, topic, options))
	s.check(s.broker.Produce(s.ctx, topic, 0, 20))
}

// bounce does something to a broker while it is down, and returns when the broker served again.
func (s *kafkaStage) bounce(b *lab.Broker, meanwhile func()) time.Time {
	s.Helper()
	s.check(b.Shutdown(s.ctx))
	meanwhile()
	s.check(b.Start(s.ctx))
	return time.Now()
}

// reset waits for a topic_reset, and logs how long after since it came.
func (s *stage) reset(since time.Time, subject string, mentions ...string) {
	s.Helper()
	post := s.post("firing", model.TopicReset, subject, mentions...)
	s.Logf("topic_reset %s came within %.1f s: %s", subject, time.Since(since).Seconds(), post.Summary)
}

func (s *stage) acknowledge(subject string) {
	s.Helper()
	s.command(0, "ack "+subject, "acknowledged topic_reset")
	s.post("resolved", model.TopicReset, subject)
}

func TestLostLogs(t *testing.T) {
	for name, options := range map[string]lab.KafkaOptions{
		"KRaft with TLS and SCRAM": {SASL: "scram-sha-512", TLS: true},
		"ZooKeeper with PLAIN":     {ZooKeeper: true, SASL: "plain"},
	} {
		t.Run(name, func(t *testing.T) { lostLogs(damageable(t, options), options) })
	}
}

func lostLogs(s *kafkaStage, options lab.KafkaOptions) {
	b, connector := s.broker, s.onMaster()
	s.write(s.a, 5, connector)
	s.create("extra.refilled", lab.TopicOptions{})
	s.create("extra.recreated", lab.TopicOptions{})
	s.check(b.Commit(s.ctx, "reader", connector.Topic, 0, 5))
	s.check(b.Commit(s.ctx, "idle", "extra.refilled", 0, 15))
	s.check(b.Commit(s.ctx, "dropped", "extra.recreated", 0, 15))
	s.start(watchingKafka(secureKeys(b, options) + `, topics: ["extra.*"]`))
	own := s.swept().Storage

	began := time.Now()
	s.check(b.DeleteTopic(s.ctx, "extra.recreated"))
	s.until("the topic to be made anew", func() (bool, error) {
		err := b.CreateTopic(s.ctx, "extra.recreated") // ZooKeeper deletes it a moment later
		return err == nil, err
	})
	s.check(b.Produce(s.ctx, "extra.recreated", 0, 30))
	s.reset(began, "extra.recreated", "vanished: dropped")

	began = s.bounce(b, func() {
		s.post("firing", model.BrokerDown, b.SecureAddress, "holds up 1 connector")
		for _, topic := range []string{connector.Topic, connector.HistoryTopic, own[model.OffsetStorage]} {
			s.check(b.LosePartition(topic, 0))
		}
	})
	s.reset(began, connector.Topic, b.LogDir(), "past the end: reader", "snapshot")
	s.reset(began, connector.HistoryTopic, "Do not restart the worker", "--repair")
	s.reset(began, own[model.OffsetStorage], "Do not restart the worker")
	s.post("resolved", model.BrokerDown, b.SecureAddress)
	s.acknowledge(connector.Topic)
	s.write(s.a, 1)
	s.swept()

	s.check(s.watch.Stop())
	s.bounce(b, func() { s.check(b.LosePartition("extra.refilled", 0)) })
	s.check(b.Produce(s.ctx, "extra.refilled", 0, 30))
	began = time.Now()
	s.restartDaemon()
	s.reset(began, "extra.refilled", "another record", "will skip records: idle")
	s.finding(model.TopicReset, connector.HistoryTopic, "Do not restart")
	s.swept()

	former := b.LogDir()
	began = s.bounce(b, func() { s.check(b.ChangeLogDir(s.ctx)) })
	s.reset(began, b.SecureAddress, "changed from "+former+" to "+b.LogDir(), own[model.ConfigStorage], "extra.refilled", "vanished: idle, reader", "Do not restart the worker")
	s.swept()
	s.acknowledge(b.SecureAddress)
	if posts := s.posts(model.TopicReset); len(posts) != 6 {
		s.Errorf("%d posts of topic_reset, want 6", len(posts))
	}
}

// A directory with a new id gives no empty shells: KRaft leaves its partitions without a leader.
func TestALogDirectoryFormattedAnew(t *testing.T) {
	s := damageable(t, lab.KafkaOptions{})
	b, former, connector := s.broker, s.broker.LogDir(), s.onMaster()
	s.write(s.a, 2, connector)
	s.start(watchingKafka(""))
	s.swept()
	s.check(connector.Delete(s.ctx)) // the worker will answer no more

	s.check(b.Shutdown(s.ctx))
	s.check(b.ChangeLogDir(s.ctx))
	identity := filepath.Join(b.LogDir(), "meta.properties")
	renamed := regexp.MustCompile(`directory\.id=.*`).ReplaceAll(must(os.ReadFile(identity))(s.stage), []byte("directory.id=Y2Rjd2F0Y2gtbGFiLTAwOQ"))
	s.check(os.WriteFile(identity, renamed, 0o600))
	starting, giveUp := context.WithCancel(s.ctx)
	defer giveUp()
	go func() { _ = b.Start(starting) }() // it waits for leaders that never come
	if post := s.post("firing", model.TopicsUnwatched, "main/kafka", "no leader", "changed from "+former, "Do not restart the worker"); post.Severity != string(model.Critical) {
		t.Errorf("it is %s", post.Severity)
	}
	s.worker.Kill()
}

func TestHarmlessChangesToTopics(t *testing.T) {
	options := lab.KafkaOptions{Brokers: 2, SASL: "scram-sha-256"}
	s := damageable(t, options)
	b, other := s.broker, s.servers.Brokers[1]
	s.write(s.a, 2, s.onMaster())
	for _, topic := range []string{"extra.expired", "extra.cut", "extra.grown", "extra.moved"} {
		s.create(topic, lab.TopicOptions{})
	}
	s.create("extra.compacted", lab.TopicOptions{Config: map[string]string{"cleanup.policy": "compact"}})
	s.create("extra.alone", lab.TopicOptions{Replicas: 1})
	s.check(b.MoveLeader(s.ctx, "extra.alone", 0, b))
	s.check(b.MoveLeader(s.ctx, "extra.moved", 0, b))
	s.check(b.Commit(s.ctx, "reader", "extra.cut", 0, 5))
	s.start(watchingKafka(secureKeys(b, options) + `, topics: ["extra.*", never-made]`))
	s.swept()

	s.check(b.Expire(s.ctx, "extra.expired", 0))
	s.check(b.DeleteRecords(s.ctx, "extra.cut", 0, 20))
	s.check(b.AddPartitions(s.ctx, "extra.grown", 3))
	s.check(b.Produce(s.ctx, "extra.compacted", 0, 20))
	s.check(b.Compact(s.ctx, "extra.compacted", 0))
	s.check(b.MoveLeader(s.ctx, "extra.moved", 0, other))
	s.check(b.MoveLeader(s.ctx, "extra.alone", 0, other))
	s.swept()

	// The broker that the config names goes. It loses a replica too, which the other one gives back.
	s.bounce(b, func() {
		if post := s.post("firing", model.BrokerDown, b.SecureAddress, "other brokers hold"); post.Severity != string(model.Info) {
			s.Errorf("a broker that nothing needs is %s", post.Severity)
		}
		s.check(b.LosePartition("extra.moved", 0))
	})
	s.check(b.MoveLeader(s.ctx, "extra.moved", 0, b))
	s.swept()
	s.never(model.TopicReset, model.ConnectTopicsUnknown)
	s.finding(model.TopicsUnwatched, "main/kafka", "never-made")
	if slices.Contains(must(b.Topics(s.ctx))(s.stage), "never-made") {
		s.Error("a topic was created")
	}

	b.Freeze()
	other.Freeze()
	s.finding(model.BrokerDown, b.SecureAddress, "does not answer, which holds up 1 connector")
	b.Thaw()
	other.Thaw()
	s.swept()
	s.never(model.TopicReset)

	s.check(s.watch.Stop())
	s.configure(watchingKafka(strings.Replace(secureKeys(b, options), lab.KafkaPassword, "wrong-secret", 1)))
	if output := s.command(1, "check", "topics_unwatched", "the login failed"); strings.Contains(output, string(model.BrokerDown)) || strings.Contains(output, "-secret") {
		s.Errorf("after a refused login, check says:\n%s", output)
	}
}

func TestTopicsOfTwoConnectClustersAndARoutedConnector(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{})
	name, routed := s.Name+"-twin", s.Name+"-routed"
	twin := must(shared.Worker.NewConnector(s.ctx, s.Cluster, lab.ConnectorOptions{Name: name}))(s)
	s.check(twin.WaitStreaming(s.ctx, s.a))
	s.write(s.a, 2, twin)
	s.check(twin.Stop(s.ctx)) // which commits its offset
	connector := s.connect(s.a, lab.ConnectorOptions{Name: name, Config: map[string]string{
		"transforms": "route", "transforms.route.type": "org.apache.kafka.connect.transforms.RegexRouter",
		"transforms.route.regex": `.*\.ledger`, "transforms.route.replacement": routed,
	}})
	s.write(s.a, 2)
	must(shared.Broker.Offsets(s.ctx, routed, 0))(s)
	s.start(watchingKafka(""))
	ours := s.swept().Storage

	s.check(s.watch.Stop())
	mine, worker := s.watch, s.worker
	s.worker = shared.Worker
	s.start(watchingKafka(""))
	for storage, theirs := range s.swept().Storage {
		group, _, _ := strings.Cut(ours[storage], "-"+string(storage))
		if theirs == ours[storage] || !strings.HasPrefix(ours[model.ConfigStorage], group+"-") {
			s.Errorf("the %s topics are taken to be %s and %s, beside %s", storage, ours[storage], theirs, ours[model.ConfigStorage])
		}
	}

	s.watch, s.worker = mine, worker
	s.check(connector.Stop(s.ctx))
	s.check(shared.Broker.DeleteTopic(s.ctx, routed))
	began := time.Now()
	s.restartDaemon()
	s.reset(began, routed, "data topic", "no longer exists")
}
