package attach

import (
	"slices"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/topology"
)

// seeker is a connector without a thread of its own yet, and what it may still own.
type seeker struct {
	Reader
	threads []*Thread
	// hosts are where those threads are.
	hosts []model.HostID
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

func (s *seeker) keep(threads []*Thread) { s.threads, s.hosts = threads, hostsOf(threads) }

func (s *seeker) mayRead(host model.HostID) bool { return slices.Contains(s.hosts, host) }

func (s *seeker) only(host model.HostID) bool {
	return len(s.unseen) == 0 && len(s.hosts) == 1 && s.hosts[0] == host
}

// seekAll narrows down what each seeker may own. It asks a name's history once for all who dial it.
func (g *Group) seekAll(seekers []*seeker, loose []*Thread, result Result) {
	type dial struct {
		name  string
		cache time.Duration
	}
	dialled := map[dial][]*Thread{}
	for _, s := range seekers {
		key := dial{s.Dials, s.Policy.NameCache}
		threads, asked := dialled[key]
		if !asked {
			threads = where(loose, func(t *Thread) bool { return g.dialled(s.Reader, t) })
			dialled[key] = threads
		}
		s.keep(g.ownable(s.Reader, threads))
		// Where threads are scarce, it may not be on the only host that has any.
		if len(s.hosts) > 1 || len(s.hosts) == 1 && len(loose) < len(seekers) {
			if walks := g.fingerprint(s.Reader); len(walks) > 0 {
				result.Walks[s.ID] = walks
			}
			s.keep(g.ownable(s.Reader, threads))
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

// dialled reports whether r's name may have led to the thread's host when it began.
func (g *Group) dialled(r Reader, t *Thread) bool {
	return g.view.MayHaveLed(r.Dials, g.view.Hosts[t.Host], t.Earliest, t.Latest, r.Policy.NameCache)
}

// ownable keeps the threads that their marks, and where r was last fixed, allow to be r's.
func (g *Group) ownable(r Reader, threads []*Thread) []*Thread {
	fix := g.memory.Fixes[r.ID]
	return where(threads, func(t *Thread) bool {
		return g.fits(r, t) && (fix == nil || fix.Host == t.Host && !fix.Labelled || t.Latest.After(fix.At))
	})
}
