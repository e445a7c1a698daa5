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
	if fault := l.facts.StoreFault; fault != nil {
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
	if !slices.ContainsFunc(l.connectors, func(c *connector) bool { return c.Policy.Mode.Heals() }) {
		return
	}
	if hosts := l.view.Ungranted(); len(hosts) > 0 {
		l.findings = append(l.findings, model.HealUnavailable.About(name, "without PROCESS on %s, no connector can be moved", topology.List(hosts)).Then("Run on the master: "+hosts[0].Grant()))
	} else if hosts := l.view.Where(func(h *topology.Host) bool { return !h.ReadAt.IsZero() && !h.Server.GTID && !h.Down }); len(hosts) > 0 {
		l.findings = append(l.findings, model.HealUnavailable.About(name, "GTID is off on %s, so no connector can be moved", topology.List(hosts)).Then("Set gtid_mode=ON on every host."))
	}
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
