package store

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"cdcwatch/monitor/model"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustOpen(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := Open(dir)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func letter(sequence uint64) Letter {
	return Letter{Sequence: sequence, Receiver: "ops", Notice: model.Notice{ID: "id", Status: model.Firing}}
}

func change(key string, memory any, letters ...Letter) Change {
	return Change{Memories: map[string]any{key: memory}, Letters: letters}
}

func TestReopen(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "folder")
	s := mustOpen(t, dir)
	must(t, s.Save(change("a", "old", letter(256), letter(1))))
	must(t, s.Save(change("a", "new", letter(2))))
	must(t, s.Discard(letter(1)))
	if s.Save(change("a", make(chan int), letter(3))) == nil {
		t.Error("got no error for memory that cannot be encoded")
	}
	must(t, s.Close())

	s = mustOpen(t, dir)
	saved, absent := "", "untouched"
	letters, err := s.Letters()
	must(t, errors.Join(err, s.Load("a", &saved), s.Load("b", &absent)))
	if got, want := []any{saved, absent, letters}, []any{"new", "untouched", []Letter{letter(2), letter(256)}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if err := s.Load("a", new(int)); err == nil || !strings.Contains(err.Error(), "a is damaged") {
		t.Errorf("got %v, want an error that names the entry", err)
	}
}

func TestSecondOpenerIsRefused(t *testing.T) {
	dir := t.TempDir()
	mustOpen(t, dir)
	if _, err := Open(dir); !errors.Is(err, ErrInUse) {
		t.Errorf("got %v, want %v", err, ErrInUse)
	}
}

func TestCrashDuringTheFirstStart(t *testing.T) {
	empty, unprepared := t.TempDir(), t.TempDir()
	must(t, os.WriteFile(filepath.Join(empty, "state.db"), nil, 0o600))
	db, err := bolt.Open(filepath.Join(unprepared, "state.db"), 0o600, nil)
	must(t, err)
	must(t, db.Close())
	for _, dir := range []string{empty, unprepared} {
		must(t, mustOpen(t, dir).Save(change("a", 1)))
	}
}

// stateFile returns the bytes of a state file that spans several pages, after one more change.
func stateFile(t *testing.T, edit func(*bolt.Tx) error) []byte {
	t.Helper()
	s := mustOpen(t, t.TempDir())
	must(t, s.Save(change("a", strings.Repeat("memory ", 3000), letter(1))))
	must(t, s.db.Update(edit))
	content, err := os.ReadFile(s.db.Path())
	must(t, err)
	return content
}

// openCopy opens a state file with that content. It fails the test when a refused file has changed.
func openCopy(t *testing.T, content []byte) (*Store, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "state.db")
	must(t, os.WriteFile(path, content, 0o600))
	s, err := Open(filepath.Dir(path))
	if after, _ := os.ReadFile(path); err != nil && (!bytes.Equal(after, content) || !strings.Contains(err.Error(), path)) {
		t.Errorf("got %v, want the file named and left as it was", err)
	}
	return s, err
}

func TestUnreadableFileIsRefused(t *testing.T) {
	sound, page := stateFile(t, prepare), os.Getpagesize()
	newer := stateFile(t, func(tx *bolt.Tx) error { return put(tx, metaBucket, []byte(formatKey), 2) })
	for name, c := range map[string]struct {
		content []byte
		want    string
	}{
		"newer format":   {newer, `it has format "2"`},
		"someone else's": {stateFile(t, func(tx *bolt.Tx) error { return tx.DeleteBucket([]byte(metaBucket)) }), "it is damaged"},
		"a line of text": {[]byte("hello\n"), "it is damaged"},
		"pages of text":  {bytes.Repeat([]byte("text"), 4*page), "it is damaged"},
		"one page left":  {sound[:page], "it is damaged"},
		"cut short":      {sound[:3*page], "it is damaged"},
		"zeroed":         {append(bytes.Clone(sound[:2*page]), make([]byte, len(sound))...), "it is damaged"},
		"garbled value":  {bytes.ReplaceAll(sound, []byte(`"memory `), []byte(`?memory `)), "it is damaged"},
	} {
		if _, err := openCopy(t, c.content); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestAnyOverwrittenPageIsRefusedOrHarmless(t *testing.T) {
	sound, page := stateFile(t, prepare), os.Getpagesize()
	// The first two pages are bbolt's own headers, each the other's spare.
	for start := 2 * page; start < len(sound); start += page {
		for _, filler := range []byte{0, 0xff} {
			content := bytes.Clone(sound)
			copy(content[start:], bytes.Repeat([]byte{filler}, page))
			s, err := openCopy(t, content)
			if err != nil {
				continue
			}
			var memory string
			must(t, errors.Join(s.Load("a", &memory), s.Save(change("b", 1)), s.Close()))
			if memory != strings.Repeat("memory ", 3000) {
				t.Errorf("page %d filled with %#x: the file opens, with other memory", start/page, filler)
			}
		}
	}
}
