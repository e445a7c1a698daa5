// Package topology works out which hosts a cluster has, which is the true
// master, and where its names lead.
package topology

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

// Memory is what topology carries from one look to the next.
type Memory struct {
	Hosts  map[model.HostID]*Host `json:"hosts"`
	Former []Former               `json:"former,omitempty"`
	// Addresses holds the host that was last found at each address.
	Addresses map[string]model.HostID `json:"addresses"`
	Names     map[string]*NameHistory `json:"names"`

	// Master is the last host known as master, also while there is none.
	Master model.HostID `json:"master,omitempty"`
	// MasterSeen is when it last answered as master.
	MasterSeen time.Time `json:"master_seen,omitzero"`
	// MasterLost is set once it has been seen down, and SteppedDown once read-only.
	MasterLost  bool `json:"master_lost,omitempty"`
	SteppedDown bool `json:"stepped_down,omitempty"`
	// Changed is when Master last changed, and Term counts those changes.
	Changed time.Time `json:"changed,omitzero"`
	Term    int       `json:"term"`

	// Challenged is when another host first outranked a master that is still writable.
	Challenged time.Time `json:"challenged,omitzero"`
	MHAWatched bool      `json:"mha_watched,omitempty"`

	// heard is when MHA last called its hook, and told is its last call about the present master.
	heard time.Time
	told  model.MHACall
}

// View is one look at a cluster, interpreted.
type View struct {
	*Memory
	Policy model.ClusterPolicy
	Now    time.Time
	// All is every host, sorted by address.
	All []*Host
	// Primary is the true master, or nil while that is unknown or it is down.
	Primary *Host
	// Unsettled says why nothing should be moved now. It is empty when the topology is settled.
	Unsettled string
	// Blind is set when no host answers.
	Blind bool

	Findings []model.Finding
	Events   []model.Finding

	facts model.Facts
}

// Observe brings memory up to date with a look, and interprets it.
func Observe(memory *Memory, facts model.Facts, policy model.ClusterPolicy, now time.Time) *View {
	if memory.Hosts == nil {
		memory.Hosts, memory.Addresses, memory.Names = map[model.HostID]*Host{}, map[string]model.HostID{}, map[string]*NameHistory{}
	}
	v := &View{Memory: memory, Policy: policy, Now: now, facts: facts}
	v.learnHosts()
	v.All = slices.SortedFunc(maps.Values(v.Hosts), func(a, b *Host) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.ID, b.ID))
	})
	v.Blind = !slices.ContainsFunc(v.All, (*Host).Reachable)
	v.recordNames()
	v.hear()
	v.elect()
	for _, h := range v.All {
		v.classify(h)
		v.recordTrail(h)
	}
	v.report()
	return v
}

// Lasted reports whether something that began at since can be believed after that much patience.
func (v *View) Lasted(since time.Time, patience time.Duration) bool {
	return !since.IsZero() && (v.Policy.OneLook || v.Now.Sub(since) >= patience)
}

// Track keeps since at the time when a condition began, and zero while it does not hold.
func (v *View) Track(since *time.Time, holds bool) {
	if !holds {
		*since = time.Time{}
	} else if since.IsZero() {
		*since = v.Now
	}
}

// Where returns the hosts that pass the test, in order.
func (v *View) Where(test func(*Host) bool) []*Host {
	var hosts []*Host
	for _, h := range v.All {
		if test(h) {
			hosts = append(hosts, h)
		}
	}
	return hosts
}

// Report describes the cluster for the status document.
func (v *View) Report() model.ClusterReport {
	report := model.ClusterReport{Name: v.Policy.Name, Hosts: []model.HostReport{}, MasterName: v.Policy.Master, ReplicaName: v.Policy.Replica, LookedAt: v.Now}
	if v.Primary != nil {
		report.Master = new(v.Primary.Address)
	}
	for _, h := range v.All {
		host := model.HostReport{
			Address: h.Address, Role: h.Role, ID: h.Server.ID, Version: h.Server.Version,
			Reachable: h.Reachable(), Healthy: h.Healthy(), Problem: h.Problem,
		}
		for _, name := range v.Policy.Names() {
			if slices.Contains(v.Lead(name, 0).Hosts, h) {
				host.Names = append(host.Names, name)
			}
		}
		for _, link := range h.Server.Links {
			source := model.SourceReport{Address: link.Source, Working: h.Reachable() && working(link), LagSeconds: link.Lag.Seconds()}
			if known := v.source(link); known != nil {
				source.Address = known.Address
			}
			host.Sources = append(host.Sources, source)
		}
		report.Hosts = append(report.Hosts, host)
	}
	return report
}
