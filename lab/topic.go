package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
)

// record is a change as Debezium reported it.
type record struct {
	row int64
	// value is 0 for a delete.
	value    int64
	snapshot bool
}

// topicReader keeps a copy of a data topic. It uses the plain client, because kafka-go's readers
// create a topic that is missing.
type topicReader struct {
	client *kafka.Client
	name   string

	mu      sync.Mutex
	next    int64
	records []record
}

// read fetches what is new and returns all records. A missing topic has none.
func (t *topicReader) read(ctx context.Context) ([]record, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for {
		end, err := t.fetch(ctx)
		if topicNotReady(err) {
			return t.records, nil
		}
		if err != nil {
			return nil, fmt.Errorf("read topic %s: %w", t.name, err)
		}
		if t.next >= end {
			return t.records, nil
		}
	}
}

func topicNotReady(err error) bool {
	return errors.Is(err, protocol.ErrNoTopic) || errors.Is(err, kafka.UnknownTopicOrPartition) ||
		errors.Is(err, protocol.ErrNoLeader) || errors.Is(err, protocol.ErrNoPartition) || errors.Is(err, kafka.NotLeaderForPartition)
}

// fetch reads one batch and returns the topic's end offset.
func (t *topicReader) fetch(ctx context.Context) (end int64, err error) {
	response, err := t.client.Fetch(ctx, &kafka.FetchRequest{Topic: t.name, Offset: t.next, MaxBytes: 8 << 20, MaxWait: time.Second})
	if err != nil {
		return 0, err
	}
	if response.Error != nil {
		return 0, response.Error
	}
	for {
		message, err := response.Records.ReadRecord()
		if errors.Is(err, io.EOF) {
			return response.HighWatermark, nil
		}
		if err != nil {
			return 0, err
		}
		// A batch may begin before the offset that was asked for.
		if message.Offset < t.next {
			continue
		}
		if message.Value != nil { // a tombstone only follows a delete
			if err := t.add(message.Value); err != nil {
				return 0, fmt.Errorf("offset %d: %w", message.Offset, err)
			}
		}
		t.next = message.Offset + 1
	}
}

func (t *topicReader) add(message io.Reader) error {
	var event struct {
		Op            string
		Before, After struct{ ID, Value int64 }
	}
	if err := json.NewDecoder(message).Decode(&event); err != nil {
		return err
	}
	t.records = append(t.records, record{max(event.Before.ID, event.After.ID), event.After.Value, event.Op == "r"})
	return nil
}
