package team

import (
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"cdcwatch/alert"
	"cdcwatch/monitor/model"
	"cdcwatch/store"
)

// markKey is where the state file says whose copy it is.
const markKey = "ha"

// localCopy keeps the shared state in state_dir, in the form of a daemon without ha. It serves a start
// while Kafka is down, fills a topic that has been lost, and lets ha be taken out of the config.
type localCopy struct {
	state *store.Store
	// foreign holds the keys that were stored without ha.
	foreign map[string]bool
	fault   atomic.Pointer[model.Fault]

	// mu is held while the disk is written.
	mu   sync.Mutex
	mark mark
}

type mark struct {
	// Shared is set while all memories are copies of the group's, or were made by standing in for it.
	Shared bool `json:"shared"`
	// Recorded holds the ids of the mail that is in the history.
	Recorded []string `json:"recorded,omitempty"`
}

// Leave notes that a daemon without ha is about to change the state.
func Leave(state *store.Store) error {
	var m mark
	if err := state.Load(markKey, &m); err != nil || !m.Shared {
		return err
	}
	return state.Save(store.Change{Memories: map[string]any{markKey: mark{Recorded: m.Recorded}}})
}

func (c *localCopy) open(state *store.Store) (map[string]json.RawMessage, error) {
	c.state, c.foreign = state, map[string]bool{}
	memories, outbox := map[string]json.RawMessage{}, papers{Memories: map[string]json.RawMessage{}}
	keys, err := state.Keys()
	err = errors.Join(err, state.Load(markKey, &c.mark))
	for _, key := range keys {
		var memory json.RawMessage
		switch err = errors.Join(err, state.Load(key, &memory)); key {
		case markKey:
		case alert.MemoryKey, toldKey:
			outbox.Memories[key] = memory
		default:
			memories[key], c.foreign[key] = memory, !c.mark.Shared
		}
	}
	letters, lettersErr := state.Letters()
	if outbox.Letters = letters; len(letters)+len(outbox.Memories) > 0 {
		memories[outboxKey], _ = json.Marshal(outbox) // it has just been JSON
	}
	c.mark.Shared = c.mark.Shared || len(memories) == 0
	return memories, errors.Join(err, lettersErr)
}

// enlist makes the state a copy of the group's, unless the two clash.
func (c *localCopy) enlist(clash bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.mark.Shared {
		return nil
	} else if clash {
		return errors.New("it holds a state, and state_dir holds another from a time without ha")
	}
	// If this fails, the next Save reports it.
	c.mark.Shared = true
	_ = c.state.Save(store.Change{Memories: map[string]any{markKey: c.mark}})
	return nil
}

// Save brings the state file up to date. The topic is what counts, so a failure stops no move.
func (t *Team) Save() {
	c := &t.copy
	c.mu.Lock()
	defer c.mu.Unlock()
	change, next := store.Change{Memories: map[string]any{}}, c.mark
	var saved []*seat
	var outbox json.RawMessage
	t.locked(func() {
		change.Records = slices.Clone(t.unrecorded)
		for key, s := range t.seats {
			if s.unsaved && key == outboxKey {
				saved, outbox = append(saved, s), s.memory
			} else if s.unsaved {
				saved, change.Memories[key] = append(saved, s), s.memory
			}
			s.unsaved = false
		}
	})
	own := len(change.Records)
	if letters, all := t.unread(c.mark.Recorded); len(letters) > 0 {
		for _, l := range letters {
			if l.News != nil {
				change.Records = append(change.Records, l.News.Records...)
			}
		}
		next.Recorded = all
	} else if len(saved)+own == 0 {
		return
	}
	var p papers
	if change.AllLetters = outbox != nil && json.Unmarshal(outbox, &p) == nil; change.AllLetters {
		change.Letters = p.Letters
		for key, memory := range p.Memories {
			change.Memories[key] = memory
		}
	}
	change.Memories[markKey] = next
	err := c.state.Save(change)
	if c.fault.Store(model.FaultOf(err)); err == nil {
		c.mark = next
	}
	t.locked(func() {
		t.unrecorded = slices.Clone(t.unrecorded[own:])
		for _, s := range saved {
			s.unsaved = s.unsaved || err != nil
		}
	})
}
