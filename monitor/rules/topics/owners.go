package topics

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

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
	Configs      = Role(model.ConfigStorage)
	Offsets      = Role(model.OffsetStorage)
	Status       = Role(model.StatusStorage)
)

func (r Role) ofWorker() bool { return r == Configs || r == Offsets || r == Status }

// vital reports that a restart of the worker makes the topic's loss worse.
func (r Role) vital() bool { return r == Configs || r == Offsets || r == History }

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

func (m *Memory) claims(fleet Fleet, policy Policy) claims {
	c := claims{named: map[string]claim{}, prefixes: map[string][]model.ConnectorID{}, globs: policy.Topics}
	name := func(topic string, role Role, owners ...model.ConnectorID) {
		if before := c.named[topic]; topic != "" {
			c.named[topic] = claim{cmp.Or(before.role, role), append(before.owners, owners...)}
		}
	}
	for _, storage := range model.Storages() {
		name(m.storage(storage, policy), Role(storage))
	}
	if len(m.Commits) > 0 {
		name(commitsTopic, Other)
	}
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

// named lists the topics that the config names in full.
func (p Policy) named() []string {
	return slices.DeleteFunc(slices.AppendSeq(slices.Clone(p.Topics), maps.Values(p.Storage)), func(name string) bool { return name == "" || strings.ContainsAny(name, `*?[\`) })
}

// chooseTopics brings the set of watched topics up to date. Until Connect has answered, all that were watched still are.
func (m *Memory) chooseTopics(s *Sweep, policy Policy) {
	if m.switched {
		m.Topics, m.switched = map[string]*Topic{}, false
	}
	claims := m.claims(s.fleet, policy)
	m.partitions, m.watched = 0, 0
	unlisted := model.TopicLayout{Fault: &model.Fault{Kind: model.Busy, Text: "the broker's answer left it out"}}
	for _, t := range m.Topics {
		t.layout, t.owners = unlisted, nil
	}
	for name, found := range s.layout.Topics {
		m.partitions += len(found.Partitions)
		t, claim := m.Topics[name], claims.of(name)
		if claim.role == Data && (m.Retired[name] || t != nil && t.Role == History) { // a former history whose name looks like a table's
			m.Retired[name], claim.role = true, ""
		}
		switch {
		case claim.role != "" && t == nil && len(found.Partitions) > 0:
			t = &Topic{Role: claim.role, owners: claim.owners}
			m.Topics[name] = t
		case t == nil:
			continue
		case claim.role != "":
			t.Role, t.owners, t.orphaned = claim.role, claim.owners, time.Time{}
		case !s.fleet.Listed:
		case t.orphaned.IsZero():
			t.orphaned = s.began
		case s.began.Sub(t.orphaned) > orphanLife && len(m.Pending) == 0:
			delete(m.Topics, name)
			m.advanced = true
		}
		t.layout, m.watched = found, m.watched+len(found.Partitions)
	}
	m.absent = slices.DeleteFunc(policy.named(), func(name string) bool { return m.Topics[name] != nil || m.Incidents[name] != nil })
	slices.Sort(m.absent)
}

// Route records which topics Connect lists for a connector. That list is lost with the status topic, so an empty one replaces none.
func (m *Memory) Route(id model.ConnectorID, topics []string) {
	topics = slices.Sorted(slices.Values(topics))
	if before, known := m.Routes[id]; known && (len(topics) == 0 || slices.Equal(before, topics)) {
		return
	}
	m.Routes[id], m.learned = topics, true
}
