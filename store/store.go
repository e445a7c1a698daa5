// Package store keeps what must outlast a restart, in one bbolt file.
package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"cdcwatch/monitor/model"
)

// format changes whenever a stored value changes its meaning. Each change needs a migration.
const format = "1"

const (
	metaBucket    = "meta"
	memoryBucket  = "memory"
	outboxBucket  = "outbox"
	historyBucket = "history"
	formatKey     = "format"
)

// lockPatience lets a daemon that is just exiting release the file.
const lockPatience = time.Second

// ErrInUse means that another process holds the state folder.
var ErrInUse = errors.New("another cdcwatch is using it")

// Store is the open state file.
type Store struct {
	db        *bolt.DB
	retention atomic.Pointer[retention]
}

// Open locks and opens the state in dir, creating it if need be. A file that cannot be read is left as it is.
func Open(dir string) (*Store, error) {
	path := filepath.Join(dir, "state.db")
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, fmt.Errorf("state_dir: %w", err)
	}
	db, err := open(path)
	if errors.Is(err, bolterrors.ErrTimeout) {
		err = ErrInUse
	}
	if err != nil {
		return nil, fmt.Errorf("state file %s: %w", path, err)
	}
	return &Store{db: db}, nil
}

func open(path string) (*bolt.DB, error) {
	if err := create(path); err != nil {
		return nil, err
	}
	if err := verify(path); err != nil {
		return nil, err
	}
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: lockPatience})
	if err != nil {
		return nil, err
	}
	if err := db.Update(prepare); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// create gives a file that root would make, as in sudo cdcwatch hold, to the folder's owner: the daemon's user.
func create(path string) error {
	dir, err := os.Stat(filepath.Dir(path))
	if err != nil || os.Geteuid() != 0 {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600) // this follows no link that the owner may have put there
	if errors.Is(err, os.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if owner := dir.Sys().(*syscall.Stat_t); owner.Uid != 0 {
		// In a container root may lack the right, and is then the daemon's user itself.
		_ = file.Chown(int(owner.Uid), int(owner.Gid))
	}
	return nil
}

func prepare(tx *bolt.Tx) error {
	for _, name := range []string{metaBucket, memoryBucket, outboxBucket, historyBucket} {
		if _, err := tx.CreateBucketIfNotExists([]byte(name)); err != nil {
			return err
		}
	}
	return tx.Bucket([]byte(metaBucket)).Put([]byte(formatKey), []byte(format))
}

// Close releases the state folder.
func (s *Store) Close() error { return s.db.Close() }

// Load reads what was saved under key into memory, which stays as it is when there is nothing.
func (s *Store) Load(key string, memory any) error {
	return s.db.View(func(tx *bolt.Tx) error {
		if value := tx.Bucket([]byte(memoryBucket)).Get([]byte(key)); value != nil {
			if err := json.Unmarshal(value, memory); err != nil {
				return fmt.Errorf("state file %s: %s is damaged: %w", s.db.Path(), key, err)
			}
		}
		return nil
	})
}

// Keys lists what has been saved.
func (s *Store) Keys() (keys []string, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		return tx.Bucket([]byte(memoryBucket)).ForEach(func(key, _ []byte) error {
			keys = append(keys, string(key))
			return nil
		})
	})
	return keys, err
}

// Change is what one Save writes.
type Change struct {
	// Memories are stored by key, as JSON.
	Memories map[string]any
	Letters  []Letter
	// AllLetters has Letters replace those that are stored.
	AllLetters bool
	Records    []model.Record
}

// Save writes all of the change or nothing, and waits for the disk.
func (s *Store) Save(change Change) error {
	return s.db.Update(func(tx *bolt.Tx) error {
		err := s.extendHistory(tx, change.Records)
		for key, memory := range change.Memories {
			err = errors.Join(err, put(tx, memoryBucket, []byte(key), memory))
		}
		if change.AllLetters {
			err = errors.Join(err, tx.DeleteBucket([]byte(outboxBucket)), prepare(tx))
		}
		for _, letter := range change.Letters {
			err = errors.Join(err, put(tx, outboxBucket, letter.key(), letter))
		}
		return err
	})
}

func put(tx *bolt.Tx, bucket string, key []byte, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return tx.Bucket([]byte(bucket)).Put(key, encoded)
}
