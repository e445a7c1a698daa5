package topics

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

const (
	// A loss must be seen twice, this far apart. A broker can lag in hearing of a new topic, so a missing one takes longer.
	confirmAfter, missingAfter = time.Second, 3 * time.Second
	// gatherFor is the longest that a confirmed loss waits for others, and for the consumer groups.
	gatherFor = 4 * time.Second
	// many is the number of topics from which one finding stands for all.
	many = 4
)

// Loss is one partition that has lost its records.
type Loss struct {
	model.Partition
	Role   Role           `json:"role"`
	Broker model.BrokerID `json:"broker"`
	How    string         `json:"how"`
	Found  time.Time      `json:"found"`

	// intact is when it was last seen whole, if in this run.
	intact time.Time
}

// Incident is the losses behind one finding, until someone acknowledges it.
type Incident struct {
	Losses  []Loss `json:"losses"`
	Episode int    `json:"episode"`
	// Commits are those from before the loss. They are kept until the groups have been read after it.
	Commits model.Commits `json:"commits,omitzero"`
	Groups  Groups        `json:"groups,omitzero"`
	Finding model.Finding `json:"finding"`

	// told is when it last fired in this run.
	told time.Time
}

// suspect notes a loss, and takes it as true when an earlier sweep saw it too.
func (m *Memory) suspect(s *Sweep, loss Loss, patience time.Duration, policy Policy) {
	t := m.Topics[loss.Topic]
	trace := &t.Partitions[loss.Number]
	if trace.suspected.IsZero() {
		trace.suspected = s.began
	}
	if m.hurried = true; s.began.Sub(trace.suspected) < patience && !policy.OneLook {
		s.unsettled = true
		return
	}
	loss.Role, loss.Found, loss.intact = t.Role, s.began, trace.intact
	m.Pending, m.learned = append(m.Pending, loss), true
	*trace = Trace{End: s.ends[loss.Partition], intact: s.began}
	if (t.Role == Configs || t.Role == Offsets) && t.orphaned.IsZero() {
		m.Resets[t.Role] = s.began
	}
}

// announce turns the pending losses into incidents, once no more are expected.
func (m *Memory) announce(s *Sweep, policy Policy) {
	complete := !s.unsettled && s.Commits.Known() || policy.OneLook
	if len(m.Pending) > 0 && (complete || s.began.Sub(m.Pending[0].Found) >= gatherFor) {
		// Whoever deletes a connector may delete its topics too.
		configsLost := s.began.Sub(m.Resets[Configs]) <= orphanLife
		losses := slices.DeleteFunc(m.Pending, func(l Loss) bool {
			t := m.Topics[l.Topic]
			return (t == nil || !t.orphaned.IsZero()) && !configsLost
		})
		m.Pending, m.learned = nil, true
		m.file(s, losses, policy)
	}
	m.hurried = m.hurried || len(m.Pending) > 0
	for subject, incident := range m.Incidents {
		if incident.Commits != nil && s.Commits.Known() || incident.Finding.Code == "" {
			if s.Commits.Known() {
				incident.Groups, incident.Commits = incident.Groups.with(affectedGroups(incident, s)), nil
			}
			incident.Finding, m.learned = m.describe(subject, incident, policy), true
		}
	}
}

func (m *Memory) file(s *Sweep, losses []Loss, policy Policy) {
	bySubject := map[string][]Loss{}
	// What had yet to be read when many topics were found lost belongs with those.
	for _, subject := range slices.Sorted(maps.Keys(m.Incidents)) {
		if incident := m.Incidents[subject]; len(topicsOf(incident.Losses)) >= many {
			losses = slices.DeleteFunc(losses, func(l Loss) bool {
				_, again := slices.BinarySearchFunc(incident.Losses, l, byPartition)
				late := !again && l.intact.Before(incident.told)
				if late {
					bySubject[subject] = append(bySubject[subject], l)
				}
				return late
			})
		}
	}
	for subject, late := range bySubject {
		if incident := m.extend(subject, late, policy); slices.ContainsFunc(late, func(l Loss) bool { return l.Role.vital() }) {
			incident.Episode++ // the advice has changed
		}
	}
	clear(bySubject)
	if len(topicsOf(losses)) >= many {
		subject := policy.subject()
		if ids := brokersOf(losses); len(ids) == 1 && m.Brokers[ids[0]] != nil {
			subject = m.Brokers[ids[0]].Address
		}
		bySubject[subject] = losses
	} else {
		for _, l := range losses {
			bySubject[l.Topic] = append(bySubject[l.Topic], l)
		}
	}
	for subject, losses := range bySubject {
		incident := m.extend(subject, losses, policy)
		incident.Episode++
		incident.told = s.began
	}
}

func (m *Memory) extend(subject string, losses []Loss, policy Policy) *Incident {
	incident := cmp.Or(m.Incidents[subject], &Incident{})
	m.Incidents[subject] = incident
	all := map[model.Partition]Loss{}
	for _, l := range slices.Concat(incident.Losses, losses) {
		all[l.Partition] = l
	}
	incident.Losses = slices.SortedFunc(maps.Values(all), byPartition)
	incident.Finding = model.Finding{} // to be written anew
	if !policy.OneLook {
		commits := m.commitsAtStake(incident.Losses)
		maps.Copy(commits, incident.Commits)
		incident.Commits = commits
	}
	return incident
}

// Ack closes the finding about a subject's losses, and reports whether there was one.
func (m *Memory) Ack(subject string) bool {
	_, open := m.Incidents[subject]
	delete(m.Incidents, subject)
	return open
}

func byPartition(a, b Loss) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Number, b.Number))
}

func topicsOf(losses []Loss) (names []string) {
	for _, l := range losses {
		names = append(names, l.Topic)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func brokersOf(losses []Loss) (ids []model.BrokerID) {
	for _, l := range losses {
		if l.Broker != model.NoLeader && !slices.Contains(ids, l.Broker) {
			ids = append(ids, l.Broker)
		}
	}
	slices.Sort(ids)
	return ids
}
