// Package placement ranks hosts by how well they suit a connector's policy.
package placement

import (
	"slices"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/topology"
)

// Rank orders hosts for one connector. Lower is better.
type Rank int

const (
	// Forbidden is the rank of a host that the policy does not allow, and of a connector without a stream.
	Forbidden Rank = 100
	// Unranked is the rank of what is unknown. It is neither better nor worse than any other.
	Unranked Rank = -1
)

// Allowed reports whether a connector may be there.
func (r Rank) Allowed() bool { return r != Unranked && r != Forbidden }

// Better reports whether both ranks are known and r is the better one.
func (r Rank) Better(other Rank) bool { return r != Unranked && other != Unranked && r < other }

// Hiccup is how long a host that a connector reads may be unhealthy before that counts.
// MHA takes a second or two to repoint replicas.
const Hiccup = 5 * time.Second

// Placement ranks hosts for one connector at one look.
type Placement struct {
	Policy model.Attach
	Lead   topology.Lead
	// Outdated hosts lack the master's shape of a captured table.
	Outdated []*topology.Host
	view     *topology.View
}

// For applies the connector's policy, or the default for the name that it dials.
func For(view *topology.View, connector model.ConnectorFacts) Placement {
	p := Placement{Policy: connector.Policy.Attach, Lead: view.Lead(connector.Dials, connector.Policy.NameCache), view: view}
	switch {
	case p.Policy != "":
	case connector.Via == view.Policy.Master:
		p.Policy = model.AttachMaster
	case connector.Via != "":
		p.Policy = model.AttachReplicaPreferred
	default:
		p.Policy = model.AttachAny
	}
	return p
}

// Reading ranks a host that the connector reads.
func (p Placement) Reading(h *topology.Host) Rank {
	return p.rank(h, h.Healthy() || !p.view.Lasted(h.UnhealthySince, Hiccup) && !h.Deposed)
}

// Landing ranks where the connector's name leads now, as its worst host.
func (p Placement) Landing() Rank {
	if p.Lead.Problem != "" {
		return Unranked
	}
	worst := Rank(0)
	for _, h := range p.Lead.Hosts {
		rank := p.rank(h, h.Healthy())
		if rank == Unranked {
			return Unranked
		}
		worst = max(worst, rank)
	}
	return worst
}

// Improves reports whether a move from h would better the connector's place.
func (p Placement) Improves(h *topology.Host) bool { return p.Landing().Better(p.Reading(h)) }

// Drifted reports whether h is the wrong host for the connector.
func (p Placement) Drifted(h *topology.Host) bool { return p.Improves(h) || p.Reading(h) == Forbidden }

// place is a kind of host.
type place int

const (
	namedMaster place = iota
	otherMaster
	namedReplica
	otherReplica
)

func (p Placement) rank(h *topology.Host, healthy bool) Rank {
	if p.view.Primary == nil || !h.Reachable() && !h.Down || h.Reachable() && h.Role == model.RoleUnknown {
		return Unranked
	}
	if !healthy || h.Down || slices.Contains(p.Outdated, h) {
		return Forbidden
	}
	kind := namedMaster
	if h.Role != model.RoleMaster {
		kind = namedReplica
	}
	if !slices.Contains(p.Lead.Hosts, h) {
		kind++
	}
	return ranks(p.Policy)[kind]
}

// ranks is the table of policies, indexed by place.
func ranks(policy model.Attach) [4]Rank {
	switch policy {
	case model.AttachMaster:
		return [4]Rank{0, 0, Forbidden, Forbidden}
	case model.AttachMasterPreferred:
		return [4]Rank{0, 0, 1, 1}
	case model.AttachReplica:
		return [4]Rank{Forbidden, Forbidden, 0, 1}
	case model.AttachReplicaPreferred:
		return [4]Rank{1, 3, 0, 2}
	case model.AttachAnyReplica:
		return [4]Rank{Forbidden, Forbidden, 0, 0}
	default:
		return [4]Rank{}
	}
}
