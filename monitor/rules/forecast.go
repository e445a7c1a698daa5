package rules

import (
	"slices"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/gate"
	"cdcwatch/monitor/rules/topology"
)

// The questions about what has not happened yet are paced, and in a large cluster by its size, which bounds their cost.
const (
	forecastEvery = 2 * time.Second
	forecastEach  = 15 * time.Millisecond
	// forecastCalm is the pace while the cluster rests, and all gates pass. A move asks them anew in any case.
	forecastCalm = 4 * LongRest
)

// Hosts lists the cluster's hosts as they were at this look.
func (d Decision) Hosts() []*topology.Host { return d.look.view.All }

// HostAt returns the host that answers at an IP and port, or nil.
func (d Decision) HostAt(address string) *topology.Host {
	return d.look.view.Hosts[d.look.view.Addresses[address]]
}

// Successors lists the hosts that could become master.
func (d Decision) Successors() []*topology.Host { return d.look.successors() }

func (l *look) successors() []*topology.Host {
	return l.view.Where(func(h *topology.Host) bool { return h != l.view.Primary })
}

// Forecast says whether each connector would survive successor becoming master, or with nil a restart now.
func (d Decision) Forecast(successor *topology.Host) (forecasts []model.Forecast) {
	for _, c := range d.look.connectors {
		if successor == nil && c.ID.Foreign() {
			continue // no worker runs it
		}
		forecast := model.Forecast{Connector: c.Name}
		if successor == nil {
			forecast.Host, forecast.Gates = topology.List(c.placement.Lead.Hosts), c.gateCase().Restart()
		} else {
			forecast.Host, forecast.Gates = successor.Address, c.forecastFor(successor)
		}
		forecasts = append(forecasts, forecast)
	}
	return forecasts
}

// forecastFor supposes that both of the cluster's names follow the new master, as they do until a replica is back.
func (c *connector) forecastFor(successor *topology.Host) model.Verdicts {
	landing := successor
	if c.Via == "" && len(c.placement.Lead.Hosts) == 1 {
		landing = c.placement.Lead.Hosts[0]
	}
	return c.gateCase().Forecast(landing, successor)
}

// warn raises what will go wrong later unless someone acts now.
func (c *connector) warn() {
	every := max(forecastEvery, time.Duration(len(c.connectors))*forecastEach)
	news := c.Offset.Arrived().After(c.forecastAt) || c.HistoryState.Arrived().After(c.forecastAt) || c.view.Changed.After(c.forecastAt) || c.view.Policy.OneLook
	if _, blocked := c.verdicts.Blocker(); !blocked && c.forecast == nil && c.memory.stirred.IsZero() {
		every = max(every, forecastCalm)
		news = news && model.Later(c.offsetMoved, c.view.Changed).After(c.forecastAt)
	}
	if c.Move == nil && (c.view.Lasted(c.forecastAt, every) || c.forecastAt.IsZero() || news) {
		c.forecastAt = c.view.Now
		c.askGates(c.gateCase())
		if c.view.Primary != nil && (c.Offset.Known() || c.ID.Foreign() && c.Policy.Mode.Heals()) {
			c.forecast = c.firstDoom()
		}
	}
	if c.view.Changed.After(c.forecastAt) {
		c.forecast = nil // it was about another master
	}
	if c.forecast != nil {
		c.eager = true // a newer offset may clear it
		c.raise(*c.forecast)
	}
	c.warnExpiry()
	c.warnHistory()
	c.warnMismatch()
	switch {
	case !c.Policy.Mode.Heals() || c.outage() != "":
	case c.Connect.Before(3, 5):
		c.raise(model.HealUnavailable.About(c.Name, "Connect %s can neither stop a connector nor show its offset", c.Connect).Then("Upgrade Connect to 3.6 or later."))
	case c.Offset.Fault != nil && c.Offset.Fault.Kind == model.Rejected:
		c.raise(model.HealUnavailable.About(c.Name, "Connect does not show its offset: %s", c.Offset.Fault).Then(gate.OffsetAccess(c.ConnectorFacts)).After(forecastEvery))
	case c.HistoryState.Fault != nil && !slices.Contains(c.Policy.Waive, model.GateHistory):
		c.raise(model.HealUnavailable.About(c.Name, "its schema history cannot be read, so no move can be proved safe: %s", c.HistoryState.Fault).
			Then(gate.HistoryAccess(c.ConnectorFacts)))
	}
}

func (c *connector) firstDoom() *model.Finding {
	if !c.Status.Value.Running() || c.SnapshotMode == "initial_only" {
		return nil
	}
	doom := func(verdicts model.Verdicts, event string) *model.Finding {
		// These two have findings of their own.
		if blocker, _ := verdicts.Waive([]model.Gate{model.GateHistory, model.GateShape}).Blocker(); blocker.Outcome == model.Refuse {
			return new(model.FailoverUnsafe.About(c.Name, "it would not survive %s: %s", event, blocker).Then(blocker.NextStep).After(waitPatience))
		}
		return nil
	}
	if h := c.answer.Host; h != nil {
		if c.strandedOffset() {
			return new(model.FailoverUnsafe.About(c.Name, "it would not survive a restart: its offset holds transactions that died with a master").
				Then(c.advice(model.FailoverUnsafe)).After(forecastEvery))
		}
		if finding := doom(c.gateCase().Forecast(h, c.view.Primary), "a restart"); finding != nil {
			return finding
		}
	}
	for _, successor := range c.successors() {
		if finding := doom(c.forecastFor(successor), "a failover to "+successor.Address); finding != nil && successor.Role == model.RoleReplica {
			return finding
		}
	}
	return nil
}

func (c *connector) warnHistory() {
	switch state := c.HistoryState.Value; {
	case !c.HistoryState.Known() || !c.hasHistory():
	case state.Damage() != "":
		c.raise(model.HistoryDamaged.About(c.Name, "its schema history topic %s %s, so its next start is likely to fail", c.HistoryTopic, state.Damage()).
			Then("Do not restart the task or its worker. " + c.gateCase().RepairStep()))
	case state.Expiring != "":
		c.raise(model.HistoryDamaged.About(c.Name, "its schema history topic %s has %s, so Kafka will delete records that a start needs", c.HistoryTopic, state.Expiring).
			Then("Set retention.ms=-1 and retention.bytes=-1 on that topic."))
	}
}

// warnExpiry warns when three quarters of the shortest binlog retention have passed over a standing offset.
func (c *connector) warnExpiry() {
	if !c.Committed.Exists() {
		return
	}
	age := c.view.Now.Sub(c.Advanced)
	for _, h := range c.view.All {
		if expiry := h.Server.Binlog.Expiry; h.Reachable() && expiry > 0 && age > expiry*3/4 &&
			(c.Committed.GTIDs.Empty() || !h.Server.Executed.After(c.Committed.GTIDs).Empty()) {
			c.raise(model.OffsetExpiring.About(c.Name, "its offset has stood still since %s, and %s keeps binlogs for %s", c.Advanced.UTC().Format(time.RFC3339), h, expiry))
			return
		}
	}
}
