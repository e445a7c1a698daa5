// Package broker reads topics straight from Kafka.
//
// It uses only kafka-go's Client and protocol: DialLeader and Reader would create a missing topic.
package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl"
	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/segmentio/kafka-go/sasl/scram"

	"cdcwatch/monitor/model"
)

// Access is how to log in to brokers.
type Access struct {
	TLS  *tls.Config
	SASL sasl.Mechanism
}

// NewAccess takes the name of a SASL mechanism in lower case, or none.
func NewAccess(tlsConfig *tls.Config, mechanism, user, password string) (access Access, err error) {
	access.TLS = tlsConfig
	switch mechanism {
	case "plain":
		access.SASL = plain.Mechanism{Username: user, Password: password}
	case "scram-sha-256":
		access.SASL, err = scram.Mechanism(scram.SHA256, user, password)
	case "scram-sha-512":
		access.SASL, err = scram.Mechanism(scram.SHA512, user, password)
	}
	if err != nil {
		// The library's error quotes the password.
		return Access{}, errors.New("the user or password holds characters that SCRAM forbids")
	}
	return access, nil
}

// Topic is partition 0 of a topic, which is all that a schema history has.
type Topic struct {
	Brokers []string
	Name    string
	Access  Access
}

const fetchBytes = 4 << 20

// with gives use a client of its own: a shared one would answer from cached metadata.
func (t Topic) with(use func(*kafka.Client) error) error {
	transport := &kafka.Transport{TLS: t.Access.TLS, SASL: t.Access.SASL, ClientID: "cdcwatch", DialTimeout: 3 * time.Second, MetadataTopics: []string{t.Name}}
	defer transport.CloseIdleConnections()
	if err := use(&kafka.Client{Addr: kafka.TCP(t.Brokers...), Transport: transport}); err != nil {
		return fmt.Errorf("topic %s at %s: %w", t.Name, strings.Join(t.Brokers, ", "), err)
	}
	return nil
}

// stateTimeout bounds the questions whose cost does not grow with the topic.
const stateTimeout = 5 * time.Second

// Records passes each record from an offset on to visit, up to the end that the topic had at the look.
type Records func(from int64, visit func(offset int64, value []byte) error) error

// Look gives use the topic's state, and a way to read its records on the same connection.
func (t Topic) Look(ctx context.Context, use func(model.TopicState, Records) error) error {
	return t.with(func(client *kafka.Client) error {
		state, err := t.state(ctx, client)
		if err != nil {
			return err
		}
		return use(state, func(next int64, visit func(int64, []byte) error) (err error) {
			for err == nil && next < state.End {
				next, err = t.fetch(ctx, client, next, visit)
			}
			return err
		})
	})
}

func (t Topic) state(ctx context.Context, client *kafka.Client) (state model.TopicState, err error) {
	ctx, cancel := context.WithTimeout(ctx, stateTimeout)
	defer cancel()
	metadata, err := client.Metadata(ctx, &kafka.MetadataRequest{Topics: []string{t.Name}})
	if err != nil {
		return state, err
	}
	for _, topic := range metadata.Topics {
		if state.Missing = errors.Is(topic.Error, kafka.UnknownTopicOrPartition); state.Missing {
			return state, nil
		} else if topic.Error != nil {
			return state, topic.Error
		}
	}
	if state.First, state.End, err = t.bounds(ctx, client); err == nil {
		state.Expiring = t.expiring(ctx, client)
	}
	return state, err
}

// expiring finds a retention that ends. Reading configs takes an ACL of its own, so it may find nothing.
func (t Topic) expiring(ctx context.Context, client *kafka.Client) string {
	// Debezium's own check takes anything from five years as for ever.
	const forEver = int64(5 * 365 * 24 * time.Hour / time.Millisecond)
	answer, err := client.DescribeConfigs(ctx, &kafka.DescribeConfigsRequest{Resources: []kafka.DescribeConfigRequestResource{
		{ResourceType: kafka.ResourceTypeTopic, ResourceName: t.Name, ConfigNames: []string{"retention.ms", "retention.bytes"}},
	}})
	if err != nil {
		return ""
	}
	var settings []string
	for _, resource := range answer.Resources {
		for _, entry := range resource.ConfigEntries {
			limit, err := strconv.ParseInt(entry.ConfigValue, 10, 64)
			if err == nil && limit >= 0 && limit < math.MaxInt64 && (entry.ConfigName == "retention.bytes" || limit < forEver) {
				settings = append(settings, entry.ConfigName+"="+entry.ConfigValue)
			}
		}
	}
	slices.Sort(settings)
	return strings.Join(settings, " and ")
}

func (t Topic) bounds(ctx context.Context, client *kafka.Client) (first, end int64, err error) {
	answer, err := client.ListOffsets(ctx, &kafka.ListOffsetsRequest{Topics: map[string][]kafka.OffsetRequest{t.Name: {kafka.FirstOffsetOf(0), kafka.LastOffsetOf(0)}}})
	if err != nil {
		return 0, 0, err
	}
	for _, partition := range answer.Topics[t.Name] {
		return partition.FirstOffset, partition.LastOffset, partition.Error
	}
	return 0, 0, kafka.UnknownTopicOrPartition
}

func (t Topic) fetch(ctx context.Context, client *kafka.Client, from int64, visit func(int64, []byte) error) (next int64, err error) {
	answer, err := client.Fetch(ctx, &kafka.FetchRequest{Topic: t.Name, Offset: from, MinBytes: 1, MaxBytes: fetchBytes, MaxWait: time.Second})
	if err != nil {
		return from, err
	}
	if answer.Error != nil {
		return from, answer.Error
	}
	for next = from; ; {
		record, err := answer.Records.ReadRecord()
		if errors.Is(err, io.EOF) && next > from {
			return next, nil
		} else if err != nil {
			return next, fmt.Errorf("reading at offset %d: %w", next, err)
		}
		if record.Offset < next { // a batch is sent whole
			continue
		}
		value, err := kafka.ReadAll(record.Value)
		if err == nil {
			err = visit(record.Offset, value)
		}
		if next = record.Offset + 1; err != nil {
			return next, err
		}
	}
}
