// Package monitor is the loop: it gathers facts, lets the rules decide, and carries out what they ask.
// Each MySQL cluster and each Connect cluster has a loop of its own, so that none delays another.
package monitor

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"cdcwatch/configs"
	"cdcwatch/dns"
	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules"
)

// drainLimit is how long a shutdown waits for moves to finish. They are stored, and go on at the next start.
const drainLimit = 60 * time.Second

// Memories gives back what an earlier run stored.
type Memories interface {
	Load(key string, memory any) error
}

// Journal stores memory together with the notices that it caused, and sends those even if it cannot store.
type Journal interface {
	Commit(key string, memory any, notices []model.Notice) error
}

// Monitor watches everything in one config.
type Monitor struct {
	config   *configs.Config
	log      *slog.Logger
	resolver *dns.Resolver
	clusters []*cluster
	connects []*connectCluster

	// journal is nil for single looks, which store nothing and tell nobody.
	journal Journal
	// ordersOnly keeps heal mode from moving anything unasked.
	ordersOnly bool
	supposed   *model.Command
	draining   atomic.Bool
}

// New opens no connection yet. The config's secrets must be loaded.
func New(config *configs.Config, log *slog.Logger) (*Monitor, error) {
	m := &Monitor{config: config, log: log, resolver: dns.New(config.DNS.Servers)}
	for _, settings := range config.Clusters {
		m.clusters = append(m.clusters, newCluster(m, settings))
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

// Restore takes up where an earlier run left off, and has this run stored.
func (m *Monitor) Restore(memories Memories, journal Journal) error {
	m.journal = journal
	for _, c := range m.clusters {
		if err := memories.Load(c.key(), &c.memory); err != nil {
			return err
		}
	}
	for _, c := range m.connects {
		if err := memories.Load(c.key(), &c.ledger); err != nil {
			return err
		}
		if err := c.watch.restore(memories); err != nil {
			return err
		}
	}
	return nil
}

func each[T any](items []T, do func(T)) {
	var all sync.WaitGroup
	for _, item := range items {
		all.Go(func() { do(item) })
	}
	all.Wait()
}

// survey learns the hosts and then the connectors, which are matched by the hosts' addresses.
func (m *Monitor) survey(ctx context.Context) {
	each(m.clusters, func(c *cluster) { c.hosts.look(ctx, &c.memory.Topology, nil, silence) })
	each(m.connects, func(c *connectCluster) { c.list(ctx) })
}

// Run watches until stop ends, then lets moves under way finish. It calls ready after the first look.
func (m *Monitor) Run(stop context.Context, ready func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(stop))
	defer cancel()
	m.survey(ctx)
	each(m.connects, func(c *connectCluster) { c.watch.meet(ctx, glance) })
	each(m.clusters, func(c *cluster) { c.step(ctx, glance) })
	var listers sync.WaitGroup
	for _, c := range m.connects {
		listers.Go(func() { c.run(ctx) })
		listers.Go(func() { c.watch.run(ctx) })
	}
	ready()
	context.AfterFunc(stop, func() {
		m.draining.Store(true)
		time.AfterFunc(drainLimit, cancel)
	})
	each(m.clusters, func(c *cluster) { c.run(ctx) })
	cancel()
	listers.Wait()
}

// Look takes one look at everything, without a daemon. It changes and stores nothing.
func (m *Monitor) Look(ctx context.Context) model.Report {
	m.survey(ctx)
	each(m.connects, func(c *connectCluster) { c.watch.look(ctx) })
	each(m.clusters, func(c *cluster) { c.settle(ctx) })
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
}

// Answered reports whether any MySQL host or Connect worker answered at the last look.
func (m *Monitor) Answered() bool {
	return slices.ContainsFunc(m.connects, func(c *connectCluster) bool { return c.listing.Load().fault == nil }) ||
		slices.ContainsFunc(m.Report().Clusters, func(c model.ClusterReport) bool {
			return slices.ContainsFunc(c.Hosts, func(h model.HostReport) bool { return h.Reachable })
		})
}

// Report returns the status document as of the last looks.
func (m *Monitor) Report() model.Report {
	report := model.Report{Time: time.Now(), Clusters: []model.ClusterReport{}, Connectors: []model.ConnectorReport{}, Findings: []model.Finding{}}
	add := func(d *rules.Decision) {
		report.Connectors, report.Findings = append(report.Connectors, d.Connectors...), append(report.Findings, d.Findings...)
	}
	for _, c := range m.clusters {
		d := c.decision.Load()
		report.Clusters = append(report.Clusters, d.Cluster)
		add(d)
	}
	for _, c := range m.connects {
		add(c.decision.Load())
		kafka := c.watch.decision.Load()
		report.Kafka, report.Findings = append(report.Kafka, kafka.Report), append(report.Findings, kafka.Findings...)
	}
	slices.SortFunc(report.Connectors, func(a, b model.ConnectorReport) int { return strings.Compare(a.Name, b.Name) })
	model.SortFindings(report.Findings)
	return report
}

// Kept returns the copies of every connector's offset and config, by name.
func (m *Monitor) Kept() (kept []model.Kept) {
	for _, c := range m.clusters {
		kept = append(kept, c.decision.Load().Kept...)
	}
	slices.SortFunc(kept, func(a, b model.Kept) int { return strings.Compare(a.Name, b.Name) })
	return kept
}

// Command hands an operator's command about a connector, by name, to its cluster. An ack may also name
// the subject of a topic_reset. It returns once the command has been taken in and stored.
func (m *Monitor) Command(ctx context.Context, command model.Command) error {
	acked := false
	for _, c := range m.connects {
		if command.Kind == model.CommandAck {
			found, err := c.watch.ack(command.Name)
			if acked = acked || found; err != nil {
				return fmt.Errorf("the command cannot be stored: %w", err)
			}
		}
	}
	for _, c := range m.clusters {
		if id, found := c.decision.Load().Subjects[command.Name]; found {
			command.Connector = id
			return c.command(ctx, command)
		}
	}
	if acked {
		return nil
	}
	return NoSuchConnector(command.Name)
}

// NoSuchConnector is the error for a name that no cluster knows.
func NoSuchConnector(name string) error {
	return fmt.Errorf("no watched connector is called %q, or its Connect cluster does not answer; cdcwatch check says which. "+
		"The daemon takes a few seconds to list a new one", name)
}

// Suppose has single looks ask the gates as that command's move would.
func (m *Monitor) Suppose(command model.Command) { m.supposed = &command }

// record logs a decision's changes, and stores memory with them.
func (m *Monitor) record(key string, memory any, d *rules.Decision) error {
	for _, notice := range d.Notices {
		level := slog.LevelInfo + slog.Level(notice.Severity.Level())*(slog.LevelWarn-slog.LevelInfo)
		if notice.Status == model.Resolved {
			m.log.Info(string(notice.Status), "code", notice.Code, "subject", notice.Subject)
			continue
		}
		m.log.Log(context.Background(), level, string(notice.Status), "code", notice.Code, "subject", notice.Subject, "summary", notice.Summary, "next_step", notice.NextStep)
	}
	return m.journal.Commit(key, memory, d.Notices)
}
