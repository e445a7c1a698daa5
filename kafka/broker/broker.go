// Package broker reads topics straight from Kafka.
//
// It uses only kafka-go's Client: DialLeader and Reader would create a missing topic.
package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl"
	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/segmentio/kafka-go/sasl/scram"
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

// ErrEnough ends a Read early, without an error.
var ErrEnough = errors.New("read enough")

// Read passes each record's value to visit, from the first to the end that the topic had when Read began.
func (t Topic) Read(ctx context.Context, visit func(value []byte) error) error {
	transport := &kafka.Transport{TLS: t.Access.TLS, SASL: t.Access.SASL, ClientID: "cdcwatch", DialTimeout: 3 * time.Second, MetadataTopics: []string{t.Name}}
	defer transport.CloseIdleConnections()
	client := &kafka.Client{Addr: kafka.TCP(t.Brokers...), Transport: transport}
	next, end, err := t.bounds(ctx, client)
	for err == nil && next < end {
		next, err = t.fetch(ctx, client, next, visit)
	}
	if err != nil && !errors.Is(err, ErrEnough) {
		return fmt.Errorf("topic %s at %v: %w", t.Name, t.Brokers, err)
	}
	return nil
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

func (t Topic) fetch(ctx context.Context, client *kafka.Client, from int64, visit func([]byte) error) (next int64, err error) {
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
			err = visit(value)
		}
		if next = record.Offset + 1; err != nil {
			return next, err
		}
	}
}
