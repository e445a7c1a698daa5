package pubsub

import (
	"fmt"
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

// ProbeEvery is the pause between two probes.
const ProbeEvery = 2 * time.Second

// judgeProbes reports on the last probes, and returns the next.
func (l *look) judgeProbes() []model.Probe {
	if !l.policy.Probe || l.policy.OneLook {
		return nil
	}
	var missed, failed []string
	l.unproved[model.DeliveryBroken] = !l.sighted
	for _, n := range l.where((*node).onPath) {
		switch arrival := l.facts.Arrivals[n.address]; {
		case arrival.Fault != nil:
			failed = append(failed, n.address+": "+arrival.Fault.Text)
			fallthrough
		case !arrival.Known():
			l.unproved[model.DeliveryBroken] = true
		case !arrival.Value:
			missed = append(missed, n.address)
		}
	}
	if len(missed) > 0 {
		l.suspect(l.about(model.DeliveryBroken, "the probe's messages do not reach %s."+gone, model.List(missed)).After(2 * ProbeEvery))
	}
	if len(failed) > 0 {
		l.suspect(l.about(model.CannotObserve, "the probe cannot run on %s", model.List(failed)).After(2 * ProbeEvery).Then("Give cdcwatch's user the ACL that cdcwatch doctor prints."))
	}
	return l.probes()
}

// probes uses shard channels, which no pattern matches. Only a plain channel crosses a cluster's
// shards, so that is used there while nobody holds a pattern that might receive it.
func (l *look) probes() (probes []model.Probe) {
	path := l.where((*node).onPath)
	broadcast := l.clustered() && l.hidden == 0 && !slices.ContainsFunc(path, func(n *node) bool { return n.Patterns > 0 })
	for _, master := range path {
		if master.role != model.RoleMaster || l.clustered() && len(master.owner.Slots) == 0 {
			continue
		}
		probe := model.Probe{From: master.address, Channel: model.Channel{Kind: model.ShardChannel}}
		for tag := 0; probe.Name == "" || l.clustered() && !master.owner.Owns(model.SlotOf(probe.Name)); tag++ {
			probe.Name = fmt.Sprintf("%s{%d}", model.ProbePrefix, tag)
		}
		for _, n := range path {
			if broadcast || n.master == master {
				probe.To = append(probe.To, n.address)
			}
		}
		if broadcast {
			probe.Kind = model.PlainChannel
			return []model.Probe{probe}
		}
		probes = append(probes, probe)
	}
	return probes
}
