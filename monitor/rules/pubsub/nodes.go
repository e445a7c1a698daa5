package pubsub

import (
	"fmt"
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

const (
	// censusPace is the pause that each listed client or channel adds between two censuses. Listing one
	// takes a node a few microseconds, so its cost stays the same however many there are.
	censusPace   = 12 * time.Millisecond
	longestPause = 2 * time.Minute
	// recent is the age up to which a reading describes the present.
	recent = 3 * time.Second
	// forgetAfter is how long a node that nothing names is still read, once it is off the path and unused.
	forgetAfter = 24 * time.Hour
)

// Node is what is remembered of one address.
type Node struct {
	// Place changes when the node restarts, follows another, or its shard gets other slots.
	Place string `json:"place"`
	// Used is when it was last on the path or had subscribers, to the hour.
	Used time.Time `json:"used"`
	// Subscribers is how many it had at its last census, and Stranded whether it was stale then.
	Subscribers int  `json:"subscribers,omitempty"`
	Stranded    bool `json:"stranded,omitempty"`
	// Rival is set for a node that was a master beside the master, and so has not taken over from it.
	Rival bool `json:"rival,omitempty"`
	// Follows is a cluster replica's master.
	Follows string `json:"follows,omitempty"`
	baseline

	last   model.Fact[model.RedisNode]
	census model.Fact[*model.Census]
	// offSince is when it turned stale, while it is.
	offSince      time.Time
	silent, stuck bool
	// published is when it was last seen to take a message. publishes is the count at the time.
	published time.Time
	publishes int64
	backlogs  map[int64]backlog
}

func (n *Node) censusDue(now time.Time) bool {
	return !n.census.Known() || now.Sub(n.census.At) >= min(time.Duration(n.census.Value.Size)*censusPace, longestPause)
}

// census is nil for a node that does not answer, or whose census is from before its last change.
func (n *node) census() *model.Census {
	if !n.answers() {
		return nil
	}
	return n.past.census.Value
}

func (n *node) place() string {
	place := n.RunID + " " + n.Source
	for _, member := range n.Members {
		if self := n.Members[0]; member.ID == self.MasterID || member.ID == self.ID {
			place += fmt.Sprint(member.Slots)
		}
	}
	return place
}

// remember takes the readings into memory.
func (l *look) remember() {
	// Each is compared with the master's last reading, which is about to be replaced.
	stuck := l.where(func(n *node) bool { return l.master != nil && n.answers() && l.stuck(n) })
	for _, n := range l.nodes {
		past := n.past
		past.silent, past.stuck = !n.answers(), slices.Contains(stuck, n)
		moved := n.answers() && past.Place != n.place()
		if n.role != model.RoleStale {
			past.offSince = time.Time{}
		} else if past.offSince.IsZero() || moved {
			past.offSince, l.m.eager = l.now, true
		}
		if moved || !n.answers() {
			// Its clients may be on their way to any other node.
			l.m.eager = l.m.eager || past.census.Known()
			past.census, past.backlogs = model.Fact[*model.Census]{}, nil
		}
		if n.answers() {
			l.m.Nodes[n.address] = past
			l.absorb(n)
		}
		l.keepBaseline(n, moved)
	}
	l.forget()
}

func (l *look) absorb(n *node) {
	past := n.past
	// A reading that crosses a probe counts one message too few, and the next one makes up for it.
	if n.RunID != past.last.Value.RunID || n.Publishes < past.publishes-1 {
		past.publishes = n.Publishes
	} else if n.Publishes > past.publishes {
		past.published, past.publishes = n.fact.At, n.Publishes
	}
	if n.Census != nil {
		past.census, past.Subscribers = model.Fact[*model.Census]{Value: n.Census, At: n.fact.At}, len(n.Census.Subscribers)
	}
	if l.sighted {
		past.Stranded = n.role == model.RoleStale && past.Subscribers > 0
	}
	if past.Place, past.last = n.place(), n.fact; n.onPath() || past.Subscribers > 0 || past.Used.IsZero() {
		past.Used = l.now.Truncate(time.Hour)
	}
}

func (l *look) forget() {
	for address, past := range l.m.Nodes {
		n := l.at[address]
		if n != nil && n.address != address {
			// It was a proxy's address, and the clients that came through it should be back.
			n.past.owe(slices.Concat(past.Channels, past.Owed), l.now)
			delete(l.m.Nodes, address)
		} else if l.sighted && n != nil && !n.listed && len(past.Owed) == 0 && l.now.Sub(past.Used) > forgetAfter {
			delete(l.m.Nodes, address)
		}
	}
}

func (l *look) failover(from string, to *node) {
	l.events = append(l.events, l.about(model.Failover, "%s has taken over as master from %s.", to.address, from).
		Then("Nothing, unless a finding follows. Messages that subscribers missed meanwhile are gone."))
}

func (l *look) masterDown(format string, args ...any) {
	// The word that it cannot be seen stands until this is believed.
	_, believed := l.m.Ledger.Open[l.about(model.MasterDown, "").Key()]
	l.unproved[model.CannotObserve] = !believed
	l.suspect(l.about(model.MasterDown, format+"."+gone, args...).Then("Bring the master back, or promote a replica and point the clients at it."))
}

// judgeNodes reports on the nodes themselves, and on what cdcwatch cannot see of them.
func (l *look) judgeNodes() {
	if l.clustered() {
		l.judgeCluster()
	} else {
		l.judgePair()
	}
	silent, severity := []string{}, model.Info
	for _, name := range slices.Concat(l.policy.Nodes, l.policy.Cluster) {
		if fault := l.facts.Names[name].Fault; fault != nil {
			silent, severity = append(silent, name+": "+fault.Text), model.Warning
		}
	}
	for _, name := range l.policy.Sentinels {
		if view := l.sentinel(name); !view.Known() && l.target != "" {
			silent, severity = append(silent, "the Sentinel "+name+": "+view.Why()), model.Warning
		}
	}
	for _, n := range l.where(func(n *node) bool { return !n.answers() && (l.sighted || !slices.Contains(l.named, n)) }) {
		text := n.address + ": " + n.fact.Why()
		if n.mayHoldSubscribers() {
			text += " (it had " + model.Count(n.past.Subscribers, "subscriber") + ", which may be waiting there still)"
		}
		if silent = append(silent, text); n.listed || n.mayHoldSubscribers() {
			severity = model.Warning
		}
	}
	const check = "Check the network, DNS and login from the host that runs cdcwatch; cdcwatch doctor prints the ACL."
	switch {
	case l.unnamed != "" && !l.sighted && len(silent) > 0:
		l.suspect(l.about(model.CannotObserve, "%s. Also %s", l.unnamed, model.List(silent)).Then(check))
		l.unproved[model.HostUnreachable] = true
		return
	case l.unnamed != "":
		l.suspect(l.about(model.CannotObserve, "%s", l.unnamed).Then(check))
	case l.hidden > 0:
		l.suspect(l.about(model.CannotObserve, "messages reach %s that cdcwatch cannot read, so it cannot count subscribers or reads", model.Count(l.hidden, "node")).
			Then("List every node under nodes. " + check))
	}
	if len(silent) > 0 {
		l.suspect(l.about(model.HostUnreachable, "cdcwatch cannot read %s", model.List(silent)).As(severity).
			Then("Bring it back. If it is gone for good, take it out of the config, and run " + l.ack() + "."))
	}
}

// mayHoldSubscribers is for a node that does not answer. One that refuses connections has ended, and its clients know.
func (n *node) mayHoldSubscribers() bool {
	return !n.answers() && n.past.Subscribers > 0 && (n.fact.Fault == nil || n.fact.Fault.Kind != model.Refused)
}
