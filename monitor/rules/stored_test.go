package rules_test

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"cdcwatch/monitor/model"
	statefile "cdcwatch/store"
)

func unpackState(t *testing.T, name string) *statefile.Store {
	t.Helper()
	packed, err := os.Open(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	unpacked, err := gzip.NewReader(packed)
	if err != nil {
		t.Fatal(err)
	}
	content, err := io.ReadAll(unpacked)
	dir := t.TempDir()
	if err := errors.Join(err, packed.Close(), os.WriteFile(filepath.Join(dir, "state.db"), content, 0o600)); err != nil {
		t.Fatal(err)
	}
	state, err := statefile.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = state.Close() })
	return state
}

// The file was written in this same timeline by a build that had neither holds nor a history. Never write it anew.
func TestStateOfFormat1CarriesItsMoveOn(t *testing.T) {
	w, c := watched(t, model.Heal, replicaName)
	endangered(w)
	w.awaitFinding(15*time.Second, model.LeftStopped)

	state := unpackState(t, "format-1.db.gz")
	var memory json.RawMessage
	letters, err := state.Letters()
	if err := errors.Join(err, state.Load("cluster/orders", &memory)); err != nil || len(letters) != 1 || letters[0].Notice.ID == "" {
		t.Fatalf("got the letters %v and %v, want one", letters, err)
	}
	w.journal.stored = memory
	w.startDaemon()
	w.run(20 * time.Second)
	w.wantTold(1, model.LeftStopped)
	w.c.adjust = nil
	w.awaitHealed(5*time.Second, c, w.c)
	w.awaitResolved(0, model.LeftStopped)
}
