package monitor

import (
	"context"
	"fmt"
	"slices"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules"
	"cdcwatch/monitor/rules/topology"
)

// Preflight asks questions of the last Look at one cluster.
type Preflight struct {
	decision *rules.Decision
	monitor  *Monitor
	policy   model.ClusterPolicy
}

// Preflight fails when the last look could not see all of the cluster's connectors, or its master.
func (m *Monitor) Preflight(name string) (Preflight, error) {
	at := slices.IndexFunc(m.clusters, func(c *cluster) bool { return c.hosts.policy.Name == name })
	if at < 0 {
		return Preflight{}, fmt.Errorf("the config has no cluster called %q", name)
	}
	for _, c := range m.connects {
		if fault := c.listing.Load().fault; fault != nil {
			return Preflight{}, fmt.Errorf("the connectors of %s cannot be listed: %w", c.settings.Name, fault)
		}
		for _, e := range c.listing.Load().byCluster[""] {
			if len(e.Hidden) > 0 {
				return Preflight{}, fmt.Errorf("it is not known which cluster %s reads: set its hostname and user, or ignore, under connectors", e.Name)
			}
		}
	}
	d := m.clusters[at].decision.Load()
	if !slices.ContainsFunc(d.Hosts(), (*topology.Host).Reachable) {
		return Preflight{}, fmt.Errorf("no host of %s answers; cdcwatch check says why", name)
	}
	return Preflight{d, m, m.clusters[at].hosts.policy}, nil
}

func (p Preflight) host(ctx context.Context, name string) (*topology.Host, error) {
	_, port := model.SplitEndpoint(p.policy.Master)
	endpoint, err := model.ParseEndpoint(name, port)
	if err != nil {
		return nil, fmt.Errorf("%q: %w", name, err)
	}
	answer, err := p.monitor.resolver.Resolve(ctx, endpoint)
	if err != nil {
		return nil, fmt.Errorf("%s does not resolve: %w", name, err)
	}
	for _, address := range answer.Addresses {
		if h := p.decision.HostAt(address); h != nil {
			return h, nil
		}
	}
	return nil, fmt.Errorf("%s is none of the known hosts of %s (%s); list it under hosts", name, p.policy.Name, topology.List(p.decision.Hosts()))
}

// Failover forecasts a change of master: to the named host, or with no name to each other host.
func (p Preflight) Failover(ctx context.Context, newMaster string) (forecasts []model.Forecast, err error) {
	successors := p.decision.Successors()
	if newMaster != "" {
		h, err := p.host(ctx, newMaster)
		if err != nil {
			return nil, err
		}
		successors = []*topology.Host{h}
	}
	if len(successors) == 0 {
		return nil, fmt.Errorf("no host of %s but its master is known; list the replicas under hosts", p.policy.Name)
	}
	for _, h := range successors {
		forecasts = append(forecasts, p.decision.Forecast(h)...)
	}
	return forecasts, nil
}

// Restart forecasts a restart of the Connect workers.
func (p Preflight) Restart() []model.Forecast { return p.decision.Forecast(nil) }

// Readers lists the connectors that read the named host, or may.
func (p Preflight) Readers(ctx context.Context, name string) (readers []string, err error) {
	h, err := p.host(ctx, name)
	if err != nil {
		return nil, err
	}
	for _, c := range p.decision.Connectors {
		// One that has no thread yet is about to read where its name leads.
		arriving := c.Stream != model.StreamAttached && c.Stream != model.StreamNone && slices.Contains(c.Landing, h.Address)
		if c.Attached != nil && *c.Attached == h.Address || slices.Contains(c.Candidates, h.Address) || arriving {
			if c.State != model.Running {
				c.Name += " (" + string(c.State) + ")"
			}
			readers = append(readers, c.Name)
		}
	}
	return readers, nil
}
