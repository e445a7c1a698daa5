package topics

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

const (
	// inTurnAtOnce is about how many unchanged partitions have their witness looked up in one sweep.
	inTurnAtOnce = 1000
	// orphanLife is how long a topic is still read once nothing names it: its connector may have gone with the config topic.
	orphanLife = 30 * time.Second
)

// Topic is one watched topic.
type Topic struct {
	Role Role `json:"role"`
	// Partitions is indexed by number.
	Partitions []Trace `json:"partitions"`

	owners   []model.ConnectorID
	orphaned time.Time
	layout   model.TopicLayout
	// fault is why the last sweep did not see all of its ends, and unreadable why its records are refused.
	fault, unreadable *model.Fault
}

// Sweep is one reading of all watched partitions. The caller fills in Commits and the leaders' answers.
type Sweep struct {
	Leaders      map[model.BrokerID]*Leader
	WantsCommits bool
	// Groups are those that are known to have had commits.
	Groups  []string
	Commits model.Fact[model.Commits]

	fleet  Fleet
	layout model.Layout
	began  time.Time
	// unsettled is set when a further loss may come to light in the next sweep.
	unsettled bool
	ends      map[model.Partition]int64
}

// Pause is the time from one sweep to the next. Their cost grows with the partitions.
func (m *Memory) Pause() time.Duration {
	if m.hurried {
		return confirmAfter + 100*time.Millisecond
	}
	return min(max(2*time.Second, time.Duration(m.partitions)*time.Millisecond), 6*time.Second)
}

// Expected lists the topics of which a layout must say whether they exist.
func (m *Memory) Expected() []string {
	return slices.AppendSeq(make([]string, 0, len(m.Topics)), maps.Keys(m.Topics))
}

// Plan chooses the topics to watch, and says what to read of them. It returns nil when the layout is of no use.
func (m *Memory) Plan(layout model.Fact[model.Layout], fleet Fleet, policy Policy) *Sweep {
	if !layout.Known() || layout.Value.ClusterID != m.ClusterID {
		m.sweepFault = layout.Fault
		return nil
	}
	s := &Sweep{Leaders: map[model.BrokerID]*Leader{}, fleet: fleet, layout: layout.Value, began: layout.At}
	m.chooseTopics(s, policy)
	s.WantsCommits, s.Groups = !policy.OneLook && m.commitsDue(s.began), m.knownGroups()
	serving, turns := m.Serving(), m.watched/inTurnAtOnce+1
	m.sweeps++
	for id := range serving {
		s.Leaders[id] = &Leader{now: s.began, forgetful: policy.OneLook}
		if last := m.readings[id]; last != nil {
			s.Leaders[id].Readings = last.Readings[:0]
		}
	}
	m.readings = s.Leaders
	for name, t := range m.vitalFirst {
		t.fault = t.layout.Fault
		for number, replicas := range t.layout.Partitions {
			if number == len(t.Partitions) {
				t.Partitions = append(t.Partitions, Trace{})
			}
			if serving[replicas.Leader] == "" {
				t.fault = &model.Fault{Kind: model.Busy, Text: "a partition has no leader that answers"}
				continue
			}
			leader, trace := s.Leaders[replicas.Leader], t.Partitions[number]
			leader.Readings = append(leader.Readings, Reading{
				Partition: model.Partition{Topic: name, Number: int32(number)}, topic: t, before: trace, epoch: replicas.Epoch, vital: t.Role.vital(),
				inTurn:     (int(trace.Witness.Hash>>1)+number+m.sweeps)%turns == 0,
				wantsStart: policy.OneLook && (t.Role == History || t.Role == Configs),
			})
		}
	}
	return s
}

// vitalFirst orders the topics, because a read that runs out of time leaves out the last.
func (m *Memory) vitalFirst(yield func(string, *Topic) bool) {
	for _, vital := range []bool{true, false} {
		for name, t := range m.Topics {
			if t.Role.vital() == vital && !yield(name, t) {
				return
			}
		}
	}
}

// Absorb takes in a sweep's answers. It returns the topics whose witness expired while cdcwatch was down.
func (m *Memory) Absorb(s *Sweep, policy Policy) (unproved []string) {
	m.renewFlows(s)
	m.hurried, m.hints, s.ends = false, nil, map[model.Partition]int64{}
	awaited := m.awaitedEnds()
	for _, id := range slices.Sorted(maps.Keys(s.Leaders)) {
		m.noteLogDirs(id, s.Leaders[id].LogDirs, s.began)
		for i := range s.Leaders[id].Readings {
			r := &s.Leaders[id].Readings[i]
			if r.end.Fault == nil && awaited[r.Partition] {
				s.ends[r.Partition] = r.end.Offset
			}
			if m.absorbReading(s, id, r, policy); r.witness.Presence == model.Absent && r.before.intact.IsZero() {
				unproved = append(unproved, r.Topic)
			}
		}
	}
	m.absorbMissing(s, policy)
	m.weighBrokers(s)
	m.announce(s, policy)
	m.absorbCommits(s)
	m.swept, m.sweepFault = s.began, nil
	m.unreadTopics, m.unreadFault = m.unread()
	m.coverage = m.cover(policy)
	slices.Sort(unproved)
	return slices.Compact(unproved)
}

func (m *Memory) absorbReading(s *Sweep, leader model.BrokerID, r *Reading, policy Policy) {
	t := r.topic
	trace := &t.Partitions[r.Number]
	if r.end.Fault != nil {
		t.fault = r.end.Fault
		return
	}
	for _, id := range t.owners {
		if f := m.flows[id]; r.end.Offset > trace.End && f.watched.Before(s.began) {
			f.grew(t.Role, s.began)
		}
	}
	if r.wantsStart && r.start.Fault == nil && r.start.Offset == 0 && r.start.Epoch > 0 && r.end.Offset > 0 {
		m.hints = append(m.hints, model.TopicSuspect.About(r.Topic, "the first record of the %s topic %s was written under leader epoch %d, not 0", t.Role, r.Topic, r.start.Epoch))
	}
	how := r.loss()
	if t.Role == Configs && r.end.Offset == 0 && len(s.fleet.Connectors) > 0 && m.Resets[Configs].IsZero() {
		how = cmp.Or(how, "it is empty, although Connect lists connectors")
	}
	if how != "" {
		s.ends[r.Partition] = r.end.Offset
		m.suspect(s, Loss{Partition: r.Partition, Broker: leader, How: how}, confirmAfter, policy)
		return
	}
	if fault := cmp.Or(r.witness.Fault, r.latest.Fault); fault != nil && fault.Kind == model.Rejected {
		t.unreadable = fault
	} else if r.witness.Presence != model.Unread || r.latest.Presence != model.Unread {
		t.unreadable = nil
	}
	settled := r.advance(trace, s.began)
	unwitnessed := r.wantsRecord && !r.before.witnessed()
	if t.unreadable == nil && !settled {
		s.unsettled, m.hurried = true, true
	}
	m.learned = m.learned || unwitnessed && trace.witnessed()
	m.advanced = m.advanced || trace.End != r.before.End || trace.Witness != r.before.Witness
}

// absorbMissing deals with the partitions that Kafka no longer has.
func (m *Memory) absorbMissing(s *Sweep, policy Policy) {
	for name, t := range m.Topics {
		found := t.layout
		s.unsettled = s.unsettled || t.fault != nil && t.fault.Kind != model.Rejected
		if found.Fault != nil || len(t.Partitions) == len(found.Partitions) && !found.Missing {
			continue
		}
		remembered := false
		for number := len(found.Partitions); number < len(t.Partitions); number++ {
			if p := (model.Partition{Topic: name, Number: int32(number)}); t.Partitions[number].End > 0 {
				m.suspect(s, Loss{Partition: p, Broker: model.NoLeader, How: "it no longer exists"}, missingAfter, policy)
			}
			remembered = remembered || t.Partitions[number].End > 0
		}
		if remembered {
			continue
		}
		if t.Partitions = t.Partitions[:len(found.Partitions)]; found.Missing && len(m.Pending) == 0 {
			delete(m.Topics, name)
		}
	}
}
