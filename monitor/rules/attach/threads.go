package attach

import (
	"maps"
	"slices"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/topology"
)

const (
	// ageError is how far the age that the process list gives may be off.
	ageError = 1100 * time.Millisecond
	// longAbsence is a time unseen after which a host may have been frozen.
	longAbsence = 5 * time.Second
)

// Thread is a dump thread, followed from look to look.
type Thread struct {
	Host model.HostID `json:"host"`
	ID   uint64       `json:"id"`
	User string       `json:"user"`
	// It began between Earliest and Latest.
	Earliest time.Time `json:"earliest"`
	Latest   time.Time `json:"latest"`

	Owner model.ConnectorID `json:"owner,omitempty"`
	How   Evidence          `json:"how,omitempty"`
	// Orphaned is when its client is thought to have gone. An idle server keeps
	// such a ghost until its second heartbeat, and it looks like any other thread.
	Orphaned time.Time `json:"orphaned,omitzero"`
	// Thawed is when it was seen again after its host's absence. A ghost does not age on a frozen host.
	Thawed time.Time `json:"thawed,omitzero"`
	// Stranger is set once it has outlived any ghost: someone else uses this MySQL user.
	Stranger bool `json:"stranger,omitempty"`

	visible bool
	reading model.Thread
}

func (t *Thread) ghost() bool { return !t.Orphaned.IsZero() }

func visible(h *topology.Host) bool { return h.Reachable() && h.Server.SeesThreads }

// track keeps the threads of a host that does not answer: a frozen one wakes with them.
func (m *Memory) track(view *topology.View) {
	type key struct {
		host model.HostID
		id   uint64
	}
	known := make(map[key]*Thread, len(m.Threads))
	for _, t := range m.Threads {
		t.visible, known[key{t.Host, t.ID}] = false, t
	}
	if m.Listed == nil {
		m.Listed = map[model.HostID]time.Time{}
	}
	for _, h := range view.Where(visible) {
		for _, reading := range h.Server.Threads {
			began := h.ReadAt.Add(-reading.Age)
			t := known[key{h.ID, reading.ID}]
			// A server that has restarted hands out the same ids again.
			if t == nil || t.User != reading.User || h.Server.Started.After(t.Latest.Add(2*ageError)) {
				t = &Thread{
					Host: h.ID, ID: reading.ID, User: reading.User,
					Earliest: model.Later(m.Listed[h.ID], began.Add(-ageError)), Latest: earlier(view.Now, began.Add(ageError)),
				}
				m.Threads = append(m.Threads, t)
			} else if h.ReadAt.Sub(m.Listed[h.ID]) > longAbsence {
				t.Thawed = h.ReadAt
			}
			t.visible, t.reading = true, reading
		}
		m.Listed[h.ID] = h.ReadAt
	}
	m.Threads = slices.DeleteFunc(m.Threads, func(t *Thread) bool {
		h := view.Hosts[t.Host]
		return h == nil || visible(h) && !t.visible
	})
	maps.DeleteFunc(m.Listed, func(id model.HostID, _ time.Time) bool { return view.Hosts[id] == nil })
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

func where[T any](items []T, test func(T) bool) (kept []T) {
	for _, item := range items {
		if test(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
