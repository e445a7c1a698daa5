package topics

import (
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
}

func (m *Memory) deliveries(fleet Fleet, blind *model.Fault, now time.Time) map[model.ConnectorID]model.Fact[model.Delivery] {
	deliveries := make(map[model.ConnectorID]model.Fact[model.Delivery], len(fleet.Connectors))
	down := m.downIDs(now)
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
		for _, id := range down {
			if b := m.Brokers[id]; m.allSilent() || m.need(c.ID, id) > 0 {
				fact.Value.Outage = b.describe(id)
				fact.Fault = &model.Fault{Kind: b.fault.Kind, Text: fact.Value.Outage}
				break
			}
		}
		if fact.Fault != nil {
			fact.At, fact.Value.Watched = now, time.Time{}
		}
		deliveries[c.ID] = fact
	}
	return deliveries
}
