package team

import (
	"strings"
	"testing"

	"cdcwatch/store"
)

func TestAStateFromATimeWithoutHAIsNeverMerged(t *testing.T) {
	state, err := store.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = state.Close() }()
	join := func(topicHasState bool) error {
		var c localCopy
		memories, err := c.open(state)
		if err != nil || string(memories["self"]) != `"a hold"` {
			t.Fatalf("got %s, %v", memories, err)
		}
		return c.enlist(topicHasState && c.foreign["self"])
	}
	if err := state.Save(store.Change{Memories: map[string]any{"self": "a hold"}}); err != nil {
		t.Fatal(err)
	}
	if err := join(true); err == nil || !strings.Contains(err.Error(), "without ha") {
		t.Errorf("beside another state: %v", err)
	}
	if err := join(false); err != nil {
		t.Errorf("with an empty topic: %v", err)
	}
	if err := join(true); err != nil {
		t.Errorf("after a restart: %v", err)
	}
	if err := Leave(state); err != nil {
		t.Fatal(err)
	}
	if err := join(true); err == nil {
		t.Error("after a time without ha, the states were merged")
	}
}
