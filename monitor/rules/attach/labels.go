package attach

import (
	"cmp"
	"slices"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/topology"
)

// Group is the connectors of one cluster that share a MySQL user.
type Group struct {
	User string
	// Missing is how many running connectors lack a thread, without it being known which. They are among Short.
	Missing int
	Short   []model.ConnectorID
	// Loose are the threads that no connector is proved to own.
	Loose []Loose
	// Surplus is how many of them must be ghosts or strangers.
	Surplus int

	members []Reader
	threads []*Thread
	memory  *Memory
	view    *topology.View
}

// Loose is a thread with the connectors that may own it.
type Loose struct {
	Host   *topology.Host
	Owners []model.ConnectorID
}

// Shared reports whether more than one connector uses this MySQL user.
func (g *Group) Shared() bool { return len(g.members) > 1 }

// ghostLife is how long a ghost can last: two heartbeat periods, and a margin.
func (g *Group) ghostLife() (life time.Duration) {
	for _, r := range g.members {
		life = max(life, 2*r.ServerHeartbeat+10*time.Second)
	}
	return life
}

// label binds threads to connectors wherever evidence names the very thread.
func (g *Group) label() {
	for _, r := range g.members {
		g.orphanStopped(r)
	}
	for _, t := range g.threads {
		if t.ghost() && g.view.Now.Sub(t.Orphaned) > g.ghostLife() {
			t.Orphaned, t.Owner, t.How, t.Stranger = time.Time{}, "", "", true
		}
		if owner, how := g.mark(t); owner != "" && (t.Owner != owner || t.How == OwnUser && g.Shared()) {
			t.Owner, t.How, t.Stranger = owner, how, false
		}
	}
	for _, r := range g.members {
		g.claim(r)
	}
	g.labelByUser()
	for _, r := range g.members {
		g.keepYoungest(r)
	}
	// Only now has it turned out that the older thread of a cold start is too old for a ghost.
	if slices.ContainsFunc(g.threads, func(t *Thread) bool { return t.ghost() && g.view.Now.Sub(t.Orphaned) > g.ghostLife() }) {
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
	if owners := where(g.members, func(r Reader) bool { return r.ServerID == t.reading.ClientID }); len(owners) == 1 && t.reading.ClientID != 0 {
		return owners[0].ID, ErrorLog
	}
	if owners := where(g.members, func(r Reader) bool { return r.ServerHeartbeat == t.reading.Heartbeat }); len(owners) == 1 && g.Shared() && t.reading.Heartbeat != 0 {
		return owners[0].ID, Keepalive
	}
	return "", ""
}

// claim gives a connector the one thread that has appeared since cdcwatch started its task.
func (g *Group) claim(r Reader) {
	if r.Started.IsZero() || slices.ContainsFunc(g.threads, func(t *Thread) bool { return t.Owner == r.ID && t.Latest.After(r.Started) }) {
		return
	}
	g.memory.Fixes[r.ID] = &Fix{At: r.Started}
	fresh := where(g.threads, func(t *Thread) bool { return t.Owner == "" && !t.ghost() && g.mayOwn(r, t) })
	if len(fresh) == 1 {
		fresh[0].Owner, fresh[0].How, fresh[0].Stranger = r.ID, OwnMove, false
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
	return where(g.threads, func(t *Thread) bool { return t.Owner == r.ID && !t.ghost() })
}

// fits reports whether the thread's own marks allow r to be its client.
func (g *Group) fits(r Reader, t *Thread) bool {
	return (t.reading.ClientID == 0 || r.ServerID == 0 || t.reading.ClientID == r.ServerID) &&
		(t.reading.Heartbeat == 0 || !g.Shared() || t.reading.Heartbeat == r.ServerHeartbeat)
}

// dialled reports whether r's name may have led to the thread's host when it began.
func (g *Group) dialled(r Reader, t *Thread) bool {
	return g.view.MayHaveLed(r.Dials, g.view.Hosts[t.Host], t.Earliest, t.Latest, r.Policy.NameCache)
}

// mayOwn applies all that is known of r to one thread.
func (g *Group) mayOwn(r Reader, t *Thread) bool {
	fix := g.memory.Fixes[r.ID]
	return g.fits(r, t) && g.dialled(r, t) && (fix == nil || fix.Host == t.Host || t.Latest.After(fix.At))
}
