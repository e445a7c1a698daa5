// Package gate answers whether moving a connector now could lose a row, or leave it unable to start.
package gate

import (
	"fmt"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/placement"
	"cdcwatch/monitor/rules/schema"
	"cdcwatch/monitor/rules/topology"
)

// Case is one connector and one possible move.
type Case struct {
	View      *topology.View
	Connector *model.ConnectorFacts
	Placement placement.Placement
	// Sources are the hosts that it reads, last read, or may be reading.
	Sources []*topology.Host
	// Sound is set while it streams, or may. A stop then has a price.
	Sound bool
	// StreamingSince is when its present thread began, if it has one.
	StreamingSince time.Time
	// Errant is all that replicas were seen to have and their master not. Promotion makes that the master's own.
	Errant model.GTIDSet
	// ByGTID is set when another binlog reader was seen to ask by GTID.
	ByGTID bool
	// Streamed is set when it has been seen past its snapshot.
	Streamed bool
	// Offset is the last committed one, or with Final the one that it will start from.
	Offset model.Fact[model.Offset]
	Final  bool
	// Halted is when a move read that final offset. The schema history cannot have changed since.
	Halted time.Time
	// Outage says which broker or worker is down, and OffsetLost what has become of Connect's copy of the offset.
	Outage, OffsetLost string
	// Restoring is set when Offset is the copy that cdcwatch has kept.
	Restoring bool
	Waive     []model.Gate

	// Anchor is the last offset whose host is known, and Arrival is when the connector came to its host.
	Anchor  model.Offset
	Arrival time.Time

	Shapes      *schema.View
	Comparisons schema.Comparisons
	Unlogged    schema.Unlogged
	Resend      *Resend
	// MayRepair lets the move rebuild the schema history, and Rebuild says why it must in any case.
	MayRepair bool
	Rebuild   string
	// Exhausted says why no further repair is tried.
	Exhausted string

	// successor is the host that a forecast supposes to be the next master. A forecast reads no binlog.
	successor *topology.Host
	forecast  bool
	routes    map[*topology.Host]*route
}

// Plain reports whether the move must be a task restart, which cannot edit the offset.
func (c Case) Plain() bool { return c.Connector.Policy.Managed || c.Connector.Connect.Before(3, 6) }

// A gate is given its case. A bound method would copy that to the heap, for each gate at each asking.
type (
	moveGate struct {
		name model.Gate
		ask  func(Case) model.Verdict
	}
	hostGate struct {
		name model.Gate
		ask  func(Case, *topology.Host) model.Verdict
	}
)

func (c Case) connectorGates() []moveGate {
	if c.Connector.ID.Foreign() {
		return nil
	}
	return []moveGate{
		{model.GateOffset, Case.offset}, {model.GateSnapshot, Case.snapshot},
		{model.GateSnapshotMode, Case.snapshotMode}, {model.GateHistory, Case.history},
	}
}

func (c Case) hostGates() []hostGate {
	if c.Connector.ID.Foreign() {
		return foreignGates()
	}
	return []hostGate{
		{model.GateGTID, Case.gtid}, {model.GateBinlogFormat, Case.binlogFormat}, {model.GateLogsReplicated, Case.logsReplicated},
		{model.GateFilters, Case.filters}, {model.GateSourceFilter, Case.sourceFilter}, {model.GateErrant, Case.errant},
		{model.GateLag, Case.lag}, {model.GatePurged, Case.purged}, {model.GatePosition, Case.position}, {model.GateShape, Case.shapeGate},
	}
}

// Restart asks the gates about a restart of the worker, which starts the task from its offset as that stands.
func (c Case) Restart() model.Verdicts {
	c.routes, c.forecast, c.MayRepair = map[*topology.Host]*route{}, true, false
	return c.evaluate(true)
}

func (c Case) evaluate(plain bool) model.Verdicts {
	gates, hostGates := []moveGate{{model.GateTopology, Case.topology}, {model.GateLanding, Case.landing}}, c.hostGates()
	if !c.Connector.ID.Foreign() {
		if gates = append(append(gates, moveGate{model.GateWorker, Case.worker}), c.connectorGates()...); plain {
			hostGates = append(hostGates, hostGate{model.GatePlainRestart, Case.plainRestart})
		}
	}
	return c.ask(gates, hostGates, nil)
}

// Forecast asks whether the connector could start on h once successor is the master.
func (c Case) Forecast(h, successor *topology.Host) model.Verdicts {
	c.successor, c.routes, c.forecast = successor, map[*topology.Host]*route{}, true
	gates := append([]moveGate{{model.GateLanding, func(Case) model.Verdict { return candidate(h) }}}, c.connectorGates()...)
	if !h.Reachable() {
		return c.ask(gates, nil, h)
	}
	return c.ask(gates, c.hostGates(), h)
}

// ask puts the hostGates to h, or with nil to every host that the move may land on.
func (c Case) ask(gates []moveGate, hostGates []hostGate, h *topology.Host) model.Verdicts {
	verdicts := make(model.Verdicts, 0, len(gates)+len(hostGates))
	add := func(gate model.Gate, verdict model.Verdict) {
		verdict.Gate = gate
		verdicts = append(verdicts, verdict)
	}
	for _, g := range gates {
		add(g.name, g.ask(c))
	}
	for _, g := range hostGates {
		if h == nil {
			add(g.name, c.everywhere(g.ask))
		} else {
			add(g.name, g.ask(c, h))
		}
	}
	return verdicts.Waive(c.Waive).Waive(c.Connector.Policy.Waive)
}

// everywhere asks about each live host that the move may land on, and returns the worst answer.
func (c Case) everywhere(ask func(Case, *topology.Host) model.Verdict) model.Verdict {
	lead := c.Placement.Lead
	verdicts := make(model.Verdicts, 0, 1)
	for _, h := range lead.Hosts {
		if h.Reachable() {
			verdicts = append(verdicts, ask(c, h))
		}
	}
	if len(verdicts) == 0 {
		return wait("no landing host answers", "")
	}
	if worst, blocks := verdicts.Blocker(); blocks {
		return worst
	}
	for _, h := range lead.Cached {
		if !h.Reachable() {
			continue
		}
		if verdict := ask(c, h); verdict.Outcome.Blocks() {
			held := c.untilCacheExpires(h, verdict.Evidence)
			held.LosesRows = verdict.LosesRows
			return held
		}
	}
	return verdicts[0]
}

func (c Case) untilCacheExpires(h *topology.Host, why string) model.Verdict {
	return wait(fmt.Sprintf("until %s the worker's name cache may still lead to %s, and %s", c.Placement.Lead.Expires.UTC().Format(time.RFC3339), h, why),
		"None: the move goes on when the cache has expired.")
}

func pass() model.Verdict { return model.Verdict{Outcome: model.Pass} }

func wait(evidence, nextStep string) model.Verdict {
	return model.Verdict{Outcome: model.Wait, Evidence: evidence, NextStep: nextStep}
}

func unknown(evidence, nextStep string) model.Verdict {
	return model.Verdict{Outcome: model.Unknown, Evidence: evidence, NextStep: nextStep}
}

func refuse(evidence, nextStep string) model.Verdict {
	return model.Verdict{Outcome: model.Refuse, Evidence: evidence, NextStep: nextStep}
}

// loss is a refusal of something that Debezium would not notice by itself.
func loss(evidence, nextStep string) model.Verdict {
	verdict := refuse(evidence, nextStep)
	verdict.LosesRows = true
	return verdict
}
