package rules

import (
	"slices"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/attach"
	"cdcwatch/monitor/rules/placement"
	"cdcwatch/monitor/rules/topology"
)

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
	// undecided is set when an order, a hook, the queue or a shutdown has kept this look from saying what blocks its move.
	undecided bool
	// eager is set while its offset is wanted often.
	eager  bool
	shapes shapes
	// scans are the binlog reads that this look wants, and historyWanted is how new a reading of the history.
	scans         []model.ScanQuery
	historyWanted time.Time
}

// about marks findings as being about one connector.
func about(id model.ConnectorID, findings ...model.Finding) []model.Finding {
	for i := range findings {
		findings[i].Connector = id
	}
	return findings
}

func (c *connector) raise(f ...model.Finding) { c.findings = append(c.findings, about(c.ID, f...)...) }
func (c *connector) announce(f model.Finding) { c.events = append(c.events, about(c.ID, f)...) }

// note adds a line to the log.
func (c *connector) note(message, detail string) {
	c.Notes = append(c.Notes, Note{Message: message, Connector: c.Name, Detail: detail})
}

// record adds an action to the history.
func (c *connector) record(action model.Record) {
	action.Time, action.Status, action.Subject, action.Cluster = c.view.Now, model.Action, c.Name, c.view.Policy.Name
	c.Actions = append(c.Actions, action)
}

func (c *connector) request(kind model.RequestKind) {
	c.Requests = append(c.Requests, c.Request(kind))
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

func (c *connector) report(rehearsal *model.Rehearsal) model.ConnectorReport {
	report := model.ConnectorReport{
		ID: c.ID, Name: c.Name, Cluster: c.view.Policy.Name, AttachedRole: model.RoleUnknown,
		State: "UNKNOWN", Stream: c.stream, Dials: c.Dials, Landing: topology.Addresses(c.placement.Lead.Hosts),
		Policy: c.placement.Policy, Mode: c.Policy.Mode, Gates: c.verdicts, LastMove: c.LastMove, Lag: c.lag, DryRun: rehearsal,
		Candidates: topology.Addresses(c.answer.Candidates), Restraint: c.restraint(nil),
	}
	if c.ID.Foreign() {
		report.State = model.External
	} else if c.Status.Known() {
		report.State = c.Status.Value.Summary()
	}
	if host := c.answer.Host; host != nil {
		report.Attached, report.AttachedRole, report.Evidence = new(host.Address), host.Role, string(c.answer.How)
	}
	if c.Offset.Known() {
		report.Offset = c.Offset.Value.String()
	}
	if c.queued {
		report.Move = model.MoveQueued
	} else if c.Move != nil {
		if report.Move = string(c.Move.Step); c.Move.Held != nil {
			report.Move = model.MoveHeld
		}
	} else if c.Order != nil {
		report.Move = "requested"
	}
	return report
}
