package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"syscall"
	"unicode/utf8"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// verify reads a whole state file before anything is written to it. bbolt trusts its pages, and panics on a bad one.
func verify(path string) (err error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return nil // an empty file is left by a crash during the first start
	} else if err != nil {
		return err
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(cause)
		}
	}()
	db, err := bolt.Open(path, 0, &bolt.Options{ReadOnly: true, Timeout: lockPatience})
	if _, fromSystem := errors.AsType[syscall.Errno](err); fromSystem || errors.Is(err, bolterrors.ErrTimeout) {
		return err
	} else if err != nil {
		return damaged(err)
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	return db.View(func(tx *bolt.Tx) error {
		if tx.Size() > info.Size() {
			return damaged("its end is missing")
		}
		if err := verifyValues(tx); err != nil {
			return err
		}
		var fault error
		for found := range tx.Check() {
			fault = damaged(found)
		}
		return fault
	})
}

func verifyValues(tx *bolt.Tx) error {
	if first, _ := tx.Cursor().First(); first == nil {
		return nil // nothing has been written yet
	}
	meta := tx.Bucket([]byte(metaBucket))
	if meta == nil || meta.Get([]byte(formatKey)) == nil {
		return damaged("it names no format")
	}
	if found := meta.Get([]byte(formatKey)); string(found) != format {
		return fmt.Errorf("it has format %.20q, and this cdcwatch reads format %q: run the release that wrote it, or a later one", found, format)
	}
	for _, name := range []string{memoryBucket, outboxBucket} {
		bucket := tx.Bucket([]byte(name))
		if bucket == nil {
			return damaged("its " + name + " is missing")
		}
		cursor := bucket.Cursor()
		for key, value := cursor.First(); key != nil; key, value = cursor.Next() {
			if !json.Valid(value) || !utf8.Valid(value) {
				return damaged("an entry of its " + name + " cannot be read")
			}
		}
	}
	return nil
}

func damaged(cause any) error {
	return fmt.Errorf("it is damaged (%v): restore it, or move it away and then check for connectors that a move has left stopped", cause)
}
