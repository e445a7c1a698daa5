package rules

import (
	"slices"
	"strings"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/attach"
	"cdcwatch/monitor/rules/gate"
	"cdcwatch/monitor/rules/move"
	"cdcwatch/monitor/rules/placement"
	"cdcwatch/monitor/rules/schema"
	"cdcwatch/monitor/rules/topology"
)

// ConnectorMemory is what the rules remember of one connector.
type ConnectorMemory struct {
	Subject string    `json:"subject"`
	Absent  time.Time `json:"absent,omitzero"`

	// Streamed is set once it has been seen with a dump thread.
	Streamed bool `json:"streamed,omitempty"`
	// Host is the last host that it was known to read.
	Host model.HostID `json:"host,omitempty"`
	// Threadless is since when it has run without a thread, and Lost since when no start explains that.
	Threadless time.Time `json:"threadless,omitzero"`
	Lost       time.Time `json:"lost,omitzero"`
	// Dormant is the last time that its task was not running, unless it has had a thread since.
	Dormant time.Time `json:"dormant,omitzero"`
	// Sessions holds its user's newest session on each host while it streamed. A newer one is a task starting.
	Sessions   map[model.HostID]uint64 `json:"sessions"`
	WorkerSeen string                  `json:"worker_seen,omitempty"`

	// Committed is its last offset from before any change of host, and Advanced when that last changed.
	Committed model.Offset `json:"committed,omitzero"`
	Advanced  time.Time    `json:"advanced,omitzero"`
	Arrival   *arrival     `json:"arrival,omitempty"`

	// Phantom is what it emitted that died with a master. Acknowledged is the part that people know of.
	Phantom      model.GTIDSet `json:"phantom,omitzero"`
	Acknowledged model.GTIDSet `json:"acknowledged,omitzero"`
	// PhantomEpisodes counts the masters under which Phantom has grown since the last ack, and PhantomTerm is the latest.
	PhantomEpisodes int `json:"phantom_episodes,omitempty"`
	PhantomTerm     int `json:"phantom_term,omitempty"`
	// Skipped says how it may have skipped rows, and Rewind is an offset from before that.
	Skipped string        `json:"skipped,omitempty"`
	Rewind  *model.Offset `json:"rewind,omitempty"`
	// Unfit is a host that it reconnected to by itself and that drops rows.
	Unfit model.HostID `json:"unfit,omitempty"`

	// Overrun says that, without GTID, it read a dead master further than its replicas did: up to OverrunAt.
	Overrun   string          `json:"overrun,omitempty"`
	OverrunAt model.Position  `json:"overrun_at,omitzero"`
	Anchorage Anchorage       `json:"anchorage,omitzero"`
	Sound     soundness       `json:"sound,omitzero"`
	Taint     *taint          `json:"taint,omitempty"`
	Unlogged  schema.Unlogged `json:"unlogged,omitempty"`

	Keep keeping `json:"keep,omitzero"`

	Move     *move.Move        `json:"move,omitempty"`
	Pace     move.Pace         `json:"pace,omitzero"`
	Order    *order            `json:"order,omitempty"`
	LastMove *model.MoveResult `json:"last_move,omitempty"`
	// Abandoned says why a move ended, at AbandonedAt, with our stop still in effect.
	Abandoned   string    `json:"abandoned,omitempty"`
	AbandonedAt time.Time `json:"abandoned_at,omitzero"`

	// The rest is not stored.
	verdicts     model.Verdicts
	forecast     *model.Finding
	forecastAt   time.Time
	changed      time.Time
	state        model.State
	needSince    time.Time
	wellSince    time.Time
	suspectSince time.Time
	lastNote     string
	comparisons  schema.Comparisons
	doubtedSince time.Time
	// historyEnd is where its history ended when that was last seen to grow.
	historyEnd  int64
	historyGrew time.Time
	// offsetMoved is when its present offset was first read.
	offsetSeen  model.Offset
	offsetMoved time.Time
	unsent      *unsent
	// lag is the last figure, and lagRead the time of the last offset that was weighed for one.
	lag     *model.Lag
	lagRead time.Time
}

// connector is one connector at one look.
type connector struct {
	*look
	*model.ConnectorFacts
	*ConnectorMemory

	answer    attach.Answer
	placement placement.Placement
	stream    model.Stream
	// suspect says why it is the next of its group to be moved, although it may be in place.
	suspect string
	// moved is set when a move has been under way at this look, even if it has just ended.
	moved bool
	// eager is set while its offset is wanted often.
	eager  bool
	shapes shapes
	// scans are the binlog reads that this look wants, and historyWanted is how new a reading of the history.
	scans         []model.ScanQuery
	historyWanted time.Time
}

func (c *connector) raise(f model.Finding)    { c.findings = append(c.findings, f) }
func (c *connector) announce(f model.Finding) { c.events = append(c.events, f) }

// note adds a line to the log.
func (c *connector) note(message, detail string) {
	c.Notes = append(c.Notes, Note{Message: message, Connector: c.Name, Detail: detail})
}

func (c *connector) request(kind model.RequestKind) {
	c.Requests = append(c.Requests, c.Request(kind))
}

// takeHistory shows the rules a connector under repair as it was before, and drops what was read of another topic.
func (c *connector) takeHistory() {
	if c.Move != nil && c.Move.Repair != nil {
		before := c.Move.Repair.Before
		c.HistoryTopic, c.SnapshotMode = strings.TrimSpace(before.Topic), before.Mode()
	}
	if history := c.History; history.Value.Topic != c.HistoryTopic || history.Known() && history.Value.Capture != c.CaptureKey {
		c.History, c.HistoryState = model.Fact[model.History]{}, model.Fact[model.TopicState]{}
	}
	if c.History.Known() && c.History.Value.Next != c.historyEnd {
		c.historyEnd, c.historyGrew = c.History.Value.Next, c.History.Arrived()
	}
	if c.Offset.Known() && !c.Offset.Value.Same(c.offsetSeen) {
		c.offsetSeen, c.offsetMoved = c.Offset.Value, c.Offset.Arrived()
	}
}

// sources are the hosts that it reads, may be reading, or last read.
func (c *connector) sources() []*topology.Host {
	if hosts := c.answer.Hosts(); len(hosts) > 0 {
		return hosts
	}
	if h := c.view.Hosts[c.Host]; h != nil {
		return []*topology.Host{h}
	}
	return nil
}

// gateCase describes a move from the offset that is committed now, or from the one that it must go back to.
func (c *connector) gateCase() gate.Case {
	status := c.Status.Value
	gc := gate.Case{
		View: c.view, Connector: c.ConnectorFacts, Placement: c.placement, Sources: c.sources(),
		Sound: !c.answer.Detached(), Streamed: c.Streamed, Offset: c.Offset, Outage: c.outage(), OffsetLost: c.Keep.Lost,
		StreamingSince: c.answer.Since, Errant: c.memory.Errant, Anchor: c.Anchorage.Anchor, Arrival: c.Anchorage.Arrival,
		Shapes: c.tables, Comparisons: c.comparisons, Unlogged: c.Unlogged,
		// A task commits its last offset as it ends.
		Final: (status.Halted() || status.Failed()) && c.Offset.KnownSince(c.changed),
	}
	// Reading an unfit host is no reason to go back to it.
	gc.Sources = slices.DeleteFunc(slices.Clone(gc.Sources), func(h *topology.Host) bool { return h.ID == c.Unfit })
	if c.Rewind != nil && !gc.Plain() {
		gc.Offset.Value = *c.Rewind
	}
	if c.Taint != nil && !c.Taint.Over {
		gc.Resend = &c.Taint.Resend
	}
	ordered, asked := false, c.Order
	if command := c.facts.Supposed; command != nil && command.Name == c.Name {
		asked = &order{Waive: command.Waive, Repair: command.Repair}
	}
	switch {
	case c.Move != nil:
		gc.Rebuild, gc.Exhausted, ordered = c.Move.Rebuild, c.Move.Exhausted, c.Move.Ordered
	case asked != nil && asked.Repair:
		gc.Rebuild, ordered = orderedRepair, true
	case status.Failed() && status.BadHistory && c.Policy.Mode == model.Repair && !gc.Plain():
		gc.Rebuild = "its task had failed for want of one"
	}
	if gc.MayRepair = (ordered || c.Policy.Mode == model.Repair) && !gc.Plain(); asked != nil {
		gc.Waive = asked.Waive
	}
	if asked != nil && asked.Restore || c.Move != nil && c.Move.Restore {
		if gc.OffsetLost, gc.Offset.Value = "", c.Keep.Offset; c.Rewind != nil {
			gc.Offset.Value = *c.Rewind
		}
		// Whatever the task reads now is given up.
		gc.Sound, gc.Restoring = false, true
	}
	return gc
}

func (c *connector) hasHistory() bool {
	return gate.Case{Streamed: c.Streamed, Offset: c.Offset}.HasHistory()
}

// inDoubt reports whether this look cannot tell that the connector is well.
func (c *connector) inDoubt() bool {
	switch {
	case !c.Status.Known() || c.moved:
		return true
	case c.Status.Value.Idle():
		return c.Abandoned != ""
	case c.Status.Value.Failed() || c.stream == model.StreamDetached || c.stream == model.StreamSnapshot:
		return false
	}
	return c.stream != model.StreamAttached || c.view.Primary == nil || c.placement.Lead.Problem != ""
}

// everyHost reports whether the test holds wherever the connector may be reading.
func (c *connector) everyHost(test func(*topology.Host) bool) bool {
	hosts := c.answer.Hosts()
	return len(hosts) > 0 && !c.answer.Unseen && !slices.ContainsFunc(hosts, func(h *topology.Host) bool { return !test(h) })
}

// poll asks for the facts that are too dear to read at every look.
func (c *connector) poll() {
	now, every := c.view.Now, 30*time.Second
	switch {
	// A move that waits for a newer offset gets it soon after the flush.
	case c.stream == model.StreamDetached || c.Order != nil || c.Policy.Mode.Heals() && !c.needSince.IsZero() && !c.view.Lasted(c.needSince, flushPatience):
		every = time.Second
	case c.eager || c.stream != model.StreamAttached && c.stream != model.StreamNone || !c.Offset.Value.Exists() || now.Sub(c.view.Changed) < 5*time.Minute:
		every = 5 * time.Second
	}
	if c.Status.Known() && !c.Connect.Before(3, 5) && (now.Sub(c.Offset.Arrived()) >= every || c.Offset.At.Before(c.changed)) {
		c.request(model.ReadOffset)
	}
	every = time.Minute
	if state := c.HistoryState; !state.Known() || state.Value.Damage() != "" {
		every = 5 * time.Second
	}
	if c.hasHistory() && (now.Sub(c.History.Arrived()) >= every || c.History.Known() && c.History.At.Before(c.historyWanted)) {
		c.request(model.ReadHistory)
	}
	if len(c.scans) > 0 {
		c.Requests = append(c.Requests, model.Request{Kind: model.ScanBinlogs, Connector: c.ID, Scans: c.scans})
	}
	c.watchWorker()
}

func (c *connector) report() model.ConnectorReport {
	report := model.ConnectorReport{
		ID: c.ID, Name: c.Name, Cluster: c.view.Policy.Name, AttachedRole: model.RoleUnknown,
		State: "UNKNOWN", Stream: c.stream, Dials: c.Dials, Landing: topology.Addresses(c.placement.Lead.Hosts),
		Policy: c.placement.Policy, Mode: c.Policy.Mode, Gates: c.verdicts, LastMove: c.LastMove, Lag: c.lag,
		Candidates: topology.Addresses(c.answer.Candidates),
	}
	if c.Status.Known() {
		report.State = c.Status.Value.Summary()
	}
	if host := c.answer.Host; host != nil {
		report.Attached, report.AttachedRole, report.Evidence = new(host.Address), host.Role, string(c.answer.How)
	}
	if c.Offset.Known() {
		report.Offset = c.Offset.Value.String()
	}
	if c.Move != nil {
		if report.Move = string(c.Move.Step); c.Move.Held != nil {
			report.Move = model.MoveHeld
		}
	} else if c.Order != nil {
		report.Move = "requested"
	}
	return report
}
