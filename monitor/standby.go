package monitor

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"maps"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules"
)

// standBy waits while another daemon has the cluster, and reports false if the loop is to end first.
func (c *cluster) standBy(ctx context.Context) bool {
	for idle := false; ctx.Err() == nil; idle = true {
		if c.onDuty(ctx) {
			return true
		} else if c.monitor.draining.Load() {
			break
		} else if !idle {
			c.forget()
		}
		for _, command := range c.pending {
			command.done <- errHandedOver
		}
		c.pending = nil
		c.lap.done()
		select {
		case apply := <-c.answers:
			apply()
		case command := <-c.commands:
			c.pending = append(c.pending, command)
		case <-c.seat.changed():
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
	return false
}

func (c *cluster) onDuty(ctx context.Context) bool {
	onDuty, anew := c.seat.take()
	if c.storeFault = c.seat.fault(c.storeFault); anew {
		c.begin(ctx)
	}
	if rivalry := c.rivalry(); rivalry != "" {
		c.storeFault = &model.Fault{Kind: model.Unshared, Text: rivalry}
	}
	return onDuty
}

// begin readies the loop for a memory that it has not kept up itself.
func (c *cluster) begin(ctx context.Context) {
	c.hosts.look(ctx, &c.memory.Topology, nil, silence)
	c.saved = time.Time{}
}

func (c *cluster) load(from Memories) error {
	c.memory = rules.Memory{}
	err := from.Load(c.seat.key, &c.memory)
	if c.monitor.team != nil {
		c.memory.Inherit(time.Now())
	}
	if !c.looked() {
		c.show(view{Findings: c.memory.Ledger.Findings()})
	}
	return err
}

func (c *cluster) view(d *rules.Decision) view {
	return view{
		Findings: d.Findings, Cluster: &d.Cluster, Connectors: d.Connectors, Subjects: d.Subjects, Kept: d.Kept, Turns: d.Turns,
		DeadWorkers: d.DeadWorkers, Addresses: c.hosts.territory.Load().Addresses,
	}
}

func (c *cluster) show(v view) {
	d := &rules.Decision{Findings: v.Findings, Connectors: v.Connectors, Subjects: v.Subjects, Kept: v.Kept, DeadWorkers: v.DeadWorkers}
	d.Cluster = *cmp.Or(v.Cluster, &model.ClusterReport{Name: c.hosts.policy.Name, MasterName: c.hosts.policy.Master, Hosts: []model.HostReport{}})
	c.decision.Store(d)
	c.hosts.territory.Store(&rules.Territory{Policy: c.hosts.policy, Addresses: v.Addresses})
	for _, connect := range c.monitor.connects {
		connect.turns.keep(c, v.Turns[connect.settings.Name])
	}
}

// forget lets go of the servers, and of what was read from them.
func (c *cluster) forget() {
	c.close()
	clear(c.writes)
	maps.DeleteFunc(c.connectors, func(_ model.ConnectorID, s *connectorState) bool { return len(s.busy) == 0 })
}

// showsMore reports whether the other daemons would show something else than this decision does, apart from figures that always move.
func (c *cluster) showsMore(d *rules.Decision) bool {
	if c.monitor.team == nil {
		return false
	}
	sum := fnv.New64a()
	add := func(values ...any) { _, _ = fmt.Fprintln(sum, values...) } // a hash cannot fail
	for _, h := range d.Cluster.Hosts {
		add(h.Address, h.Role, h.Reachable, h.Healthy, h.Names)
	}
	for i := range d.Connectors {
		r := &d.Connectors[i]
		blocker, _ := r.Gates.Blocker()
		add(r.Name, *cmp.Or(r.Attached, new("")), r.State, r.Stream, r.Move, r.Mode, blocker.Gate, blocker.Outcome, r.Restraint != nil, r.DryRun)
	}
	add(d.Turns, d.DeadWorkers)
	before := c.glimpse
	c.glimpse = sum.Sum64()
	return c.glimpse != before
}
