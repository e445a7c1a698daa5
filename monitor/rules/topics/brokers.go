package topics

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

const (
	// frozenAfter outlasts a pause for garbage collection.
	frozenAfter = 3 * time.Second
	// electionTime is how long Kafka may take to replace a dead leader: ZooKeeper's session lasts 18 s, KRaft's 9 s.
	electionTime = 25 * time.Second
	// sweepLife is how long a sweep counts as the present.
	sweepLife = 20 * time.Second
)

// Broker is one member of the Kafka cluster.
type Broker struct {
	Address string `json:"address"`
	// Answered is set once it has answered. One that never has may just be out of cdcwatch's reach.
	Answered bool `json:"answered,omitempty"`

	// alive is set when its last answer, even a refusal, showed it running.
	alive       bool
	fault       *model.Fault
	silentSince time.Time
}

func (b *Broker) down(now time.Time) bool {
	return b != nil && b.Answered && !b.silentSince.IsZero() && (b.fault.Kind == model.Refused || now.Sub(b.silentSince) >= frozenAfter)
}

func (b *Broker) describe(id model.BrokerID) string {
	state := "does not answer"
	if b.fault != nil && b.fault.Kind == model.Refused {
		state = "is down"
	}
	return fmt.Sprintf("Kafka broker %d at %s %s", id, b.Address, state)
}

func (m *Memory) seeds(fleet Fleet, policy Policy) []string {
	seeds := slices.Clone(policy.Brokers)
	if len(seeds) == 0 {
		for _, c := range fleet.Connectors {
			seeds = append(seeds, c.HistoryBrokers...)
		}
	}
	if len(seeds) == 0 { // the connectors may have gone with the config topic
		return m.Seeds
	}
	slices.Sort(seeds)
	return slices.Compact(seeds)
}

// repointed reports that the config names other brokers than before. Its login is not for those.
func (m *Memory) repointed(seeds []string, policy Policy) bool {
	return len(policy.Brokers) > 0 && !slices.Equal(seeds, m.Seeds)
}

// Addresses lists where to ask for a sign of life.
func (m *Memory) Addresses(fleet Fleet, policy Policy) []string {
	addresses := slices.Clone(m.seeds(fleet, policy))
	if !m.repointed(addresses, policy) {
		for _, b := range m.Brokers {
			addresses = append(addresses, b.Address)
		}
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

// hear takes in the brokers' signs of life.
func (m *Memory) hear(facts Facts, policy Policy) {
	seeds := m.seeds(facts.Fleet, policy)
	if m.repointed(seeds, policy) {
		m.Brokers = map[model.BrokerID]*Broker{}
	}
	m.Seeds = seeds
	m.chooseCluster(facts, policy)
	var newest model.Fact[model.Roster]
	for _, address := range slices.Sorted(maps.Keys(facts.Pulses)) {
		if pulse := facts.Pulses[address]; pulse.Known() && pulse.Value.ClusterID == m.ClusterID && pulse.At.After(newest.At) {
			newest = pulse
		}
	}
	for id, address := range newest.Value.Brokers {
		if m.Brokers[id] == nil || m.Brokers[id].Address != address {
			maps.DeleteFunc(m.Brokers, func(other model.BrokerID, b *Broker) bool {
				return b.Address == address && newest.Value.Brokers[other] == ""
			})
			m.Brokers[id], m.learned = &Broker{Address: address}, true
		}
	}
	for _, b := range m.Brokers {
		pulse := facts.Pulses[b.Address]
		if pulse.At.IsZero() {
			continue
		}
		if b.fault, b.alive = pulse.Fault, pulse.Fault == nil || pulse.Fault.Alive(); b.alive {
			b.silentSince = time.Time{}
		} else if b.silentSince.IsZero() {
			b.silentSince = pulse.At
		}
		if pulse.Known() && !b.Answered {
			b.Answered, m.learned = true, true
		}
	}
}

// chooseCluster keeps to one Kafka cluster. Connectors may name several, and one's topics would look lost in another.
func (m *Memory) chooseCluster(facts Facts, policy Policy) {
	const stranger, successor, same, workers = 0, 1, 2, 3
	best, chosen, stillThere := stranger, m.ClusterID, false
	for _, address := range slices.Sorted(maps.Keys(facts.Pulses)) {
		pulse, rank := facts.Pulses[address], stranger
		switch id := pulse.Value.ClusterID; {
		case !pulse.Known():
		case id == facts.ClusterID:
			rank = workers
		case id == m.ClusterID:
			rank = same
		case m.ClusterID == "" || len(policy.Brokers) > 0 || m.brokerAt(address) != nil:
			rank = successor
		}
		if stillThere = stillThere || rank == same; rank > best {
			best, chosen = rank, pulse.Value.ClusterID
		}
	}
	if chosen != m.ClusterID {
		if stillThere { // nothing is lost: it was the wrong one
			m.switched = true
		}
		m.ClusterID, m.Brokers, m.learned = chosen, map[model.BrokerID]*Broker{}, true
	}
}

func (m *Memory) brokerAt(address string) *Broker {
	for _, b := range m.Brokers {
		if b.Address == address {
			return b
		}
	}
	return nil
}

// Serving returns the address of each broker that is worth a question now.
func (m *Memory) Serving() map[model.BrokerID]string {
	serving := map[model.BrokerID]string{}
	for id, b := range m.Brokers {
		if b.alive && b.fault == nil {
			serving[id] = b.Address
		}
	}
	return serving
}

// allSilent reports that no broker is left to take anything over.
func (m *Memory) allSilent() bool {
	for _, b := range m.Brokers {
		if b.Answered && b.silentSince.IsZero() {
			return false
		}
	}
	return true
}

func (m *Memory) downIDs(now time.Time) []model.BrokerID {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.Brokers)), func(id model.BrokerID) bool { return !m.Brokers[id].down(now) })
}

func (m *Memory) brokersDown(fleet Fleet, policy Policy, now time.Time) (findings []model.Finding) {
	for _, id := range m.downIDs(now) {
		if m.swept.IsZero() && !m.allSilent() && !policy.OneLook {
			continue // who needs it is not known yet
		}
		b, held := m.Brokers[id], 0
		enough := holdsAlone
		if now.Sub(b.silentSince) >= electionTime {
			enough = leads
		}
		for _, c := range fleet.Connectors {
			if m.allSilent() || m.need(c.ID, id) >= enough {
				held++
			}
		}
		finding := model.BrokerDown.About(b.Address, "%s, which holds up %s of %s, whatever Connect says", b.describe(id), model.Count(held, "connector"), policy.Connect)
		if held == 0 && (m.allSilent() || m.shared[id] >= enough) {
			finding.Summary = fmt.Sprintf("%s, and %s needs it", b.describe(id), policy.Connect)
		} else if held == 0 {
			finding = model.BrokerDown.About(b.Address, "%s; other brokers hold the topics of %s", b.describe(id), policy.Connect).As(model.Info).Then("Bring the broker back.")
		}
		findings = append(findings, finding.After(time.Second))
	}
	return findings
}
