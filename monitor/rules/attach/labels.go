package attach

import (
	"cmp"
	"slices"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/topology"
)

// claimDoubt is about as long as a task takes to connect.
const claimDoubt = 5 * time.Second

// Group is the connectors of one cluster that share a MySQL user.
type Group struct {
	User string
	// Missing is how many running connectors lack a thread, without it being known which. They are among Short.
	Missing int
	Short   []model.ConnectorID
	// Loose are the threads that no connector is proved to own.
	Loose []*Loose
	// Surplus is how many of them must be ghosts or strangers.
	Surplus int

	members []Reader
	threads []*Thread
	// labelled holds the threads that have been given to each member. One may since have been taken back.
	labelled map[model.ConnectorID][]*Thread
	memory   *Memory
	view     *topology.View
	// ghostLife is how long a ghost can last: two heartbeat periods, and a margin.
	ghostLife time.Duration
	// foreign is set when a member's heartbeat period is not known, and may be any other's.
	foreign bool
	// byServerID and byHeartbeat find members by the marks that their threads carry.
	byServerID  map[uint32][]model.ConnectorID
	byHeartbeat map[time.Duration][]model.ConnectorID
}

// Loose counts the threads of one host that the same connectors may own.
type Loose struct {
	Host    *topology.Host
	Threads int
	Owners  []model.ConnectorID
}

// Shared reports whether more than one connector uses this MySQL user.
func (g *Group) Shared() bool { return len(g.members) > 1 }

func newGroup(user string, memory *Memory, view *topology.View) *Group {
	return &Group{
		User: user, memory: memory, view: view,
		byServerID: map[uint32][]model.ConnectorID{}, byHeartbeat: map[time.Duration][]model.ConnectorID{},
	}
}

func (g *Group) add(r Reader) {
	g.byServerID[r.ServerID] = append(g.byServerID[r.ServerID], r.ID)
	g.byHeartbeat[r.ServerHeartbeat] = append(g.byHeartbeat[r.ServerHeartbeat], r.ID)
	g.foreign = g.foreign || r.ID.Foreign()
	g.members, g.ghostLife = append(g.members, r), max(g.ghostLife, 2*r.ServerHeartbeat+10*time.Second)
}

func (g *Group) outlivedGhosts(t *Thread) bool {
	return t.ghost() && g.view.Now.Sub(model.Later(t.Orphaned, t.Thawed)) > g.ghostLife
}

// label binds threads to connectors wherever evidence names the very thread.
func (g *Group) label() {
	for _, r := range g.members {
		g.orphanStopped(r)
	}
	for _, t := range g.threads {
		if g.outlivedGhosts(t) {
			t.Orphaned, t.Owner, t.How, t.Stranger = time.Time{}, "", "", true
		}
		if owner, how := g.mark(t); owner != "" && (t.Owner != owner || t.How == OwnUser && g.Shared()) {
			t.Owner, t.How, t.Stranger = owner, how, false
		}
	}
	g.claim()
	g.labelByUser()
	g.labelled = map[model.ConnectorID][]*Thread{}
	for _, t := range g.threads {
		g.labelled[t.Owner] = append(g.labelled[t.Owner], t)
	}
	for _, r := range g.members {
		g.disclaim(r)
		g.keepYoungest(r)
	}
	// Only now has it turned out that the older thread of a cold start is too old for a ghost.
	if slices.ContainsFunc(g.threads, g.outlivedGhosts) {
		g.label()
	}
}

// orphanStopped marks the threads of a connector that has no task.
func (g *Group) orphanStopped(r Reader) {
	if r.mayHold() {
		return
	}
	for _, t := range g.threads {
		// A status that predates the thread says nothing about it.
		if t.Owner == r.ID && !t.ghost() && t.Latest.Before(r.Status.At) {
			t.Orphaned = g.view.Now
		}
	}
	g.memory.Fixes[r.ID] = &Fix{At: r.Status.At}
}

// mark reads the marks that a thread itself carries.
func (g *Group) mark(t *Thread) (model.ConnectorID, Evidence) {
	if owners := g.byServerID[t.reading.ClientID]; len(owners) == 1 && t.reading.ClientID != 0 {
		return owners[0], ErrorLog
	}
	if owners := g.byHeartbeat[t.reading.Heartbeat]; len(owners) == 1 && g.Shared() && !g.foreign && t.reading.Heartbeat != 0 {
		return owners[0], Keepalive
	}
	return "", ""
}

// claim gives a connector the one thread that has appeared since cdcwatch started its task.
func (g *Group) claim() {
	// Its thread may be on a host that has since stopped answering.
	waiting := where(g.members, func(r Reader) bool {
		return !r.Started.IsZero() && !slices.ContainsFunc(g.memory.Threads, func(t *Thread) bool { return t.Owner == r.ID && t.Latest.After(r.Started) })
	})
	for _, r := range waiting {
		g.memory.Fixes[r.ID] = &Fix{At: r.Started}
	}
	for _, r := range waiting {
		fresh := g.fresh(r)
		if len(fresh) == 1 && !g.tooSoon(r, fresh[0]) && !slices.ContainsFunc(waiting, func(other Reader) bool { return other.ID != r.ID && slices.Contains(g.fresh(other), fresh[0]) }) {
			fresh[0].Owner, fresh[0].How, fresh[0].Stranger = r.ID, OwnMove, false
		}
	}
}

// tooSoon reports whether a new thread, on a host that r's name has left, may still turn out to be
// another connector's: r's own would then be about to appear elsewhere.
func (g *Group) tooSoon(r Reader, t *Thread) bool {
	return g.Shared() && !r.Started.IsZero() && g.view.Now.Sub(t.Latest) < claimDoubt && !slices.Contains(g.view.Lead(r.Dials, 0).Hosts, g.view.Hosts[t.Host])
}

func (g *Group) fresh(r Reader) []*Thread {
	return where(g.ownable(r, g.threads), func(t *Thread) bool { return t.Owner == "" && !t.ghost() && g.dialled(r, t) })
}

// disclaim takes a claim back when a second thread follows at once. Debezium
// reconnects unannounced, so the first may have been another connector's.
func (g *Group) disclaim(r Reader) {
	for _, own := range g.owned(r) {
		if own.How == OwnMove && g.view.Now.Sub(own.Latest) < claimDoubt && len(g.fresh(r)) > 0 {
			own.Owner, own.How = "", ""
			g.memory.Fixes[r.ID] = &Fix{At: own.Earliest}
		}
	}
}

// labelByUser gives every thread to the only connector of its user, and takes them back when it is not.
func (g *Group) labelByUser() {
	sole := !g.Shared() && !slices.ContainsFunc(g.threads, func(t *Thread) bool { return t.Stranger })
	for _, t := range g.threads {
		switch {
		case sole && t.Owner == "" && g.fits(g.members[0], t):
			t.Owner, t.How = g.members[0].ID, OwnUser
		case !sole && t.How == OwnUser:
			// The thread may have been a newcomer's, seen before Connect listed it.
			if fix := g.memory.Fixes[t.Owner]; fix != nil && fix.How == OwnUser {
				delete(g.memory.Fixes, t.Owner)
			}
			t.Owner, t.How, t.Orphaned = "", "", time.Time{}
		}
	}
}

// keepYoungest orphans all but the youngest of a connector's threads.
func (g *Group) keepYoungest(r Reader) {
	owned := g.owned(r)
	if len(owned) < 2 {
		return
	}
	youngest := slices.MaxFunc(owned, func(a, b *Thread) int { return cmp.Or(a.Latest.Compare(b.Latest), cmp.Compare(a.ID, b.ID)) })
	for _, t := range owned {
		if t != youngest {
			t.Orphaned = youngest.Latest
		}
	}
}

func (g *Group) owned(r Reader) []*Thread {
	return where(g.labelled[r.ID], func(t *Thread) bool { return t.Owner == r.ID && !t.ghost() })
}

// fits reports whether the thread's own marks allow r to be its client.
func (g *Group) fits(r Reader, t *Thread) bool {
	return (t.reading.ClientID == 0 || r.ServerID == 0 || t.reading.ClientID == r.ServerID) &&
		(t.reading.Heartbeat == 0 || !g.Shared() || r.ID.Foreign() || t.reading.Heartbeat == r.ServerHeartbeat)
}
