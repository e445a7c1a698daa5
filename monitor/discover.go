package monitor

import (
	"context"
	"maps"
	"slices"
	"sync"

	"cdcwatch/configs"
	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/topology"
)

// lookups bounds the names that Resolve asks for at once.
const lookups = 64

// Connectors lists the Debezium connectors, also those of no configured cluster.
func (m *Monitor) Connectors(ctx context.Context) (connectors []model.Connector, fault *model.Fault) {
	for _, c := range m.connects {
		c.list(ctx)
		l := c.listing.Load()
		if l.fault != nil {
			return nil, l.fault
		}
		for _, name := range slices.Sorted(maps.Keys(l.byName)) {
			connectors = append(connectors, l.byName[name].Connector)
		}
	}
	return connectors, nil
}

// Resolve looks names up, and logs in nowhere.
func (m *Monitor) Resolve(ctx context.Context, names []string) model.Facts {
	var mu sync.Mutex
	facts, room := model.Facts{Names: map[string]model.Fact[model.Resolution]{}}, make(slots, lookups)
	each(names, func(name string) {
		defer room.take()()
		ctx, cancel := context.WithTimeout(ctx, silence)
		defer cancel()
		answer := timed(func() (model.Resolution, error) { return m.resolver.Resolve(ctx, name) })
		mu.Lock()
		defer mu.Unlock()
		facts.Names[name] = answer
	})
	return facts
}

// Visit logs in at the names and at what their servers replicate from, as if they were all one cluster's.
func (m *Monitor) Visit(ctx context.Context, names []string, login configs.Login, tls *configs.TLS) model.Facts {
	h := newCluster(m, configs.Cluster{Master: names[0], Hosts: names[1:], Login: login, TLS: tls}).hosts
	defer h.close()
	return h.look(ctx, &topology.Memory{}, nil, silence)
}
