package rules

import (
	"maps"
	"slices"
	"strings"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/ledger"
)

// Territory is how a cluster can be recognised in a connector's config.
type Territory struct {
	Policy model.ClusterPolicy
	// Addresses are those of its hosts and names.
	Addresses []string
}

// Holds reports whether a host, with or without its port, is one of the cluster's.
func (t Territory) Holds(host string) bool {
	const anyPort = "1"
	endpoint, err := model.ParseEndpoint(host, anyPort)
	name, port := model.SplitEndpoint(endpoint)
	return err == nil && slices.ContainsFunc(slices.Concat(t.Addresses, t.Policy.Hosts), func(known string) bool {
		knownName, _ := model.SplitEndpoint(known)
		return known == endpoint || port == anyPort && knownName == name
	})
}

// Match finds the cluster that a connector dials, and the cluster's name that it goes through, if any.
func Match(dials string, answer model.Resolution, territories []Territory) (cluster, via string) {
	spellings := append([]string{dials}, answer.Aliases...)
	for _, spelling := range spellings {
		for _, t := range territories {
			if slices.Contains(t.Policy.Names(), spelling) {
				return t.Policy.Name, spelling
			}
		}
	}
	for _, t := range territories {
		if slices.Contains(t.Policy.Hosts, dials) || slices.ContainsFunc(answer.Addresses, func(address string) bool { return slices.Contains(t.Addresses, address) }) {
			return t.Policy.Name, ""
		}
	}
	return "", ""
}

// DecideConnect reports on a Connect cluster itself, and on its connectors that belong to no MySQL cluster.
func DecideConnect(memory *ledger.Ledger, name string, fault *model.Fault, unmatched []model.ConnectorFacts, deadWorkers map[string]int, oneLook bool, now time.Time) (d Decision) {
	// Hosts are learned within a few looks, and a worker's restart takes a few seconds.
	const patience = 3 * time.Second
	var findings []model.Finding
	if fault != nil {
		findings = append(findings, model.CannotObserve.About(name, "no Connect worker answers: %s", fault).After(patience))
	}
	for _, worker := range slices.Sorted(maps.Keys(deadWorkers)) {
		if fault == nil {
			findings = append(findings, model.WorkerDown.About(name+"/"+worker, "the worker %s does not answer, and Connect still shows %d watched connectors as RUNNING there", worker, deadWorkers[worker]).After(patience))
		}
	}
	for i := range findings {
		findings[i].Cluster = name
	}
	for _, c := range unmatched {
		finding := model.UnmatchedConnector.About(c.Name, "it dials %s, which belongs to no configured cluster", c.Dials).After(patience)
		if len(c.Hidden) > 0 {
			finding = model.ConfigPlaceholder.About(c.Name, "%s is a placeholder that only the worker can resolve, so it is not watched", strings.Join(c.Hidden, " and "))
		}
		findings = append(findings, about(c.ID, finding)...)
		d.Connectors = append(d.Connectors, model.ConnectorReport{
			ID: c.ID, Name: c.Name, AttachedRole: model.RoleUnknown, State: c.Status.Value.Summary(), Stream: model.StreamUnknown, Dials: c.Dials, Mode: c.Policy.Mode,
		})
	}
	d.Notices = memory.Update(ledger.Look{Now: now, Findings: findings, Impatient: oneLook, Unproved: func(model.Finding) bool { return fault != nil }})
	d.Findings, d.Store = memory.Findings(), len(d.Notices) > 0
	return d
}
