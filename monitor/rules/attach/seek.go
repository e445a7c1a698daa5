package attach

import (
	"slices"
	"sort"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/topology"
)

// seeker is a connector without a thread of its own yet, and what it may still own.
type seeker struct {
	Reader
	*prospects
	// unseen are hosts that it may read whose threads cannot be listed.
	unseen []*topology.Host
	how    Evidence
	// short is set when it is among more connectors than there are threads for.
	short bool
}

func hostsOf(threads []*Thread) (hosts []model.HostID) {
	for _, t := range threads {
		if !slices.Contains(hosts, t.Host) {
			hosts = append(hosts, t.Host)
		}
	}
	return hosts
}

// prospects are the threads that a seeker may own. Seekers that are alike share them, so that the work does not grow with the square of a group.
type prospects struct {
	threads []*Thread
	// hosts are where those threads are, and since is a time by which the oldest had begun.
	hosts []model.HostID
	since time.Time
}

func newProspects(threads []*Thread) *prospects {
	p := &prospects{threads: threads, hosts: hostsOf(threads)}
	for i, t := range threads {
		if i == 0 || t.Latest.Before(p.since) {
			p.since = t.Latest
		}
	}
	return p
}

func (s *seeker) mayRead(host model.HostID) bool { return slices.Contains(s.hosts, host) }

func (s *seeker) only(host model.HostID) bool {
	return len(s.unseen) == 0 && len(s.hosts) == 1 && s.hosts[0] == host
}

// dial is all that dialled asks of a reader.
type dial struct {
	name  string
	cache time.Duration
}

// likeness is all that decides which of the loose threads are ownable for a reader.
type likeness struct {
	dial
	foreign   bool
	heartbeat time.Duration
	// anyID is set when it has no server id, and serverID only when a loose thread carries that.
	anyID    bool
	serverID uint32
	// older counts the threads that had begun by its fix, and fixedOn is the host where those may be its own.
	older   int
	fixedOn model.HostID
}

// seekAll narrows down what each seeker may own.
func (g *Group) seekAll(seekers []*seeker, loose []*Thread, result Result) {
	if len(seekers) == 0 {
		return
	}
	likenessOf, dialled, known := g.likenesses(loose), map[dial][]*Thread{}, map[likeness]*prospects{}
	for _, s := range seekers {
		key := dial{s.Dials, s.Policy.NameCache}
		threads, asked := dialled[key]
		if !asked {
			threads = where(loose, func(t *Thread) bool { return g.dialled(s.Reader, t) })
			dialled[key] = threads
		}
		narrow := func() {
			like := likenessOf(s.Reader)
			if known[like] == nil {
				known[like] = newProspects(g.ownable(s.Reader, threads))
			}
			s.prospects = known[like]
		}
		// Where threads are scarce, it may not be on the only host that has any.
		if narrow(); len(s.hosts) > 1 || len(s.hosts) == 1 && len(loose) < len(seekers) {
			if walks := g.fingerprint(s.Reader); len(walks) > 0 {
				result.Walks[s.ID] = walks
			}
			narrow()
		}
		fix := g.memory.Fixes[s.ID]
		if fix != nil && fix.Host != "" {
			s.how = fix.How
		} else if len(threads) < len(loose) {
			s.how = NameHistory
		}
		s.unseen = g.view.Where(func(h *topology.Host) bool {
			return !visible(h) && !h.Down && (fix == nil || fix.Host == h.ID || g.view.MayHaveLed(s.Dials, h, fix.At, g.view.Now, s.Policy.NameCache))
		})
	}
}

func (g *Group) likenesses(loose []*Thread) func(Reader) likeness {
	carried, began := map[uint32]uint32{}, make([]time.Time, len(loose))
	for i, t := range loose {
		carried[t.reading.ClientID], began[i] = t.reading.ClientID, t.Latest
	}
	slices.SortFunc(began, time.Time.Compare)
	return func(r Reader) likeness {
		like := likeness{dial: dial{r.Dials, r.Policy.NameCache}, foreign: r.ID.Foreign(), heartbeat: r.ServerHeartbeat, anyID: r.ServerID == 0, serverID: carried[r.ServerID]}
		if fix := g.memory.Fixes[r.ID]; fix != nil {
			if like.older = sort.Search(len(began), func(i int) bool { return began[i].After(fix.At) }); !fix.Labelled {
				like.fixedOn = fix.Host
			}
		}
		return like
	}
}

// dialled reports whether r's name may have led to the thread's host when it began.
func (g *Group) dialled(r Reader, t *Thread) bool {
	return g.view.MayHaveLed(r.Dials, g.view.Hosts[t.Host], t.Earliest, t.Latest, r.Policy.NameCache)
}

// ownable keeps the threads that their marks, and where r was last fixed, allow to be r's. All that it asks of r must be in likeness.
func (g *Group) ownable(r Reader, threads []*Thread) []*Thread {
	fix := g.memory.Fixes[r.ID]
	return where(threads, func(t *Thread) bool {
		return g.fits(r, t) && (fix == nil || fix.Host == t.Host && !fix.Labelled || t.Latest.After(fix.At))
	})
}
