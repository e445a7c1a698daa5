package monitor

import (
	"context"
	"maps"
	"slices"
	"time"

	"cdcwatch/configs"
	"cdcwatch/monitor/model"
	"cdcwatch/mysql/binlog"
)

const (
	probeTimeout   = 5 * time.Second
	historyTimeout = time.Minute
)

// connectorState is what the loop has read about one connector.
type connectorState struct {
	// It has either an entry or, as another binlog reader, its settings.
	entry  *entry
	reader *configs.Reader
	facts  model.ConnectorFacts
	busy   map[model.RequestKind]bool
}

// offerStatus takes a status only if it was asked for after the last one arrived. Of two that
// overlap either may be the older, and a step back would look like someone else's resume.
func (s *connectorState) offerStatus(status model.Fact[model.Status]) {
	if status.At.After(s.facts.Status.Arrived()) {
		s.facts.Status = status
	}
}

func (c *cluster) gatherConnectors() (connectors []*model.ConnectorFacts, unlisted map[string]bool) {
	unlisted, listed := map[string]bool{}, make(map[model.ConnectorID]bool, len(c.connectors))
	connectors = make([]*model.ConnectorFacts, 0, len(c.connectors))
	for _, connect := range c.monitor.connects {
		l := connect.listing.Load()
		if l.fault != nil {
			unlisted[connect.settings.Name] = true
		}
		for _, e := range l.byCluster[c.hosts.policy.Name] {
			s := c.stateOf(e.ID)
			s.entry, s.facts.Connector, s.facts.Policy, s.facts.Listed, listed[e.ID] = e, e.Connector, e.policy, l.answered, true
			s.offerStatus(model.Fact[model.Status]{Value: e.status, At: l.asked, Took: l.took, Fault: l.fault})
			s.facts.Delivery, s.facts.Halt = connect.watch.delivery(e.ID), e.haltAsOf(l.answered)
			connectors = append(connectors, &s.facts)
		}
	}
	maps.DeleteFunc(c.connectors, func(id model.ConnectorID, s *connectorState) bool {
		return !listed[id] && !id.Foreign() && len(s.busy) == 0
	})
	return append(connectors, c.gatherReaders()...), unlisted
}

func (c *cluster) stateOf(id model.ConnectorID) *connectorState {
	if c.connectors[id] == nil {
		c.connectors[id] = &connectorState{busy: map[model.RequestKind]bool{}}
		c.connectors[id].facts.ID = id
	}
	return c.connectors[id]
}

// execute runs a request beside the loop, unless the same one is still under way.
func (c *cluster) execute(ctx context.Context, request model.Request) {
	s := c.connectors[request.Connector]
	if s.busy[request.Kind] {
		return
	}
	s.busy[request.Kind], s.facts.Writing = true, s.facts.Writing || request.Kind.Writes()
	call := call{entry: s.entry, hosts: c.hosts, scanners: c.scanners, worker: s.facts.Status.Value.Worker, history: s.facts.History.Value, tables: c.catalogs.tables}
	_, call.name = request.Connector.Split()
	run, reader, acts := call.run, s.reader, int32(0)
	if request.Hook.Event != "" {
		run = func(ctx context.Context, request model.Request) func(*connectorState) {
			return c.monitor.runProgram(ctx, request.Hook, reader)
		}
	}
	var readers slots
	if s.entry != nil {
		readers = s.entry.connect.readers[request.Kind]
	}
	if request.Kind.Acts() {
		acts = 1
	}
	c.monitor.writing.Add(acts)
	c.beside(ctx, func() func() {
		if readers != nil {
			defer readers.take()() // before the stack grows, since thousands may wait
		}
		record := run(ctx, request)
		return func() {
			record(s)
			delete(s.busy, request.Kind)
			c.monitor.writing.Add(-acts)
		}
	})
}

// search reads a host's binlog for the changes of every connector's tables.
func (c *cluster) search(ctx context.Context, query model.ScanQuery, captures []model.Capture) {
	c.beside(ctx, func() func() {
		defer c.scanners.take()()
		scan := timed(func() (model.Scan, error) {
			return binlog.Scan(ctx, c.hosts.binlogFor(query), query, func(table model.Table) bool {
				return slices.ContainsFunc(captures, func(capture model.Capture) bool { return capture.Captures(table) })
			})
		})
		return func() { c.writes[query.From.Host] = scan }
	})
}
