// Package monitor is the loop: it gathers facts, lets the rules decide, and carries out what they ask.
// Each MySQL cluster and each Connect cluster has a loop of its own, so that none delays another.
package monitor

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"cdcwatch/configs"
	"cdcwatch/dns"
	"cdcwatch/monitor/model"
)

// Monitor watches everything in one config.
type Monitor struct {
	config   *configs.Config
	log      *slog.Logger
	resolver *dns.Resolver
	clusters []*cluster
	connects []*connectCluster
	redis    []*redisWatch
	steward  *steward
	laps     []*lap
	seats    map[string]*seat
	tallies  tallies
	queue    queue

	// journal is nil for single looks, which store nothing and tell nobody.
	journal Journal
	// team is nil without ha.
	team      Team
	strangers strangers
	unloaded  atomic.Pointer[model.Fault]
	// ordersOnly keeps heal mode from moving anything unasked.
	ordersOnly bool
	supposed   *model.Command
	// draining is also set for a reload, and leaving only for a shutdown.
	draining, leaving atomic.Bool
	// writing counts the requests under way that change a connector or run a command.
	writing atomic.Int32
}

// New opens no connection yet. The config's secrets must be loaded.
func New(config *configs.Config, log *slog.Logger) (*Monitor, error) {
	m := &Monitor{config: config, log: log, resolver: dns.New(config.DNS.Servers), seats: map[string]*seat{}, queue: make(queue, looksAtOnce), tallies: tallies{counts: map[model.Tally]uint64{}}}
	m.steward = newSteward(m)
	for i, settings := range config.Clusters {
		m.clusters = append(m.clusters, newCluster(m, settings))
		m.clusters[i].phase = phaseOf(i, len(config.Clusters), config.Interval)
	}
	for _, settings := range config.Redis {
		m.redis = append(m.redis, newRedisWatch(m, settings))
	}
	for _, settings := range config.Connect {
		connect, err := newConnectCluster(m, settings)
		if err != nil {
			return nil, err
		}
		m.connects = append(m.connects, connect)
	}
	return m, nil
}

// OrdersOnly makes the monitor begin only the moves that an operator asks for.
func (m *Monitor) OrdersOnly() { m.ordersOnly = true }

func each[T any](items []T, do func(T)) {
	var all sync.WaitGroup
	for _, item := range items {
		all.Go(func() { do(item) })
	}
	all.Wait()
}

// survey learns the hosts and then the connectors, which are matched by the hosts' addresses.
func (m *Monitor) survey(ctx context.Context) {
	each(m.clusters, func(c *cluster) {
		if onDuty, _ := c.seat.take(); onDuty {
			defer m.queue.enter()()
			c.begin(ctx)
		}
	})
	each(m.connects, func(c *connectCluster) { c.list(ctx) })
}

// Run watches until stop ends, then lets moves under way finish. It calls ready after the first look.
func (m *Monitor) Run(stop context.Context, ready func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(stop))
	defer cancel()
	m.survey(ctx)
	each(m.connects, func(c *connectCluster) { c.watch.meet(ctx, glance) })
	each(m.clusters, func(c *cluster) {
		if c.onDuty(ctx) {
			defer m.queue.enter()()
			c.step(ctx, glance)
		}
	})
	each(m.redis, func(w *redisWatch) { w.step(ctx, 2*glance) })
	var listers sync.WaitGroup
	listers.Go(func() { each(m.redis, func(w *redisWatch) { w.run(ctx) }) })
	for _, c := range m.connects {
		listers.Go(func() { c.run(ctx) })
		listers.Go(func() { c.watch.run(ctx) })
	}
	listers.Go(func() { m.steward.run(ctx) })
	ready()
	context.AfterFunc(stop, func() {
		if m.draining.Store(true); errors.Is(context.Cause(stop), ErrReplaced) {
			cancel()
		} else {
			m.leaving.Store(true)
			time.AfterFunc(drainLimit, cancel)
		}
	})
	each(m.clusters, func(c *cluster) { c.run(ctx) })
	<-stop.Done()
	cancel()
	listers.Wait()
}

// Look takes one look at everything, without a daemon. It changes and stores nothing.
func (m *Monitor) Look(ctx context.Context) model.Report {
	var beside sync.WaitGroup
	beside.Go(func() { each(m.redis, func(w *redisWatch) { w.look(ctx) }) })
	m.survey(ctx)
	each(m.connects, func(c *connectCluster) { c.watch.look(ctx) })
	each(m.clusters, func(c *cluster) { c.settle(ctx) })
	beside.Wait()
	return m.Report()
}

// Close ends the connections that looks have opened.
func (m *Monitor) Close() {
	for _, c := range m.clusters {
		c.close()
	}
	for _, c := range m.connects {
		c.watch.close()
	}
	each(m.redis, (*redisWatch).close)
}

// Answered reports whether any MySQL host, Connect worker or Redis node answered at the last look.
func (m *Monitor) Answered() bool {
	return slices.ContainsFunc(m.connects, func(c *connectCluster) bool { return c.listing.Load().fault == nil }) ||
		slices.ContainsFunc(m.redis, (*redisWatch).answered) ||
		slices.ContainsFunc(m.Report().Clusters, func(c model.ClusterReport) bool {
			return slices.ContainsFunc(c.Hosts, func(h model.HostReport) bool { return h.Reachable })
		})
}

// Report returns the status document as of the last looks.
func (m *Monitor) Report() model.Report {
	report := model.Report{Time: time.Now(), Clusters: []model.ClusterReport{}, Connectors: []model.ConnectorReport{}, Findings: m.Findings(), Holds: m.Holds()}
	for _, c := range m.clusters {
		d := c.decision.Load()
		report.Clusters, report.Connectors = append(report.Clusters, d.Cluster), append(report.Connectors, d.Connectors...)
	}
	for _, c := range m.connects {
		report.Connectors, report.Kafka = append(report.Connectors, c.decision.Load().Connectors...), append(report.Kafka, c.watch.shown.Load().Kafka)
	}
	for _, w := range m.redis {
		report.Redis = append(report.Redis, w.decision.Load().Report)
	}
	if m.journal != nil {
		report.Receivers = m.journal.Receivers()
	}
	m.reportTeam(&report)
	slices.SortFunc(report.Connectors, func(a, b model.ConnectorReport) int { return strings.Compare(a.Name, b.Name) })
	return report
}

// Findings lists what is open, the most urgent first.
func (m *Monitor) Findings() []model.Finding {
	m.refresh()
	findings := append([]model.Finding{}, m.steward.decision.Load().Findings...)
	for _, s := range m.seeStrangers() {
		findings = append(findings, s.findings...)
	}
	for _, c := range m.clusters {
		findings = append(findings, c.decision.Load().Findings...)
	}
	for _, c := range m.connects {
		findings = append(append(findings, c.decision.Load().Findings...), c.watch.shown.Load().Findings...)
	}
	for _, w := range m.redis {
		findings = append(findings, w.decision.Load().Findings...)
	}
	model.SortFindings(findings)
	return findings
}

// Kept returns the copies of every connector's offset and config, by name.
func (m *Monitor) Kept() (kept []model.Kept) {
	m.refresh()
	for _, c := range m.clusters {
		kept = append(kept, c.decision.Load().Kept...)
	}
	slices.SortFunc(kept, func(a, b model.Kept) int { return strings.Compare(a.Name, b.Name) })
	return kept
}
