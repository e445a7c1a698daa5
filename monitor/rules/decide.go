// Package rules decides. From facts, memory, policy and the time it works out
// what to tell people and what to ask of Connect. It does no I/O and reads no
// clock, so the same inputs always give the same decision.
package rules

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/attach"
	"cdcwatch/monitor/rules/ledger"
	"cdcwatch/monitor/rules/schema"
	"cdcwatch/monitor/rules/topology"
)

// goneAfter outlasts the moment in which Connect lists a connector without its status.
const goneAfter = 10 * time.Second

// Memory is all that the rules carry from one look at a cluster to the next. It is stored as JSON.
type Memory struct {
	Topology   topology.Memory                        `json:"topology"`
	Attach     attach.Memory                          `json:"attach"`
	Schema     schema.Memory                          `json:"schema,omitempty"`
	Connectors map[model.ConnectorID]*ConnectorMemory `json:"connectors"`
	Errant     model.GTIDSet                          `json:"errant,omitzero"`
	Ledger     ledger.Ledger                          `json:"ledger"`
	// Dropped is set once people have been told that the cluster has left the config.
	Dropped bool `json:"dropped,omitempty"`

	windows map[model.HostID]window
	// gist is that of the last look, and stirred when it changed, if that was lately.
	gist    gist
	stirred time.Time
}

// Decision is the outcome of one look.
type Decision struct {
	Cluster    model.ClusterReport
	Connectors []model.ConnectorReport
	Findings   []model.Finding
	Notices    []model.Notice
	Actions    []model.Record
	// Stopped holds the connectors that a move has stopped, or is stopping.
	Stopped map[model.ConnectorID]bool
	// Turns counts the connectors of each Connect cluster that are on the move.
	Turns map[string]int
	// Subjects holds every connector that takes commands, by name. A deleted one may still need an ack.
	Subjects map[string]model.ConnectorID
	// Requests that write may be sent only once memory is stored.
	Requests []model.Request
	// Searches are the binlog reads whose answers come back in Facts.Writes.
	Searches []model.ScanQuery
	Kept     []model.Kept
	// DeadWorkers get one finding each from their Connect cluster, however many MySQL clusters they serve.
	DeadWorkers []model.Worker
	// Notes are for the log only.
	Notes []Note
	// Store is set when memory has changed in a way that must not be lost.
	Store bool
	// Unstored is set while memory cannot be saved.
	Unstored bool
	// Hurry asks for the next look soon. Moving is set while a move can still finish by itself.
	Hurry, Moving bool
	// TablesWanted is how new a check of the tables a move needs.
	TablesWanted time.Time
	// Rest is how long pulses may take the place of looks.
	Rest time.Duration

	// look is kept only of a single look, for forecasts and the checkup. It is most of a decision's size.
	look *look
}

// Note is a line for the log.
type Note struct {
	Message   string
	Connector string
	Detail    string
}

// look is one decision in the making.
type look struct {
	Decision
	memory     *Memory
	facts      model.Facts
	view       *topology.View
	tables     *schema.View
	connectors []*connector
	byID       map[model.ConnectorID]*connector
	// unlisted counts the replicas that are connected and not known.
	unlisted int
	// asked holds the workers whose turn at this look has been taken.
	asked    map[model.Worker]bool
	byUser   map[string][]*connector
	sessions map[account][]model.Session
	turns    map[string]*turns
	findings []model.Finding
	events   []model.Finding
}

// account is a MySQL user on one host.
type account struct {
	host model.HostID
	user string
}

// Decide interprets one look at a cluster. It updates memory in place.
func Decide(memory *Memory, facts model.Facts, policy model.ClusterPolicy, now time.Time) Decision {
	view := topology.Observe(&memory.Topology, facts, policy, now)
	l := &look{memory: memory, facts: facts, view: view, asked: map[model.Worker]bool{}, findings: view.Findings, events: view.Events}
	l.Stopped, l.Turns, memory.Dropped = map[model.ConnectorID]bool{}, map[string]int{}, false
	l.Unstored, l.Hurry = facts.StoreFault != nil, view.Expectant()
	l.tables = schema.Observe(&memory.Schema, view, facts.Catalogs)
	l.noteErrant()
	l.gather()
	l.countTurns()
	l.findDeadWorkers()
	l.unlisted = l.unlistedReplicas()
	groups := l.attribute()
	for _, c := range l.connectors {
		c.observe()
	}
	for _, g := range groups {
		l.weighGroup(g)
	}
	l.Connectors = make([]model.ConnectorReport, 0, len(l.connectors))
	for _, c := range l.connectors {
		c.act()
		c.warn()
		rehearsal := c.rehearse()
		if !c.ID.Foreign() {
			c.poll()
			c.measureLag()
		}
		l.Connectors = append(l.Connectors, c.report(rehearsal))
	}
	l.forgetAbsent()
	l.warnCluster()
	l.Cluster = view.Report()
	l.tell()
	if l.Rest = l.rest(); policy.OneLook {
		l.look = l
	}
	return l.Decision
}

func (l *look) gather() {
	firstLook := l.memory.Connectors == nil
	if firstLook {
		l.memory.Connectors = map[model.ConnectorID]*ConnectorMemory{}
	}
	l.byID = make(map[model.ConnectorID]*connector, len(l.facts.Connectors))
	l.byUser, l.sessions = map[string][]*connector{}, map[account][]model.Session{}
	for _, h := range l.view.Where((*topology.Host).Reachable) {
		for _, session := range h.Server.Sessions {
			key := account{h.ID, session.User}
			l.sessions[key] = append(l.sessions[key], session)
		}
	}
	for _, sessions := range l.sessions {
		slices.SortFunc(sessions, func(a, b model.Session) int { return cmp.Compare(b.ID, a.ID) })
	}
	for i := range l.facts.Connectors {
		facts := &l.facts.Connectors[i]
		memory := l.memory.Connectors[facts.ID]
		if memory == nil {
			if memory = (&ConnectorMemory{}); !firstLook && !l.view.Policy.OneLook {
				memory.Dormant = l.view.Now // it has just been created
			}
			l.memory.Connectors[facts.ID] = memory
		}
		if memory.Keep.Gone {
			memory.Dormant = l.view.Now
		}
		memory.Subject, memory.Absent = facts.Name, time.Time{}
		c := &connector{look: l, ConnectorFacts: facts, ConnectorMemory: memory}
		c.takeHistory()
		l.connectors, l.byID[facts.ID] = append(l.connectors, c), c
		l.byUser[c.User] = append(l.byUser[c.User], c)
	}
	for _, command := range l.facts.Commands {
		l.obey(command)
	}
}

func (l *look) attribute() []*attach.Group {
	readers := make([]attach.Reader, len(l.connectors))
	for i, c := range l.connectors {
		offset := c.Offset.Value
		readers[i] = attach.Reader{ConnectorFacts: c.ConnectorFacts, Streams: c.SnapshotMode != "initial_only" && (c.Streamed || offset.Exists() && !offset.InSnapshot)}
		if c.Move != nil {
			readers[i].Started = c.Move.Started
		}
	}
	result := attach.Resolve(&l.memory.Attach, l.view, readers)
	for _, c := range l.connectors {
		c.answer = result.Answers[c.ID]
		if walks := result.Walks[c.ID]; len(walks) > 0 {
			l.Requests = append(l.Requests, model.Request{Kind: model.WalkBinlogs, Connector: c.ID, Walks: walks})
		}
	}
	return result.Groups
}

// forgetAbsent drops deleted connectors, but not what people have yet to acknowledge.
func (l *look) forgetAbsent() {
	for _, id := range slices.Sorted(maps.Keys(l.memory.Connectors)) {
		memory := l.memory.Connectors[id]
		if l.byID[id] != nil {
			continue
		}
		l.findings = append(l.findings, about(id, memory.pastLoss()...)...)
		connect, _ := id.Split()
		l.view.Track(&memory.Absent, !l.facts.Unlisted[connect])
		if memory.Keep.Unlisted = memory.Keep.Unlisted && memory.Absent.IsZero(); !l.view.Lasted(memory.Absent, goneAfter) {
			continue
		}
		if memory.Move != nil {
			l.events = append(l.events, about(id, model.RestartFailed.About(memory.Subject, "it was deleted, or no longer dials this cluster, and may still be stopped"))...)
			memory.Move, memory.Turn = nil, false
		}
		l.memory.Attach.Forget(id)
		if memory.Keep.Gone = true; len(memory.pastLoss()) > 0 {
			continue
		}
		// Its offset and config outlast it: Connect may have lost it, unasked.
		if *memory = (ConnectorMemory{Subject: memory.Subject, Absent: memory.Absent, Keep: memory.Keep}); !memory.Keep.Offset.Exists() || l.view.Lasted(memory.Absent, keepGone) {
			delete(l.memory.Connectors, id)
		}
	}
}

func (l *look) tell() {
	l.Subjects = make(map[string]model.ConnectorID, len(l.memory.Connectors))
	l.Kept = make([]model.Kept, 0, len(l.memory.Connectors))
	for id, memory := range l.memory.Connectors {
		if l.byID[id] != nil || !memory.Keep.Gone || len(memory.pastLoss()) > 0 {
			l.Subjects[memory.Subject] = id
		}
		if memory.Keep.ID != "" {
			l.Kept = append(l.Kept, memory.Keep.Kept)
		}
	}
	for _, list := range [][]model.Finding{l.findings, l.events} {
		for i := range list {
			list[i].Cluster = l.view.Policy.Name
		}
	}
	l.Notices = l.memory.Ledger.Update(ledger.Look{
		Now: l.view.Now, Findings: l.findings, Events: l.events, Unproved: l.unproved, Impatient: l.view.Policy.OneLook,
	})
	l.Findings = l.memory.Ledger.Findings()
	l.Store = l.Store || len(l.Notices)+len(l.Actions) > 0
}

// unproved keeps a finding open while the evidence that could resolve it is missing.
func (l *look) unproved(f model.Finding) bool {
	id, isConnector := l.Subjects[f.Subject]
	c := l.byID[id]
	if id.Foreign() && c == nil {
		return false // it has left the config
	} else if c != nil && c.undecided && (f.Code == model.RestartBlocked || f.Code == model.LeftStopped) {
		return true
	}
	switch f.Code {
	case model.PhantomEvents, model.UnsafeReconnect, model.WrongValues, model.OffsetLost, model.StateUnwritable:
		return false
	case model.SplitBrain, model.NameMismatch, model.MHANotWatching:
		return l.view.Primary == nil
	case model.MasterDown, model.MissingGrant, model.HostUnreachable:
		return l.view.Blind
	case model.GroupDrift, model.GroupDetached:
		return l.view.Primary == nil || len(l.facts.Unlisted) > 0 || slices.ContainsFunc(l.connectors, func(c *connector) bool { return c.moved || c.stream == model.StreamStarting })
	case model.HistoryDamaged:
		return isConnector && (c == nil || !c.HistoryState.Known())
	case model.SchemaMismatch:
		return isConnector && (c == nil || l.view.Blind || len(c.shapes.doubted) > 0 && (!c.History.Known() || !l.view.Lasted(c.doubtedSince, waitPatience)))
	case model.Stalled:
		return isConnector && (c == nil || c.inDoubt() || c.stream == model.StreamAttached && !c.progress().After(f.Since))
	case model.Drift, model.Detached, model.TaskFailed, model.SourceStale:
		return isConnector && (c == nil || c.inDoubt())
	}
	if f.Code == model.HealUnavailable && !isConnector {
		return l.tablesUnread()
	} else if id.Foreign() {
		return l.view.Blind
	}
	return isConnector && (c == nil || !c.Status.Known() || l.view.Blind || c.Offset.At.IsZero() || f.Code == model.HealUnavailable && c.Streamed && c.HistoryState.At.IsZero())
}
