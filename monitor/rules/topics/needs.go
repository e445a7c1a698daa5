package topics

import (
	"maps"

	"cdcwatch/monitor/model"
)

// dependence is how much a set of partitions rests on one broker.
type dependence int

const (
	// leads: another replica can take over.
	leads dependence = iota + 1
	// holdsAlone: none can.
	holdsAlone
	// offline: the partition has no leader at all.
	offline
)

type needs map[model.BrokerID]dependence

func (n needs) add(r model.Replicas) {
	switch {
	case r.Leader == model.NoLeader:
		for _, id := range r.All {
			n[id] = offline
		}
	case len(r.InSync) <= 1:
		n[r.Leader] = max(n[r.Leader], holdsAlone)
	default:
		n[r.Leader] = max(n[r.Leader], leads)
	}
}

// need is how much a connector, with its worker, rests on a broker.
func (m *Memory) need(connector model.ConnectorID, id model.BrokerID) dependence {
	need := m.shared[id]
	if f := m.flows[connector]; f != nil {
		need = max(need, f.needs[id])
	}
	return need
}

// weighBrokers works out who needs which broker, and forgets one that has left and holds nothing.
func (m *Memory) weighBrokers(s *Sweep) {
	m.shared, m.anyone = needs{}, needs{}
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
		for _, replicas := range t.layout.Partitions {
			if m.anyone.add(replicas); t.Role.ofWorker() {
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
