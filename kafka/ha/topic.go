package ha

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/segmentio/kafka-go"
)

const (
	clientID = "cdcwatch"
	// maxBatch is after compression, and far above the state of a thousand connectors.
	maxBatch = 32 << 20
	// compressFrom spares the beats a compressor.
	compressFrom = 4 << 10
	longPoll     = time.Second
)

// topic is the first partition of the group's topic. One log puts all claims and steps in one order.
type topic struct {
	name      string
	client    *kafka.Client
	transport *kafka.Transport
}

func newTopic(settings Settings) *topic {
	transport := &kafka.Transport{
		TLS: settings.Access.TLS, SASL: settings.Access.SASL, ClientID: clientID, DialTimeout: attemptLimit,
		MetadataTopics: []string{settings.Topic()}, MetadataTTL: 2 * patience,
	}
	return &topic{name: settings.Topic(), transport: transport, client: &kafka.Client{Addr: kafka.TCP(settings.Brokers...), Transport: transport}}
}

func (t *topic) close() { t.transport.CloseIdleConnections() }

// prepare creates the topic if need be, and returns the offsets of its first record and its next.
func (t *topic) prepare(ctx context.Context) (first, end int64, err error) {
	metadata, err := t.client.Metadata(ctx, &kafka.MetadataRequest{Topics: []string{t.name}})
	if err != nil {
		return 0, 0, err
	}
	for _, found := range metadata.Topics {
		if err = found.Error; errors.Is(err, kafka.UnknownTopicOrPartition) {
			err = t.create(ctx, len(metadata.Brokers))
		}
	}
	if err == nil {
		err = t.mustCompact(ctx)
	}
	if err != nil {
		return 0, 0, err
	}
	answer, err := t.client.ListOffsets(ctx, &kafka.ListOffsetsRequest{Topics: map[string][]kafka.OffsetRequest{t.name: {kafka.FirstOffsetOf(0), kafka.LastOffsetOf(0)}}})
	if err != nil {
		return 0, 0, err
	}
	for _, partition := range answer.Topics[t.name] {
		return partition.FirstOffset, partition.LastOffset, partition.Error
	}
	return 0, 0, kafka.UnknownTopicOrPartition
}

func (t *topic) create(ctx context.Context, brokers int) error {
	copies := min(brokers, 3)
	answer, err := t.client.CreateTopics(ctx, &kafka.CreateTopicsRequest{Topics: []kafka.TopicConfig{{
		Topic: t.name, NumPartitions: 1, ReplicationFactor: copies,
		ConfigEntries: []kafka.ConfigEntry{
			{ConfigName: "cleanup.policy", ConfigValue: "compact"},
			{ConfigName: "min.insync.replicas", ConfigValue: strconv.Itoa(max(1, copies-1))},
			{ConfigName: "unclean.leader.election.enable", ConfigValue: "false"},
			{ConfigName: "max.message.bytes", ConfigValue: strconv.Itoa(maxBatch)},
			// A start reads all that compaction has yet to reach.
			{ConfigName: "segment.ms", ConfigValue: "600000"},
		},
	}}})
	if err != nil {
		return err
	} else if err = answer.Errors[t.name]; err != nil && !errors.Is(err, kafka.TopicAlreadyExists) {
		return fmt.Errorf("it cannot be created: %w", err)
	}
	return nil
}

func (t *topic) mustCompact(ctx context.Context) error {
	answer, err := t.client.DescribeConfigs(ctx, &kafka.DescribeConfigsRequest{Resources: []kafka.DescribeConfigRequestResource{
		{ResourceType: kafka.ResourceTypeTopic, ResourceName: t.name, ConfigNames: []string{"cleanup.policy"}},
	}})
	if err != nil {
		return err
	}
	for _, resource := range answer.Resources {
		for _, entry := range resource.ConfigEntries {
			if entry.ConfigValue != "compact" {
				return fmt.Errorf("its cleanup.policy is %s, which would drop holds and moves: set it to compact", entry.ConfigValue)
			}
		}
		err = cmp.Or(err, resource.Error)
	}
	return err
}

// append writes the records and deletes the keys, all or nothing.
func (t *topic) append(ctx context.Context, records []*Record, deleted []string) error {
	request := &kafka.ProduceRequest{Topic: t.name, RequiredAcks: kafka.RequireAll}
	var batch []kafka.Record
	for _, r := range records {
		value, err := json.Marshal(r)
		if err != nil {
			return err
		}
		if batch = append(batch, kafka.Record{Key: kafka.NewBytes([]byte(r.key())), Value: kafka.NewBytes(value)}); len(value) >= compressFrom {
			request.Compression = kafka.Gzip
		}
	}
	for _, key := range deleted {
		batch = append(batch, kafka.Record{Key: kafka.NewBytes([]byte(key))})
	}
	request.Records = kafka.NewRecordReader(batch...)
	answer, err := t.client.Produce(ctx, request)
	if err != nil {
		return err
	}
	return answer.Error
}

// entry is a record as it was read, or the deletion of a key.
type entry struct {
	*Record
	deleted string
}

// unreadable is an error that another try does not cure.
type unreadable struct{ error }

// read waits a moment for the entries from an offset on, and returns the offset after them.
func (t *topic) read(ctx context.Context, from int64) (entries []entry, next int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, longPoll+2*attemptLimit)
	defer cancel()
	answer, err := t.client.Fetch(ctx, &kafka.FetchRequest{Topic: t.name, Offset: from, MinBytes: 1, MaxBytes: 256 << 10, MaxWait: longPoll})
	switch {
	case err != nil:
		return nil, from, err
	case errors.Is(answer.Error, kafka.OffsetOutOfRange):
		return nil, from, unreadable{errors.New("it has lost records")}
	case answer.Error != nil:
		return nil, from, answer.Error
	}
	for next = from; ; {
		record, err := answer.Records.ReadRecord()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, from, err
		}
		key, keyErr := contents(record.Key)
		value, valueErr := contents(record.Value)
		if err := cmp.Or(keyErr, valueErr); err != nil {
			return nil, from, err
		} else if record.Offset < next { // a batch is sent whole
			continue
		}
		e := entry{deleted: string(key)}
		if next = record.Offset + 1; record.Value != nil {
			if e.Record, err = decode(record.Offset, value); err != nil {
				return nil, from, unreadable{err}
			}
		}
		entries = append(entries, e)
	}
	if next == from && answer.HighWatermark > from {
		next++ // compaction has emptied the batch that ends this segment
	}
	return entries, next, nil
}

func contents(part kafka.Bytes) ([]byte, error) {
	if part == nil {
		return nil, nil
	}
	defer func() { _ = part.Close() }() // gives its pages back to kafka-go's pool
	return kafka.ReadAll(part)
}
