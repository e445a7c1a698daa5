package store

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"cdcwatch/monitor/model"
)

// historySizeKey holds the bytes of all records, so that no start has to read them.
const historySizeKey = "history_size"

type retention struct {
	age   time.Duration
	bytes int
}

// Retain bounds the history from the next Save on.
func (s *Store) Retain(age time.Duration, bytes int) { s.retention.Store(&retention{age, bytes}) }

// timeKey is how the key of a record from that time begins.
func timeKey(at time.Time) []byte {
	return binary.BigEndian.AppendUint64(nil, uint64(max(0, at.UnixMicro())))
}

// extendHistory adds records, and drops the oldest that are past a bound.
func (s *Store) extendHistory(tx *bolt.Tx, records []model.Record) error {
	history, size := tx.Bucket([]byte(historyBucket)), 0
	history.FillPercent = 1 // it is only appended to
	// A history without a size is empty.
	_ = json.Unmarshal(tx.Bucket([]byte(metaBucket)).Get([]byte(historySizeKey)), &size)
	for _, record := range records {
		sequence, err := history.NextSequence()
		if err != nil {
			return err
		}
		key := binary.BigEndian.AppendUint64(timeKey(record.Time), sequence)
		if err := put(tx, historyBucket, key, record); err != nil {
			return err
		}
		size += len(history.Get(key))
	}
	if limit := s.retention.Load(); limit != nil {
		var dropped [][]byte
		oldest, cursor := timeKey(time.Now().Add(-limit.age)), history.Cursor()
		for key, value := cursor.First(); key != nil && (size > limit.bytes || bytes.Compare(key, oldest) < 0); key, value = cursor.Next() {
			size, dropped = size-len(value), append(dropped, key)
		}
		for _, key := range dropped {
			if err := history.Delete(key); err != nil {
				return err
			}
		}
	}
	return put(tx, metaBucket, []byte(historySizeKey), size)
}

// History returns the records that the query selects, oldest first.
func (s *Store) History(query model.RecordFilter) ([]model.Record, error) {
	records, since := []model.Record{}, timeKey(query.Since)
	quoted, _ := json.Marshal(query.Name) // a string cannot fail
	err := s.db.View(func(tx *bolt.Tx) error {
		cursor := tx.Bucket([]byte(historyBucket)).Cursor()
		for key, value := cursor.Last(); key != nil && len(records) < query.Limit && bytes.Compare(key, since) >= 0; key, value = cursor.Prev() {
			if query.Name != "" && !bytes.Contains(value, quoted) {
				continue // far cheaper than decoding it
			}
			var record model.Record
			if err := json.Unmarshal(value, &record); err != nil {
				return fmt.Errorf("state file %s: the history is damaged: %w", s.db.Path(), err)
			}
			if query.Name == "" || record.Subject == query.Name || record.Cluster == query.Name {
				records = append(records, record)
			}
		}
		return nil
	})
	slices.Reverse(records)
	return records, err
}
