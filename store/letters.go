package store

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	bolt "go.etcd.io/bbolt"

	"cdcwatch/monitor/model"
)

// Letter is a notice on its way to one receiver.
type Letter struct {
	Sequence uint64         `json:"sequence"`
	Receiver string         `json:"receiver"`
	Notice   model.Notice   `json:"notice"`
	Envelope model.Envelope `json:"envelope,omitzero"`
}

// Message is what the letter says.
func (l Letter) Message() model.Message { return model.Message{Notice: l.Notice, Envelope: l.Envelope} }

func (l Letter) key() []byte { return binary.BigEndian.AppendUint64(nil, l.Sequence) }

// Letters returns those that are not yet delivered, oldest first.
func (s *Store) Letters() ([]Letter, error) {
	var letters []Letter
	err := s.db.View(func(tx *bolt.Tx) error {
		return tx.Bucket([]byte(outboxBucket)).ForEach(func(_, value []byte) error {
			letters = append(letters, Letter{})
			return json.Unmarshal(value, &letters[len(letters)-1])
		})
	})
	if err != nil {
		return nil, fmt.Errorf("state file %s: the outbox is damaged: %w", s.db.Path(), err)
	}
	return letters, nil
}

// Discard removes letters that need no more sending.
func (s *Store) Discard(letters ...Letter) error {
	return s.db.Update(func(tx *bolt.Tx) (err error) {
		for _, letter := range letters {
			err = errors.Join(err, tx.Bucket([]byte(outboxBucket)).Delete(letter.key()))
		}
		return err
	})
}
