package monitor

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"cdcwatch/kafka/connect"
	"cdcwatch/kafka/debezium"
	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules"
)

// entry is one listed connector. It is not changed once published.
type entry struct {
	connect *connectCluster
	cluster string
	config  debezium.Config
	naming  model.TopicNaming
	model.Connector
	policy model.ConnectorPolicy
	status model.Status
	// owner is the worker that has the connector itself, which even a stopped one has.
	owner string
	// sum is that of its entry in Connect's list.
	sum uint64
	// tasked is set while its task has a config.
	tasked bool
	halt   model.Halt
}

// haltAsOf takes the time of the last list that held this entry.
func (e *entry) haltAsOf(listed time.Time) model.Halt {
	if e.tasked {
		return model.Halt{After: listed}
	}
	return e.halt
}

// describe takes over the entries that are matched and have not changed.
func (c *connectCluster) describe(connectors map[string]connect.Connector, last *listing, newVersions bool) map[string]*entry {
	entries := make(map[string]*entry, len(last.byName))
	for name, listed := range connectors {
		before, shown := last.byName[name], name
		if slices.ContainsFunc(c.monitor.connects, func(other *connectCluster) bool { return other != c && other.listing.Load().byName[name] != nil }) {
			shown = string(model.NewConnectorID(c.settings.Name, name))
		}
		if before != nil && before.sum == listed.Sum && before.Name == shown && before.cluster != "" && !newVersions {
			entries[name] = before
		} else if e := c.entryOf(name, listed, last); e != nil {
			e.Name, entries[name] = shown, e
		}
	}
	return entries
}

// entryOf is nil for a connector that is not watched.
func (c *connectCluster) entryOf(name string, listed connect.Connector, last *listing) (e *entry) {
	config, before := debezium.Config(listed.Info.Config), last.byName[name]
	if before != nil && maps.Equal(before.config, config) {
		e = new(*before)
	} else if override := c.monitor.config.OverrideFor(name); config.Class() != "" && !*override.Ignore {
		e = &entry{
			connect: c, naming: config.Naming(),
			Connector: config.Describe(debezium.Override{Hostname: override.Hostname, Port: override.Port, User: override.User}),
			policy:    model.ConnectorPolicy{Mode: override.Mode, Attach: override.Attach, Managed: *override.Managed, Waive: override.Waive, NameCache: *c.settings.NameCache},
		}
	} else {
		return nil
	}
	e.ID, e.config, e.sum, e.owner = model.NewConnectorID(c.settings.Name, name), config, listed.Sum, listed.Status.Connector.WorkerID
	e.status, e.Debezium, e.Connect = config.Status(listed.Status), config.Version(listed.Status, c.versions), model.ParseVersion(c.versions.Connect)
	if e.tasked = len(listed.Info.Tasks) > 0; before != nil {
		e.halt = before.haltAsOf(last.answered)
	}
	if e.halt.By.IsZero() && e.status.Halted() {
		e.halt.By = time.Now()
	}
	return e
}

// match sorts entries by cluster. One that was matched stays so until its config changes, whatever DNS does.
func (c *connectCluster) match(ctx context.Context, entries map[string]*entry) map[string][]*entry {
	var territories []rules.Territory
	for _, cluster := range c.monitor.clusters {
		territories = append(territories, *cluster.hosts.territory.Load())
	}
	aliases, questions := map[string]*probe[model.Resolution]{}, new(sync.WaitGroup)
	var strangers []*entry
	for _, e := range entries {
		if e.cluster != "" || len(e.Hidden) > 0 {
			continue
		}
		if e.cluster, e.Via = rules.Match(e.Dials, model.Resolution{}, territories); e.cluster != "" {
			continue
		}
		if strangers = append(strangers, e); aliases[e.Dials] != nil {
			continue
		}
		if aliases[e.Dials] = c.aliases[e.Dials]; aliases[e.Dials] == nil {
			aliases[e.Dials] = &probe[model.Resolution]{}
		}
		aliases[e.Dials].start(ctx, questions, func(ctx context.Context) (model.Resolution, error) { return c.monitor.resolver.Resolve(ctx, e.Dials) })
	}
	patience := glance
	if c.aliases == nil {
		patience = silence
	}
	await(questions, patience)
	c.aliases = aliases
	for _, e := range strangers {
		e.cluster, e.Via = rules.Match(e.Dials, aliases[e.Dials].latest().Value, territories)
	}
	byCluster := map[string][]*entry{}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		byCluster[entries[name].cluster] = append(byCluster[entries[name].cluster], entries[name])
	}
	return byCluster
}
