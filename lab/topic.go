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

// record is a change to shop.ledger as Debezium reported it.
type record struct {
	Op string
	// After is zero for a delete.
	Before, After image
}

// image is a row of shop.ledger. Note is empty if it is null or absent.
type image struct {
	ID, Value int64
	Note      json.Number
}

func (r record) row() int64 { return max(r.Before.ID, r.After.ID) }

func (r record) snapshot() bool { return r.Op == "r" }

// topicReader keeps a copy of a data topic. It uses the plain client, because kafka-go's readers
// create a topic that is missing.
type topicReader[Record any] struct {
	client *kafka.Client
	name   string

	mu      sync.Mutex
	next    int64
	records []Record
}

// read fetches what is new and returns all records. A missing topic has none.
func (t *topicReader[Record]) read(ctx context.Context) ([]Record, error) {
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
func (t *topicReader[Record]) fetch(ctx context.Context) (end int64, err error) {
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
			var next Record
			if err := json.NewDecoder(message.Value).Decode(&next); err != nil {
				return 0, fmt.Errorf("offset %d: %w", message.Offset, err)
			}
			t.records = append(t.records, next)
		}
		t.next = message.Offset + 1
	}
}
