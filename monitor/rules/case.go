package rules

import (
	"slices"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/gate"
	"cdcwatch/monitor/rules/topology"
)

// gateCase describes a move from the offset that is committed now, or from the one that it must go back to.
func (c *connector) gateCase() gate.Case { return c.caseFor(c.Order) }

// caseFor takes what an operator has asked for, or nil.
func (c *connector) caseFor(asked *order) gate.Case {
	status := c.Status.Value
	gc := gate.Case{
		View: c.view, Connector: c.ConnectorFacts, Placement: c.placement, Sources: c.sources(),
		Sound: !c.answer.Detached(), Streamed: c.Streamed, ByGTID: c.ByGTID, Offset: c.Offset, Outage: c.outage(), OffsetLost: c.Keep.Lost,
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
	ordered := false
	switch {
	case asked != nil && asked.Repair:
		gc.Rebuild, ordered = operatorAsked, true
	case c.Move != nil:
		gc.Rebuild, gc.Exhausted, ordered = c.Move.Rebuild, c.Move.Exhausted, c.Move.Ordered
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
	return !c.ID.Foreign() && gate.Case{Streamed: c.Streamed, Offset: c.Offset}.HasHistory()
}
