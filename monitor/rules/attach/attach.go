// Package attach works out which host each connector reads.
//
// MySQL does not show which client a dump thread serves, only its user. So each
// connector starts with every thread of its user, and evidence rules threads out.
package attach

import (
	"maps"
	"slices"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/topology"
)

// Evidence says how a connector's host is known.
type Evidence string

// The kinds of evidence. The first four name a thread; the others only a host.
const (
	OwnUser     Evidence = "own user"
	ErrorLog    Evidence = "error log"
	Keepalive   Evidence = "keepalive interval"
	OwnMove     Evidence = "own move"
	NameHistory Evidence = "name history"
	Fingerprint Evidence = "offset fingerprint"
	Counting    Evidence = "counting"
)

// Memory is what attribution carries from one look to the next.
type Memory struct {
	Threads []*Thread                  `json:"threads,omitempty"`
	Fixes   map[model.ConnectorID]*Fix `json:"fixes,omitempty"`
	// Listed is when each host's threads were last seen.
	Listed map[model.HostID]time.Time `json:"listed,omitempty"`
	// ShortAt is when each user last had fewer threads than running connectors.
	ShortAt map[string]time.Time `json:"short_at,omitempty"`
}

// Fix says that a connector read Host, or nothing if that is empty, at some time from At on.
// It can be elsewhere now only on a thread that began after At.
type Fix struct {
	Host model.HostID `json:"host,omitempty"`
	At   time.Time    `json:"at"`
	How  Evidence     `json:"how,omitempty"`
	// Labelled is set when its very thread was known. Older threads on Host are then someone else's too.
	Labelled bool `json:"labelled,omitempty"`
}

// Reader is a connector, as attribution needs it.
type Reader struct {
	*model.ConnectorFacts
	// Streams is set once it is known to be past its snapshot, so that it should hold a thread while it runs.
	Streams bool
	// Started is when cdcwatch's move started its task, while that move looks for the thread.
	Started time.Time
}

// mayHold reports whether it can have a live thread. UNASSIGNED is no proof that it has none.
func (r Reader) mayHold() bool {
	return !r.Status.Known() || !r.Status.Value.Halted() && !r.Status.Value.Failed() && !r.outlived()
}

// outlived is a stopped connector whose task has yet to go.
func (r Reader) outlived() bool { return r.Status.Value.Connector == model.Stopped }

func (r Reader) mustHold() bool { return r.Streams && r.Status.Known() && r.Status.Value.Running() }

// Answer is where one connector is.
type Answer struct {
	// Host is set when it is known to read that host.
	Host *topology.Host
	How  Evidence
	// Since is a time by which its thread had begun.
	Since time.Time
	// Thread is set when the very thread is known.
	Thread *Thread
	// Candidates are the hosts that it may read, when Host is not known. With none, it has no thread.
	Candidates []*topology.Host
	// Last is the host that evidence last put it on, when Host is not known.
	Last *topology.Host
	// Unseen is set when a candidate's threads cannot be listed.
	Unseen bool
}

// Detached reports that no host has a thread for it.
func (a Answer) Detached() bool { return a.Host == nil && len(a.Candidates) == 0 }

// Hosts lists every host that it may be reading.
func (a Answer) Hosts() []*topology.Host {
	if a.Host != nil {
		return []*topology.Host{a.Host}
	}
	return a.Candidates
}

// Result is one look's attribution.
type Result struct {
	Answers map[model.ConnectorID]Answer
	// Groups holds one entry per MySQL user, in order.
	Groups []*Group
	// Walks are binlog reads that would narrow an answer.
	Walks map[model.ConnectorID][]model.Walk
}

// Resolve brings memory up to date with a look, and places every reader.
func Resolve(memory *Memory, view *topology.View, readers []Reader) Result {
	if memory.Fixes == nil {
		memory.Fixes = map[model.ConnectorID]*Fix{}
	}
	if memory.ShortAt == nil {
		memory.ShortAt = map[string]time.Time{}
	}
	byUser := map[string]*Group{}
	for _, r := range readers {
		if byUser[r.User] == nil {
			byUser[r.User] = newGroup(r.User, memory, view)
		}
		byUser[r.User].add(r)
	}
	maps.DeleteFunc(memory.ShortAt, func(user string, at time.Time) bool {
		return byUser[user] == nil || view.Now.Sub(at) > byUser[user].ghostLife
	})
	memory.track(view)
	for _, t := range memory.Threads {
		if g := byUser[t.User]; g != nil && t.visible {
			g.threads = append(g.threads, t)
		}
	}
	result := Result{Answers: map[model.ConnectorID]Answer{}, Walks: map[model.ConnectorID][]model.Walk{}}
	for _, user := range slices.Sorted(maps.Keys(byUser)) {
		g := byUser[user]
		g.label()
		g.place(result)
		result.Groups = append(result.Groups, g)
	}
	return result
}

// Forget drops what is known of a connector that no longer exists.
func (m *Memory) Forget(id model.ConnectorID) {
	delete(m.Fixes, id)
	for _, t := range m.Threads {
		if t.Owner == id {
			t.Owner = ""
		}
	}
}
