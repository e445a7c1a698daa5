package rules

import (
	"fmt"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/gate"
	"cdcwatch/monitor/rules/topology"
)

// arrival is a change of host that cdcwatch has yet to check. Its own moves count too: a name
// can move just after the gates have passed, and an abandoned task can commit over the safe offset.
type arrival struct {
	From model.HostID `json:"from"`
	At   time.Time    `json:"at"`
	// Before is the last offset that was seen from the old host.
	Before model.Offset `json:"before,omitzero"`
	// Clean is set when the task is known to have started from a safe offset.
	Clean bool         `json:"clean,omitempty"`
	Waive []model.Gate `json:"waive,omitempty"`
}

// checkArrival asks, after the event, what a move would have asked before it.
func (c *connector) checkArrival() {
	h := c.view.Hosts[c.Host]
	if c.Arrival == nil || h == nil || !h.Reachable() || !c.Offset.KnownSince(c.Arrival.At) || !h.ReadAt.After(c.Offset.At) {
		return
	}
	gc := c.gateCase()
	gc.Sources = c.view.Where(func(from *topology.Host) bool { return from.ID == c.Arrival.From })
	// Just after a restart, the committed offset is still the one that it started from.
	gc.Offset, gc.Waive = c.Offset, c.Arrival.Waive
	verdict, unsafe := model.Verdict{}, false
	if !c.Arrival.Clean && len(c.sessionsOn(h)) > 0 { // a keepalive reconnect brings no session along, and skips nothing
		verdict, unsafe = gc.Skips([]*topology.Host{h})
	}
	if c.Arrival.Before.Exists() {
		gc.Offset.Value = c.Arrival.Before
	}
	if lossy, found := gc.Arrived(h); found {
		verdict, unsafe = lossy, true
		if lossy.Gate != model.GateGTID && lossy.Gate != model.GatePurged {
			c.Unfit = h.ID
		}
	}
	if unsafe {
		c.noteSkipped(fmt.Sprintf("it has gone to %s, and %s", h, verdict.Evidence), gc.Offset.Value)
	}
	c.suspectCutRows(h)
	c.Arrival, c.Store = nil, true
}

// noteSkipped keeps the first offset: it is the one from before any loss.
func (c *connector) noteSkipped(how string, before model.Offset) {
	if c.Skipped != "" {
		return
	}
	if c.Skipped, c.Store = how, true; before.Exists() {
		c.Skipped += fmt.Sprintf("; rows after %s may be missing", before.Rewound(model.GTIDSet{}))
	}
	if (!before.GTIDs.Empty() || before.Host != "") && !before.InSnapshot {
		c.Rewind = &before
	}
}

// checkOffset follows the committed offset, and finds in it what died with a master.
func (c *connector) checkOffset() {
	offset := c.Offset.Value
	if !c.Offset.Known() || !offset.Exists() {
		return
	}
	// The offset goes on past rows that the connector's own filter drops, so the one from before is kept.
	if verdict, drops := c.gateCase().SourceFilter().Waive(c.Pace.Waived).Loss(); drops && c.Heartbeats && c.Committed.Exists() {
		c.noteSkipped(verdict.Evidence, c.Committed)
	}
	if c.Arrival == nil && c.stream != model.StreamUnknown && !offset.Same(c.Committed) {
		c.Advanced = c.view.Now
		if !c.Committed.Exists() && !offset.Time.IsZero() && !c.Heartbeats {
			c.Advanced = offset.Time
		}
		c.Committed = offset
	}
	c.notePhantoms(c.Offset)
}

func (c *connector) notePhantoms(offset model.Fact[model.Offset]) {
	if master := c.view.Primary; master == nil || !master.Reachable() || master.ReadAt.Before(offset.At) {
		return
	}
	if phantom := gate.Phantoms(c.view, c.ConnectorFacts, offset.Value); !c.Phantom.Contains(phantom) {
		c.Phantom = c.Phantom.Union(phantom)
		c.countPhantomEpisode()
	}
	c.noteOverrun(offset.Value)
}

func (c *connector) countPhantomEpisode() {
	if c.Store = true; c.PhantomEpisodes == 0 || c.PhantomTerm != c.view.Term {
		c.PhantomEpisodes, c.PhantomTerm = c.PhantomEpisodes+1, c.view.Term
	}
}

// pastLoss lists the findings that stay until someone acknowledges them.
func (m *ConnectorMemory) pastLoss() (findings []model.Finding) {
	ack := model.CommandFor(model.CommandAck, m.Subject)
	summary := m.Overrun
	if phantom := m.Phantom.Minus(m.Acknowledged); !phantom.Empty() {
		summary = fmt.Sprintf("it read %s from an old master, and the new one never got that: Kafka holds rows that the database does not", phantom)
	}
	if m.Taint != nil && m.Taint.Over && !m.Taint.Rows.IsZero() {
		findings = append(findings, m.Taint.finding(m.Subject))
	}
	if summary != "" {
		finding := model.PhantomEvents.About(m.Subject, "%s", summary).
			Then("Read those transactions in the old master's binlog and correct the consumers. Then run: " + ack)
		finding.Episode = m.PhantomEpisodes
		findings = append(findings, finding)
	}
	if m.Keep.Fate != "" {
		findings = append(findings, m.Keep.finding(m.Subject))
	}
	if m.Skipped != "" {
		finding := model.UnsafeReconnect.About(m.Subject, "%s", m.Skipped).Then("Snapshot its tables again. Then run: " + ack)
		if m.Rewind != nil {
			finding = finding.Then("`" + ack + "` accepts that risk. To send those rows again, run: " + model.CommandFor(model.CommandMove, m.Subject))
		}
		findings = append(findings, finding)
	}
	return findings
}

// danger says why the connector is losing rows now, or will when Debezium reconnects.
func (c *connector) danger(gc gate.Case) (model.Verdict, bool) {
	if !c.Status.Known() || !c.Status.Value.Running() || c.ID.Foreign() {
		return model.Verdict{}, false
	}
	if verdict, drops := gc.SourceFilter().Waive(c.Pace.Waived).Loss(); drops && c.Streamed {
		return verdict, true
	}
	if verdict, wrong := c.wrongValues(); wrong {
		return verdict, true
	}
	if h := c.answer.Host; h != nil && h.ID == c.Unfit {
		return gc.Arrived(h)
	}
	if c.stream == model.StreamDetached && c.Streamed && !c.workerPending() {
		return gc.Reconnect()
	}
	// Its host is not known, but an offset inside a transaction that died shows that it was the dead one.
	if c.stream == model.StreamUnknown && !c.answer.Unseen && !gate.Phantoms(c.view, c.ConnectorFacts, c.Offset.Value).Empty() {
		gc.Sources = nil
		return gc.Skips(c.placement.Lead.Hosts)
	}
	return model.Verdict{}, false
}
