package monitor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

// Command carries out what an operator or MHA sends. It returns once that has been taken in and stored.
func (m *Monitor) Command(ctx context.Context, command model.Command) error {
	switch command.Kind {
	case model.CommandHold, model.CommandRelease:
		return m.steward.command(command)
	case model.CommandMHA:
		return m.hearMHA(ctx, command)
	case model.CommandAck:
		if w := m.redisNamed(command.Name); w != nil {
			return w.ack(command)
		}
		if acked, err := m.ackTopics(command); err != nil || acked && m.clusterOf(&command) == nil {
			return err
		}
	case model.CommandMove, model.CommandRestore:
	default:
		return fmt.Errorf("%q is not a command", command.Kind)
	}
	if c := m.clusterOf(&command); c != nil {
		return c.command(ctx, command)
	}
	return NoSuchConnector(command.Name)
}

// clusterOf finds the connector that the command names, and fills in its id.
func (m *Monitor) clusterOf(command *model.Command) *cluster {
	for _, c := range m.clusters {
		if id, found := c.decision.Load().Subjects[command.Name]; found {
			command.Connector = id
			return c
		}
	}
	return nil
}

// ackTopics reports whether the name was the subject of a topic_reset.
func (m *Monitor) ackTopics(command model.Command) (acked bool, err error) {
	for _, c := range m.connects {
		found, err := c.watch.ack(command)
		if acked = acked || found; err != nil {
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
	each(clusters, func(c *cluster) { _ = c.command(ctx, told) }) // the record below reports a state file that cannot be written
	return m.steward.change(func(now time.Time) error {
		m.steward.memory.Heard(command.MHA, name, now)
		return nil
	})
}

// NoSuchConnector is the error for a name that no cluster knows.
func NoSuchConnector(name string) error {
	return fmt.Errorf("no watched connector is called %q, or its Connect cluster does not answer; cdcwatch check says which. "+
		"The daemon takes a few seconds to list a new one", name)
}

// Suppose has single looks ask the gates as that command's move would.
func (m *Monitor) Suppose(command model.Command) { m.supposed = &command }
