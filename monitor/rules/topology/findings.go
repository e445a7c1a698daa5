package topology

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"cdcwatch/monitor/model"
)

const (
	// switchPatience outlasts the in-between states of an MHA switch.
	switchPatience = 10 * time.Second
	// blip is how long something may be out of sight, or out of step, without a word.
	blip = 2 * time.Second
)

func (v *View) raise(f model.Finding) { v.Findings = append(v.Findings, f) }

func (v *View) report() {
	v.reportSight()
	if v.Blind {
		return
	}
	v.reportGrants()
	v.reportMaster()
	if v.Primary != nil {
		v.reportNames()
		v.reportMHA()
	}
}

// describeFaults says each fault once: a wrong password is the same on every host.
func describeFaults(hosts []*Host) (faults []string) {
	for len(hosts) > 0 {
		text, alike, others := hosts[0].Fault.Text, []*Host{}, []*Host{}
		for _, h := range hosts {
			if h.Fault.Text == text {
				alike = append(alike, h)
			} else {
				others = append(others, h)
			}
		}
		faults, hosts = append(faults, List(alike)+": "+text), others
	}
	return faults
}

func (v *View) reportSight() {
	var unseen []string
	for _, name := range slices.Concat(v.Policy.Names(), v.Policy.Hosts) {
		// A host that does not answer is reported as such. A dead virtual IP or proxy of a live one is not.
		lead := v.resolve(name)
		if !v.facts.Names[name].Known() || lead.Problem != "" && !slices.ContainsFunc(lead.Hosts, func(h *Host) bool { return !h.Reachable() }) {
			unseen = append(unseen, lead.Problem)
		}
	}
	if v.Blind {
		unseen = append(unseen, describeFaults(v.All)...)
		v.raise(model.CannotObserve.About(v.Policy.Name, "no host can be read: %s", strings.Join(unseen, "; ")).After(blip))
		return
	}
	master := v.Primary
	if master == nil {
		master = v.absentee()
	}
	if master != nil && !master.Reachable() && !v.lost(master) {
		text := fmt.Sprintf("the master %s does not answer: %s", master, master.Fault)
		if replicas := v.replicasOf(master, connected); len(replicas) > 0 {
			text += fmt.Sprintf(" (%s is still connected to it)", List(replicas))
		}
		unseen = append(unseen, text)
	}
	if len(unseen) > 0 {
		v.raise(model.CannotObserve.About(v.Policy.Name, "%s", strings.Join(unseen, "; ")).After(blip))
	}
	if silent := v.Where(func(h *Host) bool { return !h.Reachable() && h != master }); len(silent) > 0 {
		finding := model.HostUnreachable.About(v.Policy.Name, "%s", strings.Join(describeFaults(silent), "; ")).After(switchPatience)
		if !slices.ContainsFunc(silent, func(h *Host) bool { return h.Wanted.Equal(v.Now) }) {
			finding = finding.As(model.Info)
		}
		v.raise(finding)
	}
}

// Ungranted returns the hosts on which cdcwatch cannot see dump threads.
func (v *View) Ungranted() []*Host {
	return v.Where(func(h *Host) bool { return h.Reachable() && !h.Server.SeesThreads })
}

// Grant is the statement that gives cdcwatch's user what it needs on h.
func (h *Host) Grant() string { return "GRANT PROCESS ON *.* TO " + h.Server.Account + ";" }

func (v *View) reportGrants() {
	if hosts := v.Ungranted(); len(hosts) > 0 {
		v.raise(model.MissingGrant.About(v.Policy.Name, "without PROCESS, cdcwatch cannot see the dump threads on %s", List(hosts)).
			Then("Run on the master: " + hosts[0].Grant()))
	}
}

func (v *View) reportMaster() {
	absentee := v.absentee()
	claimants := v.Where(v.claims)
	switch {
	case v.Primary != nil:
		if rivals := slices.DeleteFunc(claimants, func(h *Host) bool { return h == v.Primary }); len(rivals) > 0 {
			v.raise(model.SplitBrain.About(v.Policy.Name, "%s is the master, but %s is writable too", v.Primary, List(rivals)).After(overlap))
		}
	case absentee != nil && v.lost(absentee):
		v.raise(model.MasterDown.About(v.Policy.Name, "the master %s does not answer (%s), and its replicas have lost it too (%s)",
			absentee, absentee.Fault, List(v.replicasOf(absentee, anyLink))))
	case len(claimants) > 1:
		v.raise(model.SplitBrain.About(v.Policy.Name, "%s are all writable, and it is not clear which is the master", List(claimants)).After(blip))
	case absentee == nil:
		v.raise(model.MasterDown.About(v.Policy.Name, "%s", v.Unsettled).After(switchPatience))
	}
}

func (v *View) ttl(name string) time.Duration {
	if history := v.Names[name]; history != nil {
		return history.TTL
	}
	return 0
}

func (v *View) reportNames() {
	hosts := v.resolve(v.Policy.Master).Hosts
	// An address that has never answered may be the master's too.
	strays := slices.DeleteFunc(hosts, func(h *Host) bool { return h == v.Primary || h.ReadAt.IsZero() && !h.Deposed && len(hosts) > 1 })
	if len(strays) > 0 {
		v.raise(model.NameMismatch.About(v.Policy.Name, "the master is %s, but %s leads to %s", v.Primary, v.Policy.Master, List(strays)).
			After(v.ttl(v.Policy.Master) + blip))
	}
	spares := v.Where(func(h *Host) bool { return h.Role == model.RoleReplica && h.Healthy() })
	if v.Policy.Replica != "" && len(spares) > 0 && slices.Equal(v.resolve(v.Policy.Replica).Hosts, []*Host{v.Primary}) {
		v.raise(model.ReplicaNameOnMaster.About(v.Policy.Name, "%s leads to the master %s, although %s is a healthy replica", v.Policy.Replica, v.Primary, List(spares)).
			After(v.ttl(v.Policy.Replica) + blip))
	}
}

func (v *View) reportMHA() {
	if !v.Primary.Reachable() {
		return
	}
	// An online switch takes the monitor's lock too, along with the failover lock.
	v.MHAWatched = v.MHAWatched || v.Primary.Server.MHAWatching && v.Unsettled == ""
	if v.MHAWatched && !v.Primary.Server.MHAWatching {
		v.raise(model.MHANotWatching.About(v.Policy.Name, "MHA's manager is no longer watching the master %s", v.Primary).After(blip))
	}
}
