package topology

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

// overlap is how long two writable hosts may be an artefact of reading them a moment apart.
const overlap = time.Second

// claims reports whether h acts as a master: it takes writes, and replicates from nobody.
// A link that is stopped is a leftover of its promotion. A link to its own
// replica is the other half of a switch, or of a master-master pair.
func (v *View) claims(h *Host) bool {
	if !h.Writable() {
		return false
	}
	mine := v.replicasOf(h, working)
	return !slices.ContainsFunc(h.Server.Links, func(link model.Link) bool {
		return running(link) && !slices.Contains(mine, v.source(link))
	})
}

// support ranks the evidence that h is the master. Zero is none.
func (v *View) support(h *Host) (support int) {
	const (
		promoted = 1 << iota
		incumbent
		hasName
		followed
	)
	if len(v.replicasOf(h, connected)) > 0 {
		support += followed
	}
	// A name that lags behind a failover does not bring the old master back.
	if slices.Contains(v.resolve(v.Policy.Master).Hosts, h) && (!h.Deposed || v.incumbentGone()) {
		support += hasName
	}
	if h.ID == v.Master {
		support += incumbent
	}
	// Where replicas are left writable, one whose replication stopped is not thereby promoted.
	if !h.Deposed && (h.WasReadOnly || len(h.Server.Links) == 0) {
		support += promoted
	}
	return support
}

func (v *View) incumbentGone() bool {
	incumbent := v.Hosts[v.Master]
	return incumbent == nil || !incumbent.Writable()
}

// best returns the claimant with the most support, or nil when there is none or a tie.
func (v *View) best() (best *Host) {
	most := 0
	for _, h := range v.Where(v.claims) {
		if support := v.support(h); support > most {
			best, most = h, support
		} else if support == most {
			best = nil
		}
	}
	return best
}

// absentee returns the host that should be master but does not answer, if any.
func (v *View) absentee() *Host {
	if h := v.Hosts[v.Master]; h != nil && !h.Reachable() && (!v.SteppedDown || len(v.replicasOf(h, connected)) > 0) {
		return h
	}
	for _, test := range []func(model.Link) bool{connected, anyLink} {
		for _, h := range v.All {
			if !h.Reachable() && len(v.replicasOf(h, test)) > 0 {
				return h
			}
		}
	}
	return nil
}

// lost reports whether h's replicas confirm that it is gone.
func (v *View) lost(h *Host) bool {
	return !h.Reachable() && !h.Fault.Alive() && len(v.replicasOf(h, connected)) == 0 && len(v.replicasOf(h, anyLink)) > 0
}

func (v *View) elect() {
	incumbent, best, absentee := v.Hosts[v.Master], v.best(), v.absentee()
	if incumbent != nil {
		v.MasterLost = v.MasterLost || v.lost(incumbent) && !v.SteppedDown
		v.SteppedDown = v.SteppedDown || incumbent.Reachable() && incumbent.Server.ReadOnly
	}
	challenged := best != nil && incumbent != nil && best != incumbent && incumbent.Writable() && v.claims(incumbent)
	v.Track(&v.Challenged, challenged)

	switch {
	case v.Blind:
		v.Unsettled = "no host answers"
	case challenged && incumbent.ReadAt.Sub(v.Challenged) < overlap:
		v.Unsettled = fmt.Sprintf("%s and %s both look like the master", incumbent, best)
	case best != nil && (absentee == nil || !v.stillServes(absentee, best)):
		v.crown(best)
		if holders := v.Where(func(h *Host) bool { return h.Reachable() && h.Server.MHASwitching }); len(holders) > 0 {
			v.Unsettled = "MHA holds its failover lock on " + List(holders)
		}
	case absentee != nil && v.lost(absentee):
		v.Unsettled = fmt.Sprintf("the master %s is down", absentee)
		if incumbent == nil {
			v.Master, v.MasterLost = absentee.ID, true
		}
	case absentee != nil:
		v.Unsettled = fmt.Sprintf("the master %s does not answer", absentee)
		if len(v.replicasOf(absentee, connected)) > 0 && !absentee.Deposed {
			v.crown(absentee)
		}
	case slices.ContainsFunc(v.All, v.claims):
		v.Unsettled = "it is not clear which of the writable hosts is the master"
	default:
		v.Unsettled = "no host is a writable master"
	}
}

// stillServes reports whether a master that cdcwatch cannot reach outranks the best host that it can.
// The replicas of a frozen master go on saying that they are connected, so the name decides.
func (v *View) stillServes(absentee, best *Host) bool {
	if absentee.Deposed || best.ID == v.Master || slices.Contains(v.resolve(v.Policy.Master).Hosts, best) {
		return false
	}
	return slices.ContainsFunc(v.replicasOf(absentee, working), func(h *Host) bool { return h != best })
}

func (v *View) crown(h *Host) {
	if old := v.Hosts[v.Master]; h.ID != v.Master && v.Master != "" {
		v.announce(old, h)
		v.Changed = v.Now
		v.Term++
	}
	v.Primary, v.Master, h.Deposed = h, h.ID, false
	v.MasterLost, v.SteppedDown, v.Challenged = false, false, time.Time{}
	if h.Reachable() {
		v.MasterSeen = h.ReadAt
	}
}

// announce tells a switch from a failover: in a switch the old master gives up writes while it lives.
func (v *View) announce(old, successor *Host) {
	if old == nil {
		v.Events = append(v.Events, model.Failover.About(v.Policy.Name, "%s is now the master; the old one has been replaced", successor))
		return
	}
	restarted := old.Server.Started.After(v.MasterSeen) && !v.MasterSeen.IsZero()
	handedOver := v.SteppedDown || slices.Contains(v.replicasOf(successor, running), old)
	kind := model.Switchover
	if !handedOver || v.MasterLost || restarted {
		kind, old.Deposed, old.Died = model.Failover, true, true
	}
	// MHA's word names the event. What is safe still rests on what was seen.
	event := model.Failover.About(v.Policy.Name, "the master failed over from %s to %s", old, successor)
	if cmp.Or(v.toldKind(), kind) == model.Switchover {
		event = model.Switchover.About(v.Policy.Name, "the master was switched from %s to %s", old, successor)
	}
	if v.toldKind() != "" {
		event.Summary += ", as MHA's hook announced"
	}
	v.Events, v.told = append(v.Events, event), model.MHACall{}
}
