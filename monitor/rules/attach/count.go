package attach

import (
	"slices"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/topology"
)

// place answers for every member.
func (g *Group) place(result Result) {
	loose := where(g.threads, func(t *Thread) bool { return t.Owner == "" && !t.ghost() })
	var seekers []*seeker
	var labelled []Reader
	for _, r := range g.members {
		switch {
		case !r.mayHold():
			result.Answers[r.ID] = Answer{}
		case len(g.owned(r)) > 0:
			labelled = append(labelled, r)
		default:
			seekers = append(seekers, &seeker{Reader: r, how: Counting})
		}
	}
	g.seekAll(seekers, loose, result)
	// Those with nothing left to own are detached for certain, and take no part in the count.
	rivals := where(seekers, func(s *seeker) bool { return len(s.threads) > 0 })
	count := g.newTally(rivals)
	allSeen := !slices.ContainsFunc(rivals, func(s *seeker) bool { return len(s.unseen) > 0 })
	if allSeen && g.countable() && len(count.owners) == len(rivals) && g.fillHosts(rivals, count) {
		count = g.newTally(rivals)
	}
	g.Surplus = max(0, len(count.owners)-len(rivals))
	g.countMissing(rivals, count)
	for _, s := range seekers {
		result.Answers[s.ID] = g.answer(s, count)
	}
	for _, r := range labelled {
		result.Answers[r.ID] = g.answerLabelled(r, loose, len(loose) > len(rivals))
	}
	for _, t := range loose {
		if owners := count.owners[t]; owners != nil {
			if owners.Threads++; owners.Threads == 1 {
				g.Loose = append(g.Loose, owners)
			}
		}
	}
}

// tally sets the threads that someone may own against those who may own them.
type tally struct {
	rivals int
	// owners has one value for all the threads of a host that the same rivals may own.
	owners map[*Thread]*Loose
	// threads and contenders count both by host.
	threads, contenders map[model.HostID]int
}

func (g *Group) newTally(rivals []*seeker) tally {
	count := tally{len(rivals), map[*Thread]*Loose{}, map[model.HostID]int{}, map[model.HostID]int{}}
	var distinct []*prospects
	sharers := map[*prospects][]model.ConnectorID{}
	for _, s := range rivals {
		if sharers[s.prospects] = append(sharers[s.prospects], s.ID); len(sharers[s.prospects]) == 1 {
			distinct = append(distinct, s.prospects)
		}
		for _, host := range s.hosts {
			count.contenders[host]++
		}
	}
	nobody := map[model.HostID]*Loose{}
	for _, p := range distinct {
		widened := map[*Loose]*Loose{}
		for _, t := range p.threads {
			before := count.owners[t]
			if before == nil {
				if count.threads[t.Host]++; nobody[t.Host] == nil {
					nobody[t.Host] = &Loose{Host: g.view.Hosts[t.Host]}
				}
				before = nobody[t.Host]
			}
			if widened[before] == nil {
				widened[before] = &Loose{Host: before.Host, Owners: slices.Concat(before.Owners, sharers[p])}
			}
			count.owners[t] = widened[before]
		}
	}
	return count
}

// fillHosts takes a host away from the others once it has as many proved readers as threads. It reports whether it did.
func (g *Group) fillHosts(rivals []*seeker, count tally) (narrowed bool) {
	for changed := true; changed; {
		changed = false
		for _, h := range g.view.All {
			if len(where(rivals, func(s *seeker) bool { return s.only(h.ID) })) != count.threads[h.ID] {
				continue
			}
			elsewhere := map[*prospects]*prospects{}
			for _, s := range rivals {
				if s.mayRead(h.ID) && !s.only(h.ID) {
					if elsewhere[s.prospects] == nil {
						elsewhere[s.prospects] = newProspects(where(s.threads, func(t *Thread) bool { return t.Host != h.ID }))
					}
					s.prospects, s.how, changed, narrowed = elsewhere[s.prospects], Counting, true, true
				}
			}
		}
	}
	return narrowed
}

// countMissing finds more running connectors than threads, on one host or else in all.
func (g *Group) countMissing(rivals []*seeker, count tally) {
	needy := where(rivals, func(s *seeker) bool { return s.mustHold() && len(s.unseen) == 0 })
	short := func(seekers []*seeker, threads int) {
		if len(seekers) > threads {
			g.Missing += len(seekers) - threads
			for _, s := range seekers {
				g.Short, s.short = append(g.Short, s.ID), true
			}
		}
	}
	for _, h := range g.view.All {
		short(where(needy, func(s *seeker) bool { return s.only(h.ID) }), count.threads[h.ID])
	}
	if g.Missing == 0 {
		short(needy, len(count.owners))
	}
	if g.Missing > 0 {
		g.memory.ShortAt[g.User] = g.view.Now
	}
}

// countable reports whether as many threads as connectors means one each. After a shortage, a ghost may fill the gap.
func (g *Group) countable() bool { return g.memory.ShortAt[g.User].IsZero() }

func (g *Group) answer(s *seeker, count tally) Answer {
	if len(s.hosts) == 1 && g.tooSoon(s.Reader, s.threads[0]) {
		landing := g.view.Lead(s.Dials, 0).Hosts
		return Answer{Candidates: g.view.Where(func(h *topology.Host) bool { return s.mayRead(h.ID) || slices.Contains(landing, h) })}
	}
	if len(s.hosts) == 1 && len(s.unseen) == 0 && !s.short {
		// It has a thread if there is one for everybody who may be here, or for everybody.
		if host := s.hosts[0]; count.contenders[host] <= count.threads[host] || count.rivals <= len(count.owners) && g.countable() {
			answer := Answer{Host: g.view.Hosts[host], How: s.how, Since: s.since}
			// After our own start, the fix must go on excluding older threads on this very host.
			if s.Started.IsZero() {
				g.fix(s.Reader, answer)
			}
			return answer
		}
	}
	candidates := g.view.Where(func(h *topology.Host) bool { return s.mayRead(h.ID) || slices.Contains(s.unseen, h) })
	answer := Answer{Candidates: candidates, Unseen: len(s.unseen) > 0}
	if fix := g.memory.Fixes[s.ID]; fix != nil {
		answer.Last = g.view.Hosts[fix.Host]
	}
	return answer
}

// answerLabelled doubts a label while a spare young thread elsewhere may be its owner's
// new one: on an idle server the labelled thread would live on as a ghost.
func (g *Group) answerLabelled(r Reader, loose []*Thread, spare bool) Answer {
	own := g.owned(r)[0]
	successors := where(loose, func(t *Thread) bool {
		return spare && t.Host != own.Host && t.Earliest.After(own.Latest) && g.view.Now.Sub(t.Latest) < g.ghostLife && g.fits(r, t) && g.dialled(r, t)
	})
	if len(successors) > 0 {
		return Answer{Candidates: g.view.Where(func(h *topology.Host) bool { return h.ID == own.Host || slices.Contains(hostsOf(successors), h.ID) })}
	}
	answer := Answer{Host: g.view.Hosts[own.Host], How: own.How, Since: own.Latest, Thread: own}
	g.fix(r, answer)
	return answer
}

// fix remembers an answer. It is dated back, because the thread that was seen may already have been a ghost.
func (g *Group) fix(r Reader, answer Answer) {
	at := answer.Host.ReadAt.Add(-g.ghostLife)
	if answer.Thread != nil {
		at = model.Later(at, answer.Thread.Earliest)
	}
	if old := g.memory.Fixes[r.ID]; old != nil {
		at = model.Later(at, old.At)
	}
	g.memory.Fixes[r.ID] = &Fix{Host: answer.Host.ID, At: at, How: answer.How, Labelled: answer.Thread != nil}
}
