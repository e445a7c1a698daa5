package pubsub

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

// pair is the picture of one master with its replicas, found by a primary name or through Sentinels.
type pair struct {
	// target is the name that clients dial, and named the nodes to which it leads. Unnamed says why there are none.
	target  string
	named   []*node
	unnamed string
	// disputed is set when a Sentinel names another master than most do.
	disputed bool
	master   *node
}

func (l *look) surveyPair() {
	if l.target = l.policy.Primary; l.target == "" {
		l.askSentinels()
	}
	if l.target != "" {
		l.leads, l.named = append(l.leads, l.target), l.behind(l.target)
		if name := l.facts.Names[l.target]; !name.Known() {
			l.unnamed = fmt.Sprintf("%s does not resolve: %s", l.target, name.Why())
		}
	}
	for _, n := range l.named {
		n.listed = true
	}
	if l.master = l.findMaster(); l.master == nil {
		for _, n := range l.where(func(n *node) bool { return n.answers() && !n.IsMaster() && n.LinkUp }) {
			l.leads = append(l.leads, n.Source)
		}
		return
	}
	l.sighted = true
	for _, n := range l.where((*node).answers) {
		n.master, n.role, n.problem = l.master, model.RoleReplica, l.whyStale(n, len(l.nodes))
		if n == l.master {
			n.role = model.RoleMaster
		} else if n.problem != "" {
			n.role = model.RoleStale
		}
	}
	l.findHidden()
}

// sentinel returns the answer from any of the name's addresses, so that each name has one vote.
func (l *look) sentinel(name string) (view model.Fact[model.SentinelView]) {
	view.Fault = l.facts.Names[name].Fault
	for _, address := range l.addresses(name) {
		if view = l.facts.Sentinels[address]; view.Known() {
			break
		}
	}
	return view
}

// askSentinels believes the majority, also while the old master still calls itself one.
func (l *look) askSentinels() {
	votes := map[string]int{}
	var words []string
	for _, name := range l.policy.Sentinels {
		view := l.sentinel(name)
		if !view.Known() {
			words = append(words, name+": "+view.Why())
			continue
		}
		words, l.leads = append(words, name+" names "+view.Value.Master), append(l.leads, view.Value.Replicas...)
		if votes[view.Value.Master]++; 2*votes[view.Value.Master] > len(l.policy.Sentinels) {
			l.target = view.Value.Master
		}
	}
	if l.disputed = len(votes) > 1; l.target == "" {
		l.unnamed = "no majority of the Sentinels names one master (" + model.List(words) + ")"
	}
}

func (n *node) leads() bool { return n.answers() && n.IsMaster() }

// findMaster goes by the name, since publishers do, unless the name lags behind a failover.
func (l *look) findMaster() *node {
	was := l.m.Master
	heir := func(n *node) bool { return n.leads() && was.Stream != "" && n.Before == was.Stream }
	same := first(l.nodes, func(n *node) bool { return n.leads() && n.RunID == was.RunID })
	if slices.Contains(l.named, same) {
		return same
	}
	if named := first(l.named, (*node).leads); named != nil {
		if same != nil && named.address == was.Named && !heir(named) {
			return same // the old master has come back, and the name has yet to leave it
		}
		return named
	}
	if replica := first(l.named, func(n *node) bool { return n.answers() && n.LinkUp }); replica != nil {
		return first(l.nodes, func(n *node) bool { return n.leads() && n.Stream == replica.Stream })
	}
	return cmp.Or(same, first(l.nodes, func(n *node) bool { return heir(n) && !n.past.Rival }))
}

// whyStale follows a chain of replicas up to the master. It is empty for a node that gets its messages.
func (l *look) whyStale(n *node, hops int) string {
	switch {
	case n == l.master:
		return ""
	case n.IsMaster():
		return "it is a second master"
	case !n.LinkUp:
		return "its link to " + n.Source + " is down"
	case n.Stream != l.master.Stream:
		return "it follows " + n.Source + ", which is not in step with the master"
	}
	if source := first(l.behind(n.Source), (*node).answers); source != nil && hops > 0 && l.whyStale(source, hops-1) != "" {
		return "it follows " + source.address + ", which is stale"
	}
	if l.stuck(n) {
		return "nothing arrives over its link to " + n.Source
	}
	return ""
}

// stuck finds a link that drops packets. Redis calls it up for a minute.
func (l *look) stuck(n *node) bool {
	if n.fact.At.Equal(n.past.last.At) {
		return n.past.stuck
	}
	was, master := n.past.last.Value, l.master.past.last.Value
	return was.Stream == n.Stream && master.Stream == n.Stream && n.Position == was.Position && n.Position < master.Position
}

// findHidden compares numbers, as the address that a replica announces need not be the one that cdcwatch dials.
func (l *look) findHidden() {
	var announced []string
	for _, n := range l.nodes {
		if n.onPath() {
			announced = append(announced, n.Replicas...)
		}
		if n.answers() && n.LinkUp && n.Stream == l.master.Stream {
			l.hidden--
		}
	}
	if l.hidden = max(0, l.hidden+len(announced)); l.hidden > 0 {
		l.leads = append(l.leads, announced...)
	}
}

// nameIsRight reports whether a client that connects now reaches the master.
func (l *look) nameIsRight() bool { return len(l.named) == 1 && l.named[0] == l.master }

func (l *look) judgePair() {
	dialled := "the primary name " + l.target
	if l.policy.Primary == "" {
		dialled = "the Sentinels' answer"
	}
	if l.master == nil {
		l.unproved[model.SplitBrain], l.unproved[model.NameMismatch] = true, true
		l.judgeNoMaster(dialled)
		return
	}
	was := l.m.Master
	l.m.Master = Master{Address: l.master.address, RunID: l.master.RunID, Stream: l.master.Stream, Named: was.Named}
	if len(l.named) > 0 {
		l.m.Master.Named = l.named[0].address
	}
	if was.Address != "" && was.Address != l.master.address && was.RunID != l.master.RunID {
		l.failover(was.Address, l.master)
	}
	if len(l.named) == 0 {
		l.unproved[model.NameMismatch] = true
	} else if wrong := first(l.named, func(n *node) bool { return n != l.master }); wrong != nil && wrong.answers() || !slices.Contains(l.named, l.master) {
		l.suspect(l.about(model.NameMismatch, "%s leads to %s (%s), but the master is %s. What is published there may not reach the other nodes."+gone, dialled, wrong.address, wrong.role, l.master.address).
			After(min(l.facts.Names[l.target].Value.TTL, time.Minute)).Then("Point the name at the master, and have the publishers reconnect."))
	}
	for _, n := range l.where((*node).answers) {
		n.past.Rival = n.leads() && n != l.master
	}
	if rivals := l.where(func(n *node) bool { return n.leads() && n != l.master }); len(rivals) > 0 {
		next := "Run REPLICAOF on the node that should not be a master, or stop it. That discards what was written there."
		if !rivals[0].listed && rivals[0].past.Subscribers == 0 {
			next += " If it now serves something else, run " + l.ack() + "."
		}
		// Sentinel takes 11 s to demote the old master after a failover that was asked for.
		l.suspect(l.about(model.SplitBrain, "%s is the master, but %s is one too. What is published or written there reaches nobody else."+gone, l.master.address, list(rivals)).
			After(2 * l.policy.Grace).Then(next))
	}
}

func (l *look) judgeNoMaster(dialled string) {
	if len(l.named) == 0 {
		l.unproved[model.MasterDown] = true
		return
	}
	named := l.named[0]
	followed := first(l.nodes, func(n *node) bool { return n.answers() && n.LinkUp && !n.LinkSilent })
	switch {
	case !named.answers() && (named.fact.Fault == nil || named.fact.Fault.Alive() || followed != nil):
		l.unnamed = fmt.Sprintf("%s leads to %s: %s", dialled, named.address, named.fact.Why())
		l.unproved[model.MasterDown] = true
	case !named.answers():
		l.masterDown("%s leads to %s: %s", dialled, named.address, named.fact.Why())
	case named.LinkUp:
		l.suspect(l.about(model.NameMismatch, "%s leads to %s, a replica of %s. What is published there does not reach the master."+gone, dialled, named.address, named.Source).
			Then("Point the name at the master, and list the master under nodes."))
	default:
		l.masterDown("%s leads to %s, a replica that has lost its master %s", dialled, named.address, named.Source)
	}
}
