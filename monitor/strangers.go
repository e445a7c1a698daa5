package monitor

import (
	"maps"
	"slices"
	"sync"

	"cdcwatch/monitor/model"
)

// strangers are the loops that this daemon's config lacks.
type strangers struct {
	mu    sync.Mutex
	byKey map[string]stranger
}

type stranger struct {
	version    string
	findings   []model.Finding
	connectors []string
	dropped    bool
}

// seeStrangers is as recent as the topic, so that their findings stay open while any daemon runs them.
func (m *Monitor) seeStrangers() map[string]stranger {
	if m.team == nil {
		return nil
	}
	m.strangers.mu.Lock()
	defer m.strangers.mu.Unlock()
	seen := map[string]stranger{}
	for _, key := range m.team.Keys() {
		if m.seats[key] != nil {
			continue
		}
		var v view
		s := m.strangers.byKey[key]
		if version := m.team.View(key, s.version, &v); version != s.version {
			s = stranger{version: version, findings: v.Findings}
			for _, connector := range v.Connectors {
				s.connectors = append(s.connectors, connector.Name)
			}
		}
		seen[key] = s
	}
	m.strangers.byKey = seen
	return seen
}

// tendStrangers drops those that have left every config.
func (m *Monitor) tendStrangers() {
	for key, s := range m.seeStrangers() {
		if s.dropped || m.steward.seat.duty() != model.Owner || !m.team.Adopt(key) {
			continue
		}
		if err := m.drop(m.team, key); err != nil {
			m.log.Error("not dropped", "error", err)
		}
		m.strangers.mu.Lock()
		m.strangers.byKey = maps.Clone(m.strangers.byKey) // others may be reading it
		m.strangers.byKey[key] = stranger{version: m.team.View(key, s.version, new(view)), dropped: true}
		m.strangers.mu.Unlock()
	}
}

// rivalry says why the cluster must be left alone, if another daemon has one of its connectors under another cluster's name.
// Each stores its view before its first step, so at least the later of the two sees the other.
func (c *cluster) rivalry() string {
	for key, s := range c.monitor.seeStrangers() {
		if s.dropped || !slices.ContainsFunc(s.connectors, c.has) {
			continue
		}
		for _, daemon := range c.monitor.team.Report().Daemons {
			if !daemon.Down && !daemon.Self && slices.Contains(daemon.Owns, key) {
				return daemon.Name + " watches the connectors of " + c.seat.key + " as " + key
			}
		}
	}
	return ""
}

// has may be asked by any goroutine.
func (c *cluster) has(name string) bool {
	return slices.ContainsFunc(c.monitor.connects, func(connect *connectCluster) bool {
		return slices.ContainsFunc(connect.listing.Load().byCluster[c.hosts.policy.Name], func(e *entry) bool { return e.Name == name })
	})
}
