//go:build lab && full

package scenarios

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/produce"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

// A topic for each table, as Debezium has it, is the costliest way to have that many partitions.
const benchTopics, benchPartitions = 10000, 1

func benchTopic(i int) string { return fmt.Sprint("bench.shop.table", i) }

// BenchmarkTenThousandPartitions measures the whole daemon, on a real broker, before and after it gets the partitions to watch.
func BenchmarkTenThousandPartitions(b *testing.B) {
	ctx, kafkaBroker := b.Context(), shared.Broker
	cluster, err := shared.NewCluster(ctx, lab.ClusterOptions{})
	need(b, err)
	b.Cleanup(cluster.Close)
	watch, err := cluster.NewWatch(lab.WatchOptions{
		Binary: shared.Binary, Mode: "observe", ConnectYAML: []string{fmt.Sprintf(`kafka: {brokers: [%q], topics: ["bench.*"]}`, kafkaBroker.Address)},
	})
	need(b, err)
	need(b, watch.Start(ctx))
	b.Run("none", func(b *testing.B) { reportIdle(b, watch) })

	createBenchTopics(b, kafkaBroker.Address)
	need(b, lab.Until(ctx, "a write to every partition", func() (bool, error) {
		err := writeEverywhere(kafkaBroker.Address)
		return err == nil, err
	}))
	need(b, watch.WaitReport(ctx, "a witness in every partition", func(report model.Report) error {
		if k := report.Kafka[0]; k.Partitions < benchTopics*benchPartitions || k.Unwitnessed > 0 {
			return fmt.Errorf("%+v", k)
		}
		return nil
	}))
	writing, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		for ; writing.Err() == nil; time.Sleep(4 * time.Second) {
			if err := writeEverywhere(kafkaBroker.Address); err != nil && writing.Err() == nil {
				b.Error(err)
			}
		}
	}()
	b.Run("all growing", func(b *testing.B) {
		reportIdle(b, watch)
		state, err := os.Stat(filepath.Join(filepath.Dir(watch.Config), "state", "state.db"))
		need(b, err)
		b.ReportMetric(float64(state.Size())/1e6, "MB-stored")
	})
	stop()
	b.Run("all quiet", func(b *testing.B) { reportIdle(b, watch) })

	next := 0
	b.Run("from a refill to the alert", func(b *testing.B) {
		for b.Loop() {
			topic := benchTopic(next)
			next++
			need(b, kafkaBroker.DeleteTopic(ctx, topic))
			need(b, kafkaBroker.CreateTopicWith(ctx, topic, lab.TopicOptions{Partitions: benchPartitions}))
			need(b, kafkaBroker.Produce(ctx, topic, 0, 1000))
			_, err := watch.Webhook.Wait(ctx, func(p lab.Post) bool { return p.Code == string(model.TopicReset) && p.Subject == topic })
			need(b, err)
		}
	})
	for _, post := range watch.Webhook.Posts() {
		if post.Code == string(model.TopicReset) {
			next--
		}
	}
	if next != 0 {
		b.Errorf("false alarms:\n%s", watch.Log())
	}
}

func createBenchTopics(b *testing.B, address string) {
	const atOnce = 500
	transport := &kafka.Transport{}
	defer transport.CloseIdleConnections()
	client := &kafka.Client{Addr: kafka.TCP(address), Transport: transport, Timeout: 2 * time.Minute}
	for first := 0; first < benchTopics; first += atOnce {
		request := &kafka.CreateTopicsRequest{}
		for i := range atOnce {
			request.Topics = append(request.Topics, kafka.TopicConfig{
				Topic: benchTopic(first + i), NumPartitions: benchPartitions, ReplicationFactor: 1,
				ConfigEntries: []kafka.ConfigEntry{{ConfigName: "segment.index.bytes", ConfigValue: "4096"}},
			})
		}
		answer, err := client.CreateTopics(b.Context(), request)
		need(b, err)
		for _, err := range answer.Errors {
			need(b, err)
		}
		_, err = shared.Broker.Offsets(b.Context(), benchTopic(first+atOnce-1), benchPartitions-1)
		need(b, err)
	}
}

// writeEverywhere adds a record of 500 bytes to each partition, in one request.
func writeEverywhere(address string) error {
	const version = 7
	request, value := &produce.Request{Acks: 1, Timeout: 60000}, make([]byte, 500)
	for i := range benchTopics {
		topic := produce.RequestTopic{Topic: benchTopic(i)}
		for number := range int32(benchPartitions) {
			records := protocol.NewRecordReader(protocol.Record{Time: time.Now(), Value: protocol.NewBytes(value)})
			topic.Partitions = append(topic.Partitions, produce.RequestPartition{Partition: number, RecordSet: protocol.RecordSet{Version: 2, Records: records}})
		}
		request.Topics = append(request.Topics, topic)
	}
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	answer, err := protocol.RoundTrip(protocol.NewConn(conn, "lab"), version, 1, "lab", request)
	if err != nil {
		return err
	}
	for _, topic := range answer.(*produce.Response).Topics {
		for _, p := range topic.Partitions {
			if p.ErrorCode != 0 {
				return fmt.Errorf("%s: %w", topic.Topic, kafka.Error(p.ErrorCode))
			}
		}
	}
	return nil
}
