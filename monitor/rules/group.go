package rules

import (
	"fmt"
	"slices"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/attach"
)

// flushPatience outlasts Connect's default offset flush, after which busy connectors show their hosts.
const flushPatience = 75 * time.Second

// weighGroup deals with connectors that are wrong as a group, though none can be named.
// It picks one suspect at a time. A moved connector owns its thread from then on, so none is moved twice.
func (l *look) weighGroup(g *attach.Group) {
	members := slices.Clone(l.byUser[g.User])
	strays, suspects := l.strays(g)
	patience, subject := restartGap, l.view.Policy.Name+"/"+g.User
	var finding model.Finding
	switch {
	case g.Missing > 0:
		suspects = g.Short
		finding = model.GroupDetached.About(subject, "%d of %s have no dump thread", g.Missing, l.names(suspects))
	case strays > 0:
		finding = model.GroupDrift.About(subject, "%d of %s read a host that is wrong for all of them", strays, l.names(suspects))
		if master := l.view.Primary; master != nil && !master.Server.Executed.Equal(master.ExecutedAt(l.view.Now.Add(-restartGap))) {
			patience = flushPatience
		}
	default:
		suspects = nil
	}
	for _, c := range members {
		l.view.Track(&c.suspectSince, slices.Contains(suspects, c.ID))
	}
	// Each proved connector that leaves shrinks the group, so those go first.
	if slices.ContainsFunc(members, func(c *connector) bool { return c.Move != nil || c.stream == model.StreamStarting || c.outage() != "" }) {
		return
	}
	if len(suspects) == 0 {
		l.reportUndecided(members)
		return
	}
	l.findings = append(l.findings, finding.After(restartGap))
	if slices.ContainsFunc(members, func(c *connector) bool { return c.need() != "" && !c.stuck() }) {
		return
	}
	candidates := slices.DeleteFunc(members, func(c *connector) bool {
		return !l.view.Lasted(c.suspectSince, patience) || !c.Status.Value.Running() || !c.Policy.Mode.Heals() || c.ID.Foreign()
	})
	if len(candidates) > 0 {
		// One that a gate holds must not hold up the rest.
		next := candidates[max(0, slices.IndexFunc(candidates, func(c *connector) bool { return !c.stuck() }))]
		next.suspect = fmt.Sprintf("%s, and it might have been one of them", finding.Summary)
	}
}

// stuck reports whether no move of this connector is about to begin.
func (c *connector) stuck() bool {
	blocker, _ := c.verdicts.Blocker()
	return !c.Policy.Mode.Heals() || c.restraint(nil) != nil || blocker.Outcome == model.Refuse || c.Pace.Refusal(c.view.Policy, c.failure()) != "" || c.Status.Value.Incurable != ""
}

// strays counts the threads on a host that is wrong for every connector that may own them, and lists those
// connectors. Ghosts that our own moves have left behind are among those threads, and are taken off.
func (l *look) strays(g *attach.Group) (count int, owners []model.ConnectorID) {
	for _, loose := range g.Loose {
		if !slices.ContainsFunc(loose.Owners, func(id model.ConnectorID) bool { return !l.byID[id].placement.Improves(loose.Host) }) {
			count += loose.Threads
			owners = append(owners, loose.Owners...)
		}
	}
	slices.Sort(owners)
	// Those that are known to have drifted are reported by name.
	owners = slices.DeleteFunc(slices.Compact(owners), func(id model.ConnectorID) bool {
		c := l.byID[id]
		if c.everyHost(c.placement.Improves) {
			count--
			return true
		}
		return false
	})
	if len(owners) == 0 {
		return 0, nil
	}
	return count - g.Surplus, owners
}

// reportUndecided tells why heal mode leaves alone a connector that may have drifted.
func (l *look) reportUndecided(members []*connector) {
	for _, c := range members {
		if c.Policy.Mode.Heals() && c.Status.Value.Running() && !c.answer.Unseen && c.need() == "" && slices.ContainsFunc(c.answer.Candidates, c.placement.Improves) {
			c.raise(model.RestartBlocked.About(c.Name, "it may have drifted, but it shares the MySQL user %s and cannot be told from the others", c.User).
				Then("To be sure, run: " + model.CommandFor(model.CommandMove, c.Name)).After(restartGap))
		}
	}
}

func (l *look) names(ids []model.ConnectorID) string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = l.byID[id].Name
	}
	return model.List(names)
}
