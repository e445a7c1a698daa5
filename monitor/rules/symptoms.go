package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/placement"
	"cdcwatch/monitor/rules/topology"
)

// reportStream raises what is wrong with the connector's stream, or with where it reads.
func (c *connector) reportStream() {
	status, although := c.Status.Value, "Connect says RUNNING, but "
	if c.ID.Foreign() {
		although = ""
	}
	switch last := c.view.Hosts[c.Host]; {
	case c.Status.Known() && status.Failed():
		c.raise(model.TaskFailed.About(c.Name, "its task has failed: %s", status.Cause).Then(c.advice(model.TaskFailed)))
	case c.detached() && last != nil && last.Down && last.Fault.Kind == model.Silent:
		c.raise(model.SourceStale.About(c.Name, "%sit was reading %s, which no longer answers or gets the master's changes", although, last).Then(c.advice(model.Detached)))
	case c.detached() && last != nil && last.Down:
		c.raise(model.Detached.About(c.Name, "%sit was reading %s, which is down", although, last).Then(c.advice(model.Detached)))
	case c.detached():
		c.raise(model.Detached.About(c.Name, "%sno known host has a dump thread for it", although).Then(c.advice(model.Detached)))
	case c.Status.Known() && !status.Idle() && !status.Running() && c.answer.Detached() && c.outage() == "":
		c.raise(model.Unassigned.About(c.Name, "Connect says %s, and it has no dump thread", status.Summary()).After(startUp))
	case c.stream == model.StreamStarting:
		c.reportSlowStart()
	case !status.Idle() && !c.answer.Detached():
		c.reportPlace()
	}
}

func (c *connector) reportSlowStart() {
	if took := c.view.Now.Sub(c.Threadless); !c.Threadless.IsZero() && took > startUp+c.StartDelay {
		c.raise(model.SlowStart.About(c.Name, "its task started at %s and has logged in to MySQL, but has no dump thread yet", c.Threadless.UTC().Format(time.RFC3339)))
	}
}

// advice replaces the catalogue's next step with one that fits the mode.
func (c *connector) advice(code model.Code) string {
	switch foreign := c.foreignAdvice(code); {
	case foreign != "":
		return foreign
	case code == model.TaskFailed && c.Status.Value.BadHistory && c.Policy.Mode != model.Repair:
		return c.Status.Value.Incurable + " " + c.gateCase().RepairStep()
	case code == model.TaskFailed && c.Status.Value.Incurable != "" && !c.Status.Value.BadHistory:
		return c.Status.Value.Incurable + " Then run: " + model.CommandFor(model.CommandMove, c.Name)
	case c.Policy.Mode.Heals():
		return "cdcwatch moves it as soon as that is safe; restart_blocked says why if it cannot."
	}
	const warning = "A plain task restart can lose rows. "
	if blocker, _ := c.verdicts.Blocker(); blocker.Outcome == model.Refuse {
		return fmt.Sprintf("%sA move is refused too, because %s. %s", warning, blocker, blocker.NextStep)
	}
	if c.view.Primary == nil || !c.placement.Landing().Allowed() {
		return warning + "Once " + c.Dials + " leads to a host that suits it, run: " + model.CommandFor(model.CommandMove, c.Name)
	}
	return warning + "Run: " + model.CommandFor(model.CommandMove, c.Name)
}

func (c *connector) reportPlace() {
	hosts, place := c.answer.Hosts(), c.placement
	reads := topology.List(hosts)
	if c.answer.Host == nil {
		reads = strings.Join(topology.Addresses(hosts), " or ") + ", if anything"
	} else if c.answer.Host.Role != model.RoleUnknown {
		reads += " (" + string(c.answer.Host.Role) + ")"
	}
	if c.everyHost(func(h *topology.Host) bool {
		return h.Role == model.RoleStale && c.view.Lasted(h.UnhealthySince, placement.Hiccup)
	}) {
		c.raise(model.SourceStale.About(c.Name, "it reads %s, which no longer gets the master's changes: %s", reads, hosts[0].Problem))
	}
	switch {
	case c.everyHost(place.Improves):
		c.raise(model.Drift.About(c.Name, "it reads %s, but %s now leads to %s, which suits its policy %s better",
			reads, c.Dials, topology.List(place.Lead.Hosts), place.Policy).Then(c.advice(model.Drift)))
	case c.everyHost(place.Drifted):
		c.raise(model.Drift.About(c.Name, "it reads %s, which its policy %s does not allow, and %s leads to no better host yet", reads, place.Policy, c.Dials).
			Then("In a switch the name follows within seconds; otherwise move it. " + c.advice(model.Drift)))
	case c.answer.Host == nil && !c.answer.Unseen && c.view.Primary != nil:
		c.reportUnknown(hosts)
	}
}

func (c *connector) reportUnknown(hosts []*topology.Host) {
	finding := model.AttachmentUnknown.About(c.Name, "it shares the MySQL user %s, and may be reading %s", c.User, topology.List(hosts)).After(restartGap)
	if c.unlisted > 0 {
		finding.Summary += ", or a replica that cdcwatch does not know"
	} else if !slices.ContainsFunc(hosts, c.placement.Drifted) {
		c.raise(finding.As(model.Info))
		return
	}
	finding.Summary += "; not all of those are right for it"
	c.raise(finding)
}
