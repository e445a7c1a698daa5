package topics

import (
	"maps"
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

// Fate is what a loss means for a consumer group.
type Fate string

// The fates, in the words of the finding.
const (
	PastEnd  Fate = "whose commits lie past the end"
	WillSkip Fate = "that will skip records"
	MaySkip  Fate = "that may skip records"
	Vanished Fate = "whose commits vanished"
)

// Groups names consumer groups by their fate.
type Groups map[Fate][]string

func (g Groups) with(more Groups) Groups {
	all := Groups{}
	for _, some := range []Groups{g, more} {
		for fate, names := range some {
			all[fate] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(all[fate], names))))
		}
	}
	return all
}

// commitsDue reads the groups at once around a loss, and otherwise as seldom as their number asks.
func (m *Memory) commitsDue(now time.Time) bool {
	for _, incident := range m.Incidents {
		if incident.Commits != nil {
			return true
		}
	}
	return m.hurried || now.Sub(m.commitsRead) >= min(time.Duration(m.commitCount)*5*time.Millisecond, 5*time.Minute)
}

func (m *Memory) knownGroups() []string {
	known := map[string]bool{}
	add := func(commits model.Commits) {
		for _, groups := range commits {
			for group := range groups {
				known[group] = true
			}
		}
	}
	add(m.Commits)
	for _, incident := range m.Incidents {
		add(incident.Commits)
	}
	return slices.Sorted(maps.Keys(known))
}

// absorbCommits remembers commits only from a sweep that shows them to be from before any loss.
func (m *Memory) absorbCommits(s *Sweep) {
	if !s.WantsCommits {
		return
	}
	if m.commitsRead = s.began; !s.Commits.Known() {
		return
	}
	m.commitCount = 0
	kept := model.Commits{}
	for name, groups := range s.Commits.Value {
		for _, offsets := range groups {
			m.commitCount += len(offsets)
		}
		if m.Topics[name] != nil {
			kept[name] = groups
		}
	}
	if s.unsettled || len(m.Pending) > 0 {
		return
	}
	for name, groups := range kept {
		m.learned = m.learned || len(groups) > len(m.Commits[name])
		m.advanced = m.advanced || !maps.EqualFunc(groups, m.Commits[name], maps.Equal)
	}
	m.Commits = kept
}

// commitsAtStake is never nil.
func (m *Memory) commitsAtStake(losses []Loss) model.Commits {
	names, commits := topicsOf(losses), model.Commits{}
	_, all := slices.BinarySearch(names, commitsTopic)
	for name, groups := range m.Commits {
		if _, lost := slices.BinarySearch(names, name); lost || all {
			commits[name] = groups
		}
	}
	return commits
}

// awaitedEnds are those of the lost partitions whose groups have yet to be judged.
func (m *Memory) awaitedEnds() map[model.Partition]bool {
	awaited := map[model.Partition]bool{}
	add := func(losses []Loss) {
		for _, l := range losses {
			awaited[l.Partition] = true
		}
	}
	add(m.Pending)
	for _, incident := range m.Incidents {
		if incident.Commits != nil {
			add(incident.Losses)
		}
	}
	return awaited
}

// affectedGroups leaves out a group whose commit went back: it has begun again, and skips nothing.
func affectedGroups(incident *Incident, s *Sweep) Groups {
	groups, now := Groups{}, s.Commits.Value
	for _, l := range incident.Losses {
		end, endKnown := s.ends[l.Partition]
		for group, offsets := range now[l.Topic] {
			commit, fate := offsets[l.Number], MaySkip
			before, remembered := incident.Commits[l.Topic][group][l.Number]
			switch {
			case endKnown && commit > end:
				fate = PastEnd
			case commit == 0 || commit < before:
				continue
			case remembered && commit == before:
				fate = WillSkip
			}
			groups[fate] = append(groups[fate], group)
		}
	}
	for topic, before := range incident.Commits {
		for group, offsets := range before {
			for number := range offsets {
				if _, kept := now[topic][group][number]; !kept {
					groups[Vanished] = append(groups[Vanished], group)
				}
			}
		}
	}
	return groups
}
