package topics

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

// flow is what the sweeps have seen of one connector.
type flow struct {
	watched, data, heartbeat time.Time
	needs                    needs
	// fault is why the last sweep did not see all of its topics.
	fault *model.Fault
}

func (f *flow) grew(role Role, now time.Time) {
	switch role {
	case Data:
		f.data = now
	case Heartbeat:
		f.heartbeat = now
	}
}

// renewFlows prepares each connector's flow for a sweep's answers.
func (m *Memory) renewFlows(s *Sweep) {
	flows := make(map[model.ConnectorID]*flow, len(s.fleet.Connectors))
	for _, c := range s.fleet.Connectors {
		f := m.flows[c.ID]
		if f == nil {
			f = &flow{}
		}
		if f.watched.IsZero() || f.fault != nil || m.sweepFault != nil || s.began.Sub(m.swept) > sweepLife {
			f.watched = s.began
		}
		f.needs, f.fault, flows[c.ID] = needs{}, nil, f
		if _, known := m.Routes[c.ID]; c.Routed && !known {
			f.fault = &model.Fault{Kind: model.Busy, Text: "its rows may be routed, and Connect has not said to which topics"}
		} else if s.fleet.ClusterID != "" && s.fleet.ClusterID != m.ClusterID {
			f.fault = &model.Fault{Kind: model.Rejected, Text: "its worker writes to another Kafka cluster than the one that is watched"}
		}
	}
	m.flows = flows
	if s.fleet.Listed {
		maps.DeleteFunc(m.Routes, func(id model.ConnectorID, _ []string) bool { return flows[id] == nil })
	}
}

func (m *Memory) deliveries(fleet Fleet, blind *model.Fault, now time.Time) map[model.ConnectorID]model.Fact[model.Delivery] {
	deliveries := make(map[model.ConnectorID]model.Fact[model.Delivery], len(fleet.Connectors))
	down, stillDown, serving := m.downIDs(now), m.stillDown(), slices.Sorted(maps.Keys(m.Serving()))
	for _, c := range fleet.Connectors {
		fact := model.Fact[model.Delivery]{At: m.swept, Fault: blind}
		if f := m.flows[c.ID]; f != nil {
			fact.Value = model.Delivery{Watched: f.watched, Data: f.data, Heartbeat: f.heartbeat}
			if blind == nil {
				fact.Fault = f.fault
			}
		} else if blind == nil {
			fact.Fault = &model.Fault{Kind: model.Busy, Text: "its topics have not been read yet"}
		}
		fact.Value.OffsetsReset, fact.Value.ConfigsReset = m.Resets[Offsets], m.Resets[Configs]
		if at := slices.IndexFunc(serving, func(id model.BrokerID) bool { return m.need(c.ID, id) == offline }); at >= 0 {
			fact.Value.Outage = fmt.Sprintf("a partition on Kafka broker %d has no leader", serving[at])
		}
		if at := slices.IndexFunc(down, func(id model.BrokerID) bool { return m.allSilent() || m.need(c.ID, id) > 0 }); at >= 0 {
			fact.Value.Outage = m.Brokers[down[at]].describe(down[at])
		}
		if fact.Value.Outage = cmp.Or(fact.Value.Outage, stillDown); fact.Value.Outage != "" {
			fact.Fault = &model.Fault{Kind: model.Silent, Text: fact.Value.Outage}
		}
		if fact.Fault != nil {
			fact.At, fact.Value.Watched = now, time.Time{}
		}
		deliveries[c.ID] = fact
	}
	return deliveries
}

// stillDown carries an outage over a restart, until the broker answers or a sweep shows who needs it.
func (m *Memory) stillDown() string {
	for _, id := range slices.Sorted(maps.Keys(m.Brokers)) {
		b := m.Brokers[id]
		if open := m.Ledger.Open[model.Finding{Code: model.BrokerDown, Subject: b.Address}.Key()]; m.swept.IsZero() && !b.alive && open.Severity == model.Critical {
			return b.describe(id)
		}
	}
	return ""
}
