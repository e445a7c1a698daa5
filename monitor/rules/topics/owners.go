package topics

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"cdcwatch/monitor/model"
)

// Role is why a topic is watched.
type Role string

// The roles.
const (
	Data      Role = "data"
	Heartbeat Role = "heartbeat"
	History   Role = "history"
	// Other is for a connector's topics that hold no rows, and for those that the config lists.
	Other   Role = "other"
	Configs Role = "config"
	Offsets Role = "offsets"
	Status  Role = "status"
)

func (r Role) ofWorker() bool { return r == Configs || r == Offsets || r == Status }

// commitsTopic is where Kafka keeps its groups, Connect's among them.
const commitsTopic = "__consumer_offsets"

type claim struct {
	role   Role
	owners []model.ConnectorID
}

// claims tells whose a topic is, by its name.
type claims struct {
	named    map[string]claim
	prefixes map[string][]model.ConnectorID
	globs    []string
}

// WorkerTopics returns Connect's own topics, as far as they are known.
func (m *Memory) WorkerTopics(policy Policy) model.WorkerTopics {
	return model.WorkerTopics{
		Configs: cmp.Or(policy.Worker.Configs, m.Worker.Configs),
		Offsets: cmp.Or(policy.Worker.Offsets, m.Worker.Offsets),
		Status:  cmp.Or(policy.Worker.Status, m.Worker.Status),
	}
}

func (m *Memory) claims(fleet Fleet, policy Policy) claims {
	c := claims{named: map[string]claim{}, prefixes: map[string][]model.ConnectorID{}, globs: policy.Topics}
	name := func(topic string, role Role, owners ...model.ConnectorID) {
		if before := c.named[topic]; topic != "" {
			c.named[topic] = claim{cmp.Or(before.role, role), append(before.owners, owners...)}
		}
	}
	worker := m.WorkerTopics(policy)
	name(worker.Configs, Configs)
	name(worker.Offsets, Offsets)
	name(worker.Status, Status)
	for _, connector := range fleet.Connectors {
		c.prefixes[connector.Prefix] = append(c.prefixes[connector.Prefix], connector.ID)
		name(connector.HistoryTopic, History, connector.ID)
		name(connector.HeartbeatTopic, Heartbeat, connector.ID)
		name(connector.Prefix, Other, connector.ID)
		name(connector.Prefix+".transaction", Other, connector.ID)
		for _, topic := range m.Routes[connector.ID] {
			name(topic, Data, connector.ID)
		}
	}
	return c
}

// of returns no role for a topic that is not watched.
func (c claims) of(topic string) claim {
	if named, found := c.named[topic]; found {
		return named
	}
	// Rows go to prefix.database.table, and a prefix may hold dots itself.
	for dots, end := 0, strings.LastIndexByte(topic, '.'); end > 0; end = strings.LastIndexByte(topic[:end], '.') {
		if dots++; dots >= 2 && c.prefixes[topic[:end]] != nil {
			return claim{Data, c.prefixes[topic[:end]]}
		}
	}
	if c.listed(topic) {
		return claim{role: Other}
	}
	return claim{}
}

func (c claims) listed(topic string) bool {
	return slices.ContainsFunc(c.globs, func(glob string) bool {
		matches, _ := path.Match(glob, topic) // patterns are checked on loading
		return matches
	})
}

// Route records which topics Connect lists for a connector. That list is lost with the status topic, so an empty one replaces none.
func (m *Memory) Route(id model.ConnectorID, topics []string) {
	topics = slices.Sorted(slices.Values(topics))
	if before, known := m.Routes[id]; known && (len(topics) == 0 || slices.Equal(before, topics)) {
		return
	}
	if m.Routes == nil {
		m.Routes = map[model.ConnectorID][]string{}
	}
	m.Routes[id], m.learned = topics, true
}
