package rules

import (
	"slices"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/gate"
	"cdcwatch/monitor/rules/topology"
)

// warnCluster raises what limits cdcwatch itself on this cluster.
func (l *look) warnCluster() {
	name := l.view.Policy.Name
	if fault := l.facts.StoreFault; fault != nil && fault.Kind != model.Unshared {
		l.findings = append(l.findings, model.StateUnwritable.About(name, "cdcwatch cannot save its state: %s", fault))
	}
	if l.unlisted > 0 {
		// A replica that has gone leaves a ghost for two of its heartbeats.
		finding := model.UnlistedReplica.About(name, "of the replicas that are connected, cdcwatch does not know %d", l.unlisted).After(2 * time.Minute)
		if slices.ContainsFunc(l.connectors, func(c *connector) bool {
			return c.Host == "" && (c.stream == model.StreamUnknown || c.stream == model.StreamDetached)
		}) {
			finding = finding.As(model.Warning).After(restartGap)
			finding.Summary += ", and a connector that it has not found may be reading there"
		}
		l.findings = append(l.findings, finding)
	}
	heals := slices.ContainsFunc(l.connectors, func(c *connector) bool { return c.Policy.Mode.Heals() })
	if hosts := l.view.Ungranted(); len(hosts) > 0 && heals {
		l.findings = append(l.findings, model.HealUnavailable.About(name, "without PROCESS on %s, no connector can be moved", topology.List(hosts)).Then("Run on the master: "+hosts[0].Grant()))
	}
	for _, c := range l.connectors {
		if h, lack := c.shapeGrantMissing(); h != nil && c.Policy.Mode.Heals() {
			l.findings = append(l.findings, model.HealUnavailable.About(name, "on %s cdcwatch may not %s", h, lack).Then(gate.ShapeGrant(h)))
			return
		} else if h != nil && !heals {
			l.findings = append(l.findings, model.MissingGrant.About(name, "on %s cdcwatch may not %s", h, lack).Then(gate.ShapeGrant(h)).As(model.Info))
			return
		}
	}
}

// shapeGrantMissing returns a host on which the connector's tables cannot be checked, and what is forbidden there.
func (c *connector) shapeGrantMissing() (*topology.Host, string) {
	for _, h := range c.view.All {
		switch catalog, hidden := c.tables.Catalog(h), c.comparisons[h.ID].Hidden; {
		case c.ID.Foreign() || !h.Reachable() || !catalog.Known() || slices.Contains(c.Policy.Waive, model.GateShape):
		case hidden != nil:
			return h, "see the columns of " + hidden.String() + ", so it cannot notice an unlogged ALTER, nor prove a move safe"
		case !catalog.Value.Grants.Binlog:
			return h, "read the binlog, so it cannot tell a logged ALTER from an unlogged one, nor prove a move safe after either"
		}
	}
	return nil, ""
}

// tablesUnread reports whether the first look at some host's tables, or at some history, is still to come.
func (l *look) tablesUnread() bool {
	return slices.ContainsFunc(l.connectors, func(c *connector) bool { return !c.ID.Foreign() }) &&
		slices.ContainsFunc(l.view.All, func(h *topology.Host) bool { return h.Reachable() && l.tables.Catalog(h).At.IsZero() }) ||
		slices.ContainsFunc(l.connectors, func(c *connector) bool { return c.hasHistory() && c.History.At.IsZero() })
}

// unlistedReplicas counts the dump threads of the replication user that no known host accounts for.
func (l *look) unlistedReplicas() (n int) {
	users := map[string]bool{}
	for _, h := range l.view.All {
		if !h.Reachable() {
			n--
			continue
		}
		for _, link := range h.Server.Links {
			users[link.User] = true
			n--
		}
	}
	for _, c := range l.connectors {
		delete(users, c.User)
	}
	for _, h := range l.view.Where((*topology.Host).Reachable) {
		for _, thread := range h.Server.Threads {
			if users[thread.User] {
				n++
			}
		}
	}
	return n
}

// noteErrant remembers what only replicas have. After a promotion nothing else tells it from the master's own.
func (l *look) noteErrant() {
	for _, h := range l.view.All {
		if h.Role != model.RoleReplica || l.view.Unsettled != "" {
			continue
		}
		if phantom, errant := gate.Strays(l.view, h.Server.Executed.AsOffset()); !l.memory.Errant.Contains(errant) || !l.memory.Errant.Contains(phantom) {
			l.memory.Errant = l.memory.Errant.Union(errant).Union(phantom)
		}
	}
}
