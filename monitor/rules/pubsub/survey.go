package pubsub

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

// node is one server in one look.
type node struct {
	address string
	model.RedisNode
	fact model.Fact[model.RedisNode]
	past *Node
	role model.Role
	// problem says why it is stale.
	problem string
	// master is that of its shard, if known.
	master *node
	// owner is its shard's master as the cluster sees it.
	owner model.Member
	// listed is set when the config or the cluster itself still names it.
	listed bool
}

// onPath reports whether messages reach the node.
func (n *node) onPath() bool { return n.role == model.RoleMaster || n.role == model.RoleReplica }

// look is one look's picture of the nodes, and what is made of it.
type look struct {
	m      *Memory
	facts  Facts
	policy Policy
	now    time.Time

	nodes []*node
	// at also finds a node by its second address, such as a virtual IP.
	at map[string]*node
	pair
	cluster
	// sighted is set when it is known which nodes are on the path.
	sighted bool
	// hidden counts the nodes that are on the path by their peers' word, but that cdcwatch cannot read.
	hidden int
	// leads are the names of nodes that are worth reading, besides those of the config.
	leads []string

	findings, events []model.Finding
	unproved         map[model.Code]bool
}

// survey changes nothing in memory.
func survey(m *Memory, facts Facts, policy Policy, now time.Time) *look {
	l := &look{m: m, facts: facts, policy: policy, now: now, at: map[string]*node{}, unproved: map[model.Code]bool{}}
	l.gather()
	if l.clustered() {
		l.surveyCluster()
	} else {
		l.surveyPair()
	}
	return l
}

func (l *look) clustered() bool { return len(l.policy.Cluster) > 0 }

func (l *look) addresses(names ...string) (addresses []string) {
	for _, name := range names {
		addresses = append(addresses, l.facts.Names[name].Value.Addresses...)
	}
	return addresses
}

// behind returns the nodes to which the names lead.
func (l *look) behind(names ...string) (nodes []*node) {
	for _, address := range l.addresses(names...) {
		if n := l.at[address]; n != nil && !slices.Contains(nodes, n) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// movable reports whether only the primary name leads to the address, which may then be a proxy's.
func (l *look) movable(address string) bool {
	return slices.Contains(l.addresses(l.policy.Primary), address) && !slices.Contains(l.addresses(l.policy.Nodes...), address)
}

// gather makes one node of all the addresses at which one server answers.
func (l *look) gather() {
	// A name such as localhost also has addresses at which nothing has ever listened.
	spare := map[string]bool{}
	for _, name := range l.facts.Names {
		if slices.ContainsFunc(name.Value.Addresses, func(address string) bool { return l.facts.Nodes[address].Known() }) {
			for _, address := range name.Value.Addresses {
				spare[address] = !l.facts.Nodes[address].Known() && l.m.Nodes[address] == nil
			}
		}
	}
	addresses, byRun := slices.Sorted(maps.Keys(l.facts.Nodes)), map[string]*node{}
	for _, movable := range []bool{false, true} {
		for _, address := range addresses {
			fact := l.facts.Nodes[address]
			if spare[address] || l.movable(address) != movable {
				continue
			}
			if same := byRun[fact.Value.RunID]; same != nil && fact.Known() {
				l.at[address] = same
				continue
			}
			n := &node{address: address, fact: fact, past: cmp.Or(l.m.Nodes[address], &Node{}), role: model.RoleUnknown}
			if l.at[address], l.nodes = n, append(l.nodes, n); fact.Known() {
				n.RedisNode, byRun[fact.Value.RunID] = fact.Value, n
			}
		}
	}
	slices.SortFunc(l.nodes, func(a, b *node) int { return cmp.Compare(a.address, b.address) })
	for _, n := range l.behind(slices.Concat(l.policy.Nodes, l.policy.Cluster)...) {
		n.listed = true
	}
}

func (l *look) where(holds func(*node) bool) (nodes []*node) {
	for _, n := range l.nodes {
		if holds(n) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

func (n *node) answers() bool { return n.fact.Known() }

func first(nodes []*node, holds func(*node) bool) *node {
	if i := slices.IndexFunc(nodes, holds); i >= 0 {
		return nodes[i]
	}
	return nil
}

func list(nodes []*node) string {
	var addresses []string
	for _, n := range nodes {
		addresses = append(addresses, n.address)
	}
	return model.List(addresses)
}

// Questions is what one look is to ask.
type Questions struct {
	Names     []string
	Sentinels []string
	Nodes     map[string]model.RedisQuery
	// Hostnames are what a node's certificate may be made out to, besides Names.
	Hostnames []string
}

// Wanted says what to read, going by the answers so far. New answers may point to more.
// The login goes only to nodes that the config, a Sentinel or another node names, never to a client's address.
func Wanted(m *Memory, facts Facts, policy Policy, now time.Time) Questions {
	l := survey(m, facts, policy, now)
	names := slices.Concat(policy.Nodes, policy.Cluster, l.leads)
	q := Questions{Names: slices.Concat(names, policy.Sentinels), Sentinels: l.addresses(policy.Sentinels...), Nodes: map[string]model.RedisQuery{}}
	for _, n := range l.nodes {
		if n.answers() && !n.IsMaster() && !l.clustered() {
			q.Names = append(q.Names, n.Source)
		}
	}
	for _, member := range l.members {
		q.Hostnames = append(q.Hostnames, member.Hostname)
	}
	var counts []model.Channel
	for _, e := range policy.Expect {
		if channel, named := e.channel(); named {
			counts = append(counts, channel)
		}
	}
	for _, address := range slices.AppendSeq(l.addresses(names...), maps.Keys(m.Nodes)) {
		query := model.RedisQuery{Counts: counts, Redial: l.movable(address)}
		if n, past := l.at[address], m.Nodes[address]; n == nil || n.address == address {
			query.Census = past == nil || m.eager || past.censusDue(now)
			query.Readers = past != nil && (slices.Contains(m.reads.wrong, address) || policy.OneLook && policy.ReadFrom != "")
		}
		q.Nodes[address] = query
	}
	return q
}
