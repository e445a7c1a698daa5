package attach

import (
	"slices"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/topology"
)

// seeker is a connector without a thread of its own yet, and what it may still own.
type seeker struct {
	Reader
	threads []*Thread
	// unseen are hosts that it may read whose threads cannot be listed.
	unseen []*topology.Host
	how    Evidence
}

func (s *seeker) only(host model.HostID) bool {
	return len(s.unseen) == 0 && len(s.threads) > 0 && !slices.ContainsFunc(s.threads, func(t *Thread) bool { return t.Host != host })
}

func (s *seeker) mayRead(host model.HostID) bool {
	return slices.ContainsFunc(s.threads, func(t *Thread) bool { return t.Host == host })
}

// place answers for every member.
func (g *Group) place(result Result) {
	loose := where(g.threads, func(t *Thread) bool { return t.Owner == "" && !t.ghost() })
	var seekers []*seeker
	var labelled []Reader
	for _, r := range g.members {
		switch {
		case len(g.owned(r)) > 0 && r.mayHold():
			labelled = append(labelled, r)
		case !r.mayHold():
			result.Answers[r.ID] = Answer{}
		default:
			seekers = append(seekers, g.seek(r, loose, result))
		}
	}
	// Those with nothing left to own are detached for certain, and take no part in the count.
	rivals := where(seekers, func(s *seeker) bool { return len(s.threads) > 0 })
	wanted := where(loose, func(t *Thread) bool {
		return slices.ContainsFunc(rivals, func(s *seeker) bool { return slices.Contains(s.threads, t) })
	})
	allSeen := !slices.ContainsFunc(rivals, func(s *seeker) bool { return len(s.unseen) > 0 })
	if allSeen && len(wanted) == len(rivals) {
		g.fillHosts(rivals, wanted)
	}
	g.Surplus = max(0, len(wanted)-len(rivals))
	g.countMissing(rivals, wanted)
	for _, s := range seekers {
		result.Answers[s.ID] = g.answer(s, rivals, wanted)
	}
	for _, r := range labelled {
		result.Answers[r.ID] = g.answerLabelled(r, loose, len(loose) > len(rivals))
	}
	for _, t := range wanted {
		entry := Loose{Host: g.view.Hosts[t.Host]}
		for _, s := range rivals {
			if slices.Contains(s.threads, t) {
				entry.Owners = append(entry.Owners, s.ID)
			}
		}
		g.Loose = append(g.Loose, entry)
	}
}

func (g *Group) seek(r Reader, loose []*Thread, result Result) *seeker {
	s := &seeker{Reader: r, how: Counting}
	narrow := func() {
		s.threads = where(loose, func(t *Thread) bool { return g.mayOwn(r, t) })
	}
	narrow()
	if len(s.threads) > 0 && !s.only(s.threads[0].Host) {
		if walks := g.fingerprint(r); len(walks) > 0 {
			result.Walks[r.ID] = walks
		}
		narrow()
	}
	fix := g.memory.Fixes[r.ID]
	if fix != nil && fix.Host != "" {
		s.how = fix.How
	} else if slices.ContainsFunc(loose, func(t *Thread) bool { return !g.dialled(r, t) }) {
		s.how = NameHistory
	}
	s.unseen = g.view.Where(func(h *topology.Host) bool {
		return !visible(h) && !h.Down && (fix == nil || fix.Host == h.ID || g.view.MayHaveLed(r.Dials, h, fix.At, g.view.Now, r.Policy.NameCache))
	})
	return s
}

func threadsOn(threads []*Thread, host model.HostID) int {
	return len(where(threads, func(t *Thread) bool { return t.Host == host }))
}

// fillHosts takes a host away from the others once it has as many proved readers as threads.
func (g *Group) fillHosts(rivals []*seeker, threads []*Thread) {
	for changed := true; changed; {
		changed = false
		for _, h := range g.view.All {
			if len(where(rivals, func(s *seeker) bool { return s.only(h.ID) })) != threadsOn(threads, h.ID) {
				continue
			}
			for _, s := range rivals {
				if s.mayRead(h.ID) && !s.only(h.ID) {
					s.threads = where(s.threads, func(t *Thread) bool { return t.Host != h.ID })
					s.how, changed = Counting, true
				}
			}
		}
	}
}

// countMissing finds more running connectors than threads, on one host or else in all.
func (g *Group) countMissing(rivals []*seeker, threads []*Thread) {
	needy := where(rivals, func(s *seeker) bool { return s.mustHold() && len(s.unseen) == 0 })
	short := func(seekers []*seeker, threads int) {
		if len(seekers) > threads {
			g.Missing += len(seekers) - threads
			for _, s := range seekers {
				g.Short = append(g.Short, s.ID)
			}
		}
	}
	for _, h := range g.view.All {
		short(where(needy, func(s *seeker) bool { return s.only(h.ID) }), threadsOn(threads, h.ID))
	}
	if g.Missing == 0 {
		short(needy, len(threads))
	}
}

func (g *Group) answer(s *seeker, rivals []*seeker, threads []*Thread) Answer {
	if len(s.threads) > 0 && s.only(s.threads[0].Host) && !slices.Contains(g.Short, s.ID) {
		host := s.threads[0].Host
		contenders := where(rivals, func(other *seeker) bool { return other.mayRead(host) })
		// It has a thread if there is one for everybody who may be here, or for everybody.
		if len(contenders) <= threadsOn(threads, host) || len(rivals) <= len(threads) && g.Missing == 0 {
			answer := Answer{Host: g.view.Hosts[host], How: s.how, Since: s.threads[0].Latest}
			for _, t := range s.threads {
				answer.Since = earlier(answer.Since, t.Latest)
			}
			// After our own start, the fix must go on excluding older threads on this very host.
			if s.Started.IsZero() {
				g.fix(s.Reader, answer)
			}
			return answer
		}
	}
	candidates := g.view.Where(func(h *topology.Host) bool { return s.mayRead(h.ID) || slices.Contains(s.unseen, h) })
	return Answer{Candidates: candidates, Unseen: len(s.unseen) > 0}
}

// answerLabelled doubts a label while a spare young thread elsewhere may be its owner's
// new one: on an idle server the labelled thread would live on as a ghost.
func (g *Group) answerLabelled(r Reader, loose []*Thread, spare bool) Answer {
	own := g.owned(r)[0]
	successors := where(loose, func(t *Thread) bool {
		return spare && t.Host != own.Host && t.Earliest.After(own.Latest) && g.view.Now.Sub(t.Latest) < g.ghostLife() && g.fits(r, t) && g.dialled(r, t)
	})
	if len(successors) > 0 {
		return Answer{Candidates: g.view.Where(func(h *topology.Host) bool { return h.ID == own.Host || threadsOn(successors, h.ID) > 0 })}
	}
	answer := Answer{Host: g.view.Hosts[own.Host], How: own.How, Since: own.Latest, Thread: own}
	g.fix(r, answer)
	return answer
}

// fix remembers an answer. It is dated back, because the thread that was seen may already have been a ghost.
func (g *Group) fix(r Reader, answer Answer) {
	at := answer.Host.ReadAt.Add(-g.ghostLife())
	if answer.Thread != nil {
		at = later(at, answer.Thread.Earliest)
	}
	if old := g.memory.Fixes[r.ID]; old != nil {
		at = later(at, old.At)
	}
	g.memory.Fixes[r.ID] = &Fix{Host: answer.Host.ID, At: at, How: answer.How}
}
