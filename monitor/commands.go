package monitor

import (
	"context"
	"fmt"
	"slices"

	"cdcwatch/monitor/model"
)

// Command carries out what an operator or MHA sends. It returns once that has been taken in and stored.
func (m *Monitor) Command(ctx context.Context, command model.Command) error {
	m.refresh()
	switch command.Kind {
	case model.CommandHold, model.CommandRelease:
		return m.at(ctx, m.steward.seat, command)
	case model.CommandMHA:
		return m.hearMHA(ctx, command)
	case model.CommandAck:
		if w := m.redisNamed(command.Name); w != nil {
			return m.at(ctx, w.seat, command)
		} else if m.team != nil && about(m.steward.decision.Load().Findings, model.DaemonDown, command.Name) {
			return m.team.Dismiss(command.Name)
		}
		if acked, err := m.ackTopics(ctx, command); err != nil || acked && m.clusterOf(command.Name) == nil {
			return err
		}
	case model.CommandMove, model.CommandRestore:
	default:
		return fmt.Errorf("%q is not a command", command.Kind)
	}
	if c := m.clusterOf(command.Name); c != nil {
		return m.at(ctx, c.seat, command)
	}
	return NoSuchConnector(command.Name)
}

// Obey has one of this daemon's loops carry a command out.
func (m *Monitor) Obey(ctx context.Context, key string, command model.Command) error {
	if m.seats[key] == nil || m.seats[key].obey == nil {
		return errHandedOver
	}
	return m.seats[key].obey(ctx, command)
}

func (c *cluster) obey(ctx context.Context, command model.Command) error {
	command.Connector = c.decision.Load().Subjects[command.Name]
	if command.Connector == "" && command.Kind != model.CommandMHA {
		return NoSuchConnector(command.Name)
	}
	return c.command(ctx, command)
}

func about(findings []model.Finding, code model.Code, subject string) bool {
	return slices.ContainsFunc(findings, func(f model.Finding) bool { return f.Code == code && f.Subject == subject })
}

// clusterOf finds the cluster of the connector that has that name.
func (m *Monitor) clusterOf(name string) *cluster {
	for _, c := range m.clusters {
		if _, found := c.decision.Load().Subjects[name]; found {
			return c
		}
	}
	return nil
}

// ackTopics reports whether the name was the subject of a topic_reset.
func (m *Monitor) ackTopics(ctx context.Context, command model.Command) (acked bool, err error) {
	for _, c := range m.connects {
		if !about(c.watch.shown.Load().Findings, model.TopicReset, command.Name) {
			continue
		}
		if acked, err = true, m.at(ctx, c.watch.seat, command); err != nil {
			return acked, fmt.Errorf("the command cannot be stored: %w", err)
		}
	}
	return acked, nil
}

// hearMHA has the cluster that the call is about look at once.
func (m *Monitor) hearMHA(ctx context.Context, command model.Command) error {
	clusters := slices.DeleteFunc(slices.Clone(m.clusters), func(c *cluster) bool { return !c.hosts.territory.Load().Holds(command.MHA.From) })
	name := ""
	if len(clusters) == 1 {
		name = clusters[0].hosts.policy.Name
	} else if len(clusters) == 0 {
		clusters = m.clusters
	}
	told := command
	if name == "" {
		told.MHA.Kind = "" // a look does no harm where the call may be about another cluster
	}
	each(clusters, func(c *cluster) { _ = m.at(ctx, c.seat, told) }) // the record below reports a state file that cannot be written
	command.Name = name
	return m.at(ctx, m.steward.seat, command)
}

// NoSuchConnector is the error for a name that no cluster knows.
func NoSuchConnector(name string) error {
	return fmt.Errorf("no watched connector is called %q, or its Connect cluster does not answer; cdcwatch check says which. "+
		"The daemon takes a few seconds to list a new one", name)
}

// Suppose has single looks ask the gates as that command's move would.
func (m *Monitor) Suppose(command model.Command) { m.supposed = &command }
