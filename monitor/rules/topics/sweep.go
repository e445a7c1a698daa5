package topics

import (
	"maps"
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

// Topic is one watched topic.
type Topic struct {
	Role Role `json:"role"`
	// Partitions is indexed by number.
	Partitions []Trace `json:"partitions"`

	owners []model.ConnectorID
	// fault is why the last sweep did not see all of it.
	fault *model.Fault
}

// Trace is what is remembered of one partition.
type Trace struct {
	End int64 `json:"end"`
}

// Reading is one partition in one sweep.
type Reading struct {
	model.Partition
	End model.OffsetAnswer
}

// Sweep is one reading of all watched partitions.
type Sweep struct {
	// Readings holds what to ask each leader. The caller fills in the answers.
	Readings map[model.BrokerID][]Reading

	fleet  Fleet
	layout model.Layout
	began  time.Time
}

// Pause is the time between sweeps, whose cost grows with the partitions.
func (m *Memory) Pause() time.Duration {
	return min(max(2*time.Second, time.Duration(m.partitions)*time.Millisecond), 5*time.Second)
}

// Expected lists the topics of which a layout must say whether they exist.
func (m *Memory) Expected() []string { return slices.Collect(maps.Keys(m.Topics)) }

// Plan chooses the topics to watch, and says what to read of them. It returns nil when the layout is of no use.
func (m *Memory) Plan(layout model.Fact[model.Layout], fleet Fleet, policy Policy) *Sweep {
	if !layout.Known() || layout.Value.ClusterID != m.ClusterID {
		m.sweepFault = layout.Fault
		return nil
	}
	s := &Sweep{Readings: map[model.BrokerID][]Reading{}, fleet: fleet, layout: layout.Value, began: layout.At}
	claims, serving := m.claims(fleet, policy), m.Serving()
	if m.Topics == nil {
		m.Topics = map[string]*Topic{}
	}
	m.partitions = 0
	for name, found := range s.layout.Topics {
		m.partitions += len(found.Partitions)
		claim := claims.of(name)
		if claim.role == "" || found.Missing {
			delete(m.Topics, name)
			continue
		}
		if m.Topics[name] == nil {
			m.Topics[name] = &Topic{}
		}
		t := m.Topics[name]
		t.Role, t.owners, t.fault = claim.role, claim.owners, found.Fault
		for number, replicas := range found.Partitions {
			if number == len(t.Partitions) {
				t.Partitions = append(t.Partitions, Trace{})
			}
			if serving[replicas.Leader] == "" {
				t.fault = &model.Fault{Kind: model.Busy, Text: "a partition has no leader that answers"}
				continue
			}
			s.Readings[replicas.Leader] = append(s.Readings[replicas.Leader], Reading{Partition: model.Partition{Topic: name, Number: int32(number)}})
		}
	}
	return s
}

// Absorb takes in a sweep's answers.
func (m *Memory) Absorb(s *Sweep) {
	m.renewFlows(s)
	for _, readings := range s.Readings {
		for _, r := range readings {
			t := m.Topics[r.Topic]
			if r.End.Fault != nil {
				t.fault = r.End.Fault
				continue
			}
			for _, id := range t.owners {
				if f := m.flows[id]; r.End.Offset > t.Partitions[r.Number].End && f.watched.Before(s.began) {
					f.grew(t.Role, s.began)
				}
			}
			t.Partitions[r.Number].End = r.End.Offset
		}
	}
	m.weighBrokers(s)
	m.swept, m.sweepFault = s.began, nil
}

// weighBrokers works out who needs which broker, and forgets one that has left and holds nothing.
func (m *Memory) weighBrokers(s *Sweep) {
	m.shared = needs{}
	holders := map[model.BrokerID]bool{}
	for _, replicas := range s.layout.Topics[commitsTopic].Partitions {
		if replicas.Leader == model.NoLeader || len(replicas.InSync) <= 1 { // any of them may hold the workers' group
			m.shared.add(replicas)
		}
	}
	for name, t := range m.Topics {
		for _, id := range t.owners {
			if t.fault != nil {
				m.flows[id].fault = &model.Fault{Kind: t.fault.Kind, Text: "topic " + name + ": " + t.fault.Text}
			}
		}
		for _, replicas := range s.layout.Topics[name].Partitions {
			if t.Role.ofWorker() {
				m.shared.add(replicas)
			}
			for _, id := range t.owners {
				m.flows[id].needs.add(replicas)
			}
			for _, id := range replicas.All {
				holders[id] = true
			}
		}
	}
	maps.DeleteFunc(m.Brokers, func(id model.BrokerID, _ *Broker) bool {
		return s.layout.Brokers[id] == "" && !holders[id] && m.shared[id] == 0
	})
}

// unread lists the topics that the last sweep did not see all of, with one of the reasons.
func (m *Memory) unread() (names []string, fault *model.Fault) {
	for name, t := range m.Topics {
		if t.fault != nil {
			names = append(names, name)
		}
	}
	if slices.Sort(names); len(names) > 0 {
		fault = m.Topics[names[0]].fault
	}
	return names, fault
}
