package team

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"

	"cdcwatch/monitor/model"
	"cdcwatch/store"
)

const (
	// outboxKey is the subject whose owner speaks to the receivers.
	outboxKey = "outbox"
	// toldKey holds the ids of the mail that the outbox has taken in.
	toldKey = "told"
)

// papers are the whole state of an outbox.
type papers struct {
	Memories map[string]json.RawMessage `json:"memories"`
	Letters  []store.Letter             `json:"letters,omitempty"`
}

// desk is the store of one outbox, from when this daemon begins to speak until another does.
type desk struct {
	team   *Team
	tenure model.Tenure

	mu sync.Mutex
	papers
	// unshared is set while no other daemon knows of the papers. delivered then holds each thread's last letter.
	unshared  bool
	delivered map[[2]string]store.Letter
}

func (t *Team) openDesk(tenure model.Tenure) (*desk, error) {
	d := &desk{team: t, tenure: tenure, papers: papers{Memories: map[string]json.RawMessage{}}, delivered: map[[2]string]store.Letter{}}
	return d, t.Load(outboxKey, &d.papers)
}

func (d *desk) Load(key string, memory any) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.Memories[key] == nil {
		return nil
	}
	return json.Unmarshal(d.Memories[key], memory)
}

func (d *desk) Letters() ([]store.Letter, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.papers.Letters), nil
}

func (d *desk) Save(change store.Change) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for key, memory := range change.Memories {
		if d.Memories[key], err = json.Marshal(memory); err != nil {
			return err
		}
	}
	d.papers.Letters = append(d.papers.Letters, change.Letters...)
	return d.share()
}

func (d *desk) Discard(spent ...store.Letter) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	gone := map[uint64]bool{}
	for _, l := range spent {
		gone[l.Sequence] = true
	}
	d.papers.Letters = slices.DeleteFunc(d.papers.Letters, func(l store.Letter) bool {
		if gone[l.Sequence] && l.Envelope.Thread != "" {
			d.delivered[[2]string{l.Receiver, l.Envelope.Thread}] = l
		}
		return gone[l.Sequence]
	})
	return d.share()
}

// share has the papers kept in any case. An outbox whose daemon is displaced is ended by its shift.
func (d *desk) share() error {
	err := d.team.Share(outboxKey, d.tenure, model.Update{Memory: d.papers})
	if fault, ok := errors.AsType[*model.Fault](err); ok && fault.Kind == model.Unshared {
		d.unshared = true
		return nil
	} else if err == nil {
		d.unshared = false
		clear(d.delivered)
	}
	return err
}

func (d *desk) sharing() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return !d.unshared
}

func (d *desk) handover() handover {
	d.mu.Lock()
	defer d.mu.Unlock()
	return handover{Delivered: slices.Collect(maps.Values(d.delivered)), Undelivered: d.papers.Letters}
}

func (d *desk) NewID(about string) string { return d.team.ids.NewID(about) }

func (d *desk) MaySpeak() bool {
	now, _ := d.team.Tenure(outboxKey)
	return now.Duty != model.Follower && now.Revision == d.tenure.Revision
}
