package pubsub

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

const (
	// cachedName outlasts a client's cache of the old address, before the same client is cut again.
	cachedName = time.Minute
	// Each cut that works allows a larger one.
	growth, largestCut = 10, 100
	// quiet is how long without a message shows that nobody publishes on a node.
	quiet = 10 * time.Second
)

// entry returns the entry of reconnects that lists a client. None lists a client without a name.
func (l *look) entry(client model.RedisClient) string {
	if i := slices.IndexFunc(l.policy.Reconnects, func(glob string) bool { return matches(glob, client.Name) }); i >= 0 && client.Name != "" {
		return l.policy.Reconnects[i]
	}
	return ""
}

// listedOn returns a stale node's subscribers that the entry lists, the newest first: that is the one that came back.
func (l *look) listedOn(n *node, entry string) (clients []model.RedisClient) {
	if n.role != model.RoleStale || n.census() == nil {
		return nil
	}
	clients = slices.DeleteFunc(slices.Clone(n.census().Subscribers), func(client model.RedisClient) bool { return l.entry(client) != entry })
	slices.SortFunc(clients, func(a, b model.RedisClient) int { return cmp.Compare(b.ID, a.ID) })
	return clients
}

func (l *look) countListed(entry string) (count int) {
	for _, n := range l.nodes {
		count += len(l.listedOn(n, entry))
	}
	return count
}

// arrived counts the subscribers on the path by name.
func (l *look) arrived() map[string]int {
	counts := map[string]int{}
	for _, n := range l.where(func(n *node) bool { return n.onPath() && n.census() != nil }) {
		for _, client := range n.census().Subscribers {
			counts[client.Name]++
		}
	}
	return counts
}

// countedSince reports whether each node that answers has had a census since then. If not, the next look takes one.
func (l *look) countedSince(t time.Time) bool {
	counted := !slices.ContainsFunc(l.nodes, func(n *node) bool { return n.answers() && !n.past.census.KnownSince(t) })
	l.m.eager = l.m.eager || !counted
	return counted
}

// planCut plans at most one cut, and returns a sentence on what cdcwatch does for stranded clients.
func (l *look) planCut(d *Decision, unseen bool) string {
	if l.clustered() {
		return ""
	}
	waiting := false
	for _, entry := range slices.Sorted(maps.Keys(l.m.Trials)) {
		waiting = l.review(entry, unseen) || waiting
	}
	if waiting {
		return "cdcwatch has cut some, and waits for them to subscribe again."
	}
	obstacle := ""
	for _, entry := range l.policy.Reconnects {
		for _, n := range l.nodes {
			if clients := l.listedOn(n, entry); len(clients) > 0 {
				why := cmp.Or(l.forbidden(), l.harmful(n), l.halted(l.m.Trials[entry], clients))
				if why == "" && l.cut(d, n, entry, clients) {
					return "cdcwatch is cutting those that reconnects lists."
				}
				obstacle = cmp.Or(obstacle, why, "it is not yet sure")
			}
		}
	}
	return "cdcwatch cuts none, as " + cmp.Or(obstacle, "reconnects lists none of them") + "."
}

func (l *look) forbidden() string {
	switch holds := l.facts.Holds.Over(l.now, l.policy.Name); {
	case !l.policy.Mode.Heals():
		return "its mode is observe"
	case l.policy.OneLook || l.facts.Passive:
		return "only a running daemon does"
	case len(holds) > 0:
		return holds[0].String()
	case l.facts.StoreFault != nil:
		return "it cannot save its state"
	case !l.nameIsRight():
		return "their name does not lead to the master"
	case l.disputed:
		return "the Sentinels disagree"
	}
	return ""
}

// harmful keeps subscribers with the publishers, where those have been left behind too or are about to come.
func (l *look) harmful(n *node) string {
	busy := func(n *node) bool { return l.now.Sub(n.past.published) < quiet }
	switch {
	case busy(l.master):
		return ""
	case busy(n) && n.past.published.Sub(n.past.offSince) > l.policy.Grace/2:
		return "the publishers are on " + n.address + " too, and none is on the master"
	case n.IsMaster() && n.Before == l.master.Stream:
		return n.address + " was promoted, and the name may be about to move there"
	}
	return ""
}

// halted lets a failure be followed only by the same client, and only after a pause.
func (l *look) halted(t *Trial, clients []model.RedisClient) string {
	again := "; " + l.ack() + " has it try again"
	switch {
	case t == nil || t.Failures == 0:
		return ""
	case t.Lost:
		return "of " + t.String() + ", which it cut, one has not come back" + again
	case t.Failures >= l.policy.Retry.Attempts || !slices.ContainsFunc(clients, t.tried):
		return model.Count(t.Failures, "cut") + " did not help" + again
	case l.now.Sub(t.At) < cachedName+l.policy.Retry.Delay(t.Failures):
		return "the last cut did not help; it will try that client again"
	}
	return ""
}

func (l *look) cut(d *Decision, n *node, entry string, clients []model.RedisClient) bool {
	if l.now.Sub(n.past.offSince) < l.policy.Grace || !l.countedSince(l.now.Add(-recent)) {
		return false
	}
	t, size := cmp.Or(l.m.Trials[entry], &Trial{}), 1
	if t.Failures > 0 {
		clients = clients[slices.IndexFunc(clients, t.tried):]
	} else if t.Moved > 0 {
		size = min(growth*t.Moved, largestCut)
	}
	clients = clients[:min(size, len(clients))]
	arrived := l.arrived()
	*t = Trial{At: l.now, Want: map[string]int{}, Cut: len(clients), Moved: t.Moved, Stranded: l.countListed(entry), Failures: t.Failures}
	for _, client := range clients {
		t.Want[client.Name] = max(t.Want[client.Name], arrived[client.Name]) + 1
	}
	l.m.Trials[entry], l.m.eager = t, true
	d.Cut = &model.Cut{Address: n.address, Node: n.RedisNode, Clients: clients}
	evidence := fmt.Sprintf("cutting %s on %s, which reconnects lists as %q. The node has been stale for %s, as %s. %s leads to the master %s",
		names(clients), n.address, entry, l.now.Sub(n.past.offSince).Round(time.Second), n.problem, l.target, l.master.address)
	d.Actions = []model.Record{{Time: l.now, Status: model.Action, Code: "cut", Subject: l.policy.Name, Cluster: l.policy.Name, Summary: evidence}}
	return true
}
