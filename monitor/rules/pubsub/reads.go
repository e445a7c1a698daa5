package pubsub

import (
	"fmt"
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

const (
	// enoughReads is the fewest from which a share means anything.
	enoughReads = 50
	// tolerated is the share that may go astray. Scripts and transactions read on the master under any policy.
	tolerated = 0.25
	// longestWindow ends the wait for enough reads.
	longestWindow = time.Minute
)

// reads counts each node's reads over one window of time after another.
type reads struct {
	began time.Time
	// roles changes when the nodes do. The window then starts anew.
	roles       string
	first, last map[string]int64

	// The rest is the verdict of the last window. Strikes counts those in a row that broke the policy.
	judged  bool
	shares  map[string]float64
	wrong   []string
	summary string
	strikes int
}

// allows reports whether the policy lets the node serve reads. A stale one serves old values, and none allows it.
func (l *look) allows(n *node) bool {
	healthy := func(n *node) bool { return n.role == model.RoleReplica && n.LinkUp }
	switch l.policy.ReadFrom {
	case "":
		return true
	case model.AttachMaster:
		return n.role == model.RoleMaster
	case model.AttachMasterPreferred:
		return n.role == model.RoleMaster || n.role == model.RoleReplica && n.master == nil
	case model.AttachReplica, model.AttachAnyReplica:
		return n.role == model.RoleReplica
	case model.AttachReplicaPreferred:
		return n.role == model.RoleReplica || n.role == model.RoleMaster && first(l.nodes, func(r *node) bool { return r.master == n && healthy(r) }) == nil
	}
	return n.onPath()
}

func (l *look) judgeReads() {
	r, counts, roles, reset := &l.m.reads, map[string]int64{}, "", false
	for _, n := range l.where((*node).answers) {
		counts[n.address], reset = n.Reads, reset || n.Reads < r.last[n.address]
		roles += fmt.Sprintln(n.address, n.RunID, n.role, n.Source, n.LinkUp)
	}
	if r.last = counts; reset || roles != r.roles || !l.sighted || l.hidden > 0 {
		*r = reads{began: l.now, roles: roles, first: counts, last: counts}
	} else if l.now.Sub(r.began) >= l.policy.Grace || l.policy.OneLook {
		l.closeWindow(r)
	}
	if r.strikes > 1 || r.strikes == 1 && l.policy.OneLook {
		var readers []model.RedisClient
		for _, n := range l.where(func(n *node) bool { return slices.Contains(r.wrong, n.address) && n.census() != nil }) {
			readers = append(readers, n.census().Readers...)
		}
		summary := fmt.Sprintf("read_from is %s, but %s.", l.policy.ReadFrom, r.summary)
		if len(readers) > 0 {
			summary += " Reading there: " + names(readers) + "."
		}
		l.findings = append(l.findings, l.about(model.ReadsMisplaced, "%s", summary))
	}
	if l.policy.OneLook && l.policy.ReadFrom != "" && !r.judged && l.sighted {
		l.findings = append(l.findings, l.about(model.CannotObserve, "this look saw too few reads to judge read_from").
			Then("The daemon counts for up to a minute: see cdcwatch status.").As(model.Info))
	}
	l.unproved[model.ReadsMisplaced] = l.policy.ReadFrom != "" && (!r.judged || r.strikes > 0)
}

// closeWindow judges each shard by itself, since one failover misplaces the reads of only one.
func (l *look) closeWindow(r *reads) {
	served := func(n *node) int64 { return r.last[n.address] - r.first[n.address] }
	var all, busiest int64
	total, astray := map[*node]int64{}, map[*node]int64{}
	for _, n := range l.where((*node).answers) {
		if all, total[n.master] = all+served(n), total[n.master]+served(n); !l.allows(n) {
			astray[n.master] += served(n)
		}
		busiest = max(busiest, total[n.master])
	}
	if busiest < enoughReads && l.now.Sub(r.began) < longestWindow {
		return
	}
	next := reads{began: l.now, roles: r.roles, first: r.last, last: r.last, judged: true, shares: map[string]float64{}}
	var places []string
	for _, n := range l.where((*node).answers) {
		if busiest >= enoughReads {
			next.shares[n.address] = float64(served(n)) / float64(all)
		}
		if shard := total[n.master]; !l.allows(n) && served(n) > 0 && shard >= enoughReads && float64(astray[n.master]) > tolerated*float64(shard) {
			next.wrong = append(next.wrong, n.address)
			places = append(places, fmt.Sprintf("%s (%s) served %d%% of %d reads", n.address, n.role, 100*served(n)/shard, shard))
		}
	}
	if len(places) > 0 {
		next.strikes, next.summary = r.strikes+1, fmt.Sprintf("%s in %s", model.List(places), l.now.Sub(r.began).Round(time.Second))
		l.m.eager = l.m.eager || next.strikes == 1
	}
	*r = next
}
