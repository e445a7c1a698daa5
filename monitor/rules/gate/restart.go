package gate

import (
	"fmt"
	"slices"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/topology"
)

// stepsByHand says what to do where a task restart is not safe.
func (c Case) stepsByHand() string {
	if !c.Plain() {
		return "First run: " + model.CommandFor(model.CommandMove, c.Connector.Name)
	}
	steps := "Stop the connector where its state is managed, PATCH its offset without event and row"
	if c.Connector.Connect.Before(3, 6) {
		steps = "Delete the connector, write its offset to the offsets topic without event and row"
	}
	if c.NeedsHistory() {
		steps += " and with gtids " + c.survivors().GTIDs.String()
	}
	return steps + ", and start it again."
}

// plainRestart asks whether a task restart is as safe as a move. It cannot take the skip
// counts out of the offset, and they apply to whichever transaction h sends first.
func (c Case) plainRestart(h *topology.Host) model.Verdict {
	steps := c.stepsByHand()
	offset := c.Offset.Value
	switch {
	case !c.Offset.Known():
		return unknown("without the offset, a task restart cannot be proved safe", steps)
	case c.NeedsHistory() || !Phantoms(c.View, c.Connector, offset).Empty():
		return loss("the offset lies in or after a transaction that died with the master", steps)
	case c.Positional(h) && !c.onlySource(h):
		return loss("GTID is off, so the offset means nothing on "+h.Address, "First run: "+model.CommandFor(model.CommandMove, c.Connector.Name))
	case c.onlySource(h) || c.Final && !offset.Skips():
		return pass()
	case len(c.Sources) == 0 || !offset.Exists():
		return wait("the offset that a task restart would use is not known yet", steps)
	case !c.Final && slices.ContainsFunc(c.Sources, func(source *topology.Host) bool {
		return source.Role != model.RoleMaster && source.Role != model.RoleReplica
	}):
		return loss(fmt.Sprintf("a task restart commits a newer offset first, and that may lie in a transaction of %s that %s never got", topology.List(c.Sources), h), steps)
	case !c.Final && c.Connector.SnapshotMode == "when_needed" && h != c.View.Primary:
		return refuse("with snapshot.mode=when_needed, a task restart takes a snapshot if the replica is a moment behind", steps)
	}
	pending := h.Server.Executed.After(offset.GTIDs)
	for _, source := range c.Sources {
		if source.Server.Binlog.Layout != h.Server.Binlog.Layout {
			return loss(fmt.Sprintf("%s and %s cut transactions into events differently (%s against %s), so the offset's skip counts would drop rows",
				source, h, source.Server.Binlog.Layout, h.Server.Binlog.Layout), steps)
		}
		if !source.Server.Binlog.InOrder || !h.Server.Binlog.InOrder {
			return loss("parallel replication without replica_preserve_commit_order may log another transaction first", steps)
		}
		if !c.Final {
			pending = pending.Union(source.Server.Executed.After(offset.GTIDs))
		}
	}
	if origins := pending.Origins(); len(origins) > 1 {
		verdict := wait(fmt.Sprintf("after the committed offset come transactions of %d hosts, so it is not known which %s sends first", len(origins), h),
			"Wait for the connector to commit an offset from the new master. Otherwise: "+steps)
		verdict.LosesRows = true
		return verdict
	}
	return pass()
}

// Reconnect says why Debezium, left to reconnect by itself, may lose rows.
//
// Its keepalive redials from the position in memory, and its task retry starts
// from the stored offset, with the skip counts. Neither checks the host.
func (c Case) Reconnect() (model.Verdict, bool) {
	if slices.ContainsFunc(c.Sources, c.Positional) {
		verdict := loss("its stream is lost, and without GTID Debezium reads on at the same position wherever it reconnects", "")
		verdict.Gate = model.GatePosition
		if verdict, lossy := (model.Verdicts{verdict}).Waive(c.Connector.Policy.Waive).Loss(); lossy {
			return verdict, true
		}
	}
	// Its own reconnect rebuilds no history.
	c.MayRepair, c.Rebuild = false, ""
	for _, verdict := range c.Plan().Verdicts {
		if verdict.LosesRows && verdict.Outcome.Blocks() && verdict.Gate != model.GatePlainRestart {
			return verdict, true
		}
	}
	hosts := c.Placement.Lead.Hosts
	if !slices.ContainsFunc(hosts, func(h *topology.Host) bool { return !h.Down }) {
		hosts = c.View.All // the name has yet to move, and the retry may come just after it does
	}
	// A stop must not strand a connector whose keepalive would still have got through.
	return c.Skips(slices.DeleteFunc(slices.Clone(hosts), func(h *topology.Host) bool {
		worst, _ := c.Forecast(h, c.View.Primary).Blocker()
		return worst.Outcome == model.Refuse
	}))
}

// Skips says whether a start from the committed offset on one of the hosts applies its skip counts to the wrong rows.
func (c Case) Skips(hosts []*topology.Host) (model.Verdict, bool) {
	offset := c.Offset.Value
	if !c.Offset.Known() || offset.Rows == 0 || offset.GTIDs.Empty() || slices.Contains(c.Connector.Policy.Waive, model.GatePlainRestart) {
		return model.Verdict{}, false
	}
	origin, known := originOf(c.View, c.Connector, offset)
	for _, h := range hosts {
		if !h.Reachable() || c.onlySource(h) || !c.fresh(h) {
			continue
		}
		why := ""
		switch pending := h.Received().After(offset.GTIDs); {
		case known && pending.Of(origin).Empty() && origin != h.ID && (c.View.Hosts[origin] == nil || !c.View.Hosts[origin].Writable() || c.View.Hosts[origin].Deposed):
			why = fmt.Sprintf("%s never got the transaction that the offset lies in", h)
		case !pending.Minus(c.Errant).Equal(pending):
			why = fmt.Sprintf("%s has transactions that were written on a replica, which it may send first", h)
		case slices.ContainsFunc(c.Sources, func(source *topology.Host) bool {
			return !source.ReadAt.IsZero() && source.Server.Binlog.Layout != h.Server.Binlog.Layout
		}):
			why = fmt.Sprintf("%s cuts transactions into events differently", h)
		default:
			continue
		}
		verdict := loss(fmt.Sprintf("%s, so a start there from the stored offset skips %d rows of another", why, offset.Rows), "")
		verdict.Gate = model.GatePlainRestart
		return verdict, true
	}
	return model.Verdict{}, false
}

// Arrived says why a connector that reconnected to h by itself, from one of Sources, is losing rows there.
func (c Case) Arrived(h *topology.Host) (model.Verdict, bool) {
	c.routes, c.forecast = map[*topology.Host]*route{}, true
	return c.ask(nil, []hostGate{
		{model.GateGTID, Case.gtid}, {model.GateBinlogFormat, Case.binlogFormat}, {model.GateLogsReplicated, Case.logsReplicated},
		{model.GateFilters, Case.filters}, {model.GatePurged, Case.purged},
	}, h).Loss()
}
