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

const (
	// restartGap outlasts the time between two threads when someone restarts a task.
	restartGap = 5 * time.Second
	// startUp is how long a task that was seen to start may take to connect.
	startUp = 60 * time.Second
	// longStartUp allows for Debezium 3.2 and later, which say RUNNING while they replay a long schema
	// history. A move would only start that over.
	longStartUp = 10 * time.Minute
)

// observe works out the state of the connector's stream, and what is wrong with it.
func (c *connector) observe() {
	c.placement = placement.For(c.view, *c.ConnectorFacts)
	c.Pace.Renew(c.view.Term, c.view.Policy, c.view.Now)
	status := c.Status.Value
	if c.Status.Known() && c.state != status.Summary() {
		c.state, c.changed = status.Summary(), c.Status.At
	}
	if c.Status.Known() && !status.Running() {
		c.Dormant = c.view.Now
	}
	if c.answer.Host != nil {
		c.noteAttached(c.answer.Host)
	} else if c.Host == "" && c.answer.Last != nil {
		c.Host, c.Streamed = c.answer.Last.ID, true
	}
	c.view.Track(&c.Threadless, status.Running() && c.answer.Detached())
	if c.stream = c.classify(); c.stream == model.StreamSnapshot {
		c.Threadless = c.view.Now
	}
	if c.stream == model.StreamDetached && c.Lost.IsZero() {
		c.changed = c.view.Now
		if last := c.view.Hosts[c.Host]; last != nil && last.Down && c.Committed.IncrementalSnapshot {
			c.announce(model.SnapshotInterrupted.About(c.Name, "%s went down during its incremental snapshot, which Debezium may have given up", last))
		}
	}
	c.view.Track(&c.Lost, c.stream == model.StreamDetached)
	c.checkArrival()
	c.checkOffset()
	if c.Move == nil {
		c.reportStream()
	}
}

func (c *connector) noteAttached(h *topology.Host) {
	if c.Host != h.ID {
		c.Store, c.changed = true, c.view.Now
		if from := c.view.Hosts[c.Host]; c.Host != "" {
			c.announce(model.ConnectorMoved.About(c.Name, "it now reads %s (%s); before, it read %s", h, h.Role, describe(from)))
			c.Arrival = &arrival{From: c.Host, At: c.view.Now, Before: c.Committed}
			if m := c.Move; m != nil {
				c.Arrival.Waive, c.Arrival.Clean = m.Waive, m.SlowStop.IsZero()
			}
		}
	}
	c.Host, c.Streamed = h.ID, true
	if c.Status.Value.Running() {
		c.Dormant = time.Time{}
	}
	if c.Sessions == nil {
		c.Sessions = map[model.HostID]uint64{}
	}
	for _, host := range c.view.All {
		if sessions := c.sessionsOn(host); len(sessions) > 0 {
			c.Sessions[host.ID] = sessions[0].ID
		} else if host.Reachable() {
			delete(c.Sessions, host.ID)
		}
	}
}

func describe(h *topology.Host) string {
	if h == nil {
		return "a host that is gone"
	}
	return h.Address
}

// sessionsOn lists its user's sessions on h, the newest first.
func (c *connector) sessionsOn(h *topology.Host) []model.Session {
	return c.sessions[account{h.ID, c.User}]
}

// startLimit is how long its task may take to connect.
func (c *connector) startLimit() time.Duration {
	// Under a shared user, new sessions may be another connector's, unless this one was seen to start.
	if c.Debezium.Before(3, 2) || len(c.byUser[c.User]) > 1 && c.Dormant.IsZero() {
		return startUp + c.StartDelay
	}
	return longStartUp + c.StartDelay
}

// working reports whether a task that has no thread is busy with MySQL: starting, or in a snapshot.
func (c *connector) working() bool {
	limit := c.startLimit()
	inTime := c.view.Now.Sub(c.Threadless) < limit
	if c.Sessions == nil && c.Dormant.IsZero() {
		// Without having seen it before, only activity this very moment tells a start from a lost stream.
		limit = restartGap + c.StartDelay
	}
	return c.hasSession(func(h *topology.Host, s model.Session) bool {
		return s.ID > c.Sessions[h.ID] && (s.Active || inTime && s.Idle < limit)
	})
}

func (c *connector) hasSession(test func(*topology.Host, model.Session) bool) bool {
	return slices.ContainsFunc(c.view.All, func(h *topology.Host) bool {
		return slices.ContainsFunc(c.sessionsOn(h), func(s model.Session) bool { return test(h, s) })
	})
}

func (c *connector) classify() model.Stream {
	offset, last := c.Offset.Value, c.view.Hosts[c.Host]
	switch {
	case c.answer.Host != nil:
		return model.StreamAttached
	case !c.Status.Known() || c.view.Blind:
		return model.StreamUnknown
	case !c.Status.Value.Running() || c.SnapshotMode == "initial_only":
		return model.StreamNone
	case !c.answer.Detached():
		return model.StreamUnknown
	case last != nil && last.Down && c.Dormant.IsZero():
		return model.StreamDetached
	// An offset shows a snapshot only after a flush, so none at all may be one too.
	case (offset.InSnapshot || !c.Streamed && c.Offset.Known() && !offset.Exists()) && c.hasSession(func(*topology.Host, model.Session) bool { return true }):
		return model.StreamSnapshot
	case c.working() || c.view.Now.Sub(c.Dormant) < startUp/2:
		return model.StreamStarting
	}
	return model.StreamDetached
}

// lostPatience is how long a missing thread may be somebody's task restart.
func (c *connector) lostPatience() time.Duration {
	switch last := c.view.Hosts[c.Host]; {
	case last == nil:
		return restartGap
	case last.Down:
		return 0
	case c.placement.Improves(last):
		return time.Second // as when MHA's hook cuts sessions in a switch
	}
	return restartGap
}

func (c *connector) detached() bool { return c.view.Lasted(c.Lost, c.lostPatience()) }

func (c *connector) reportStream() {
	status := c.Status.Value
	switch last := c.view.Hosts[c.Host]; {
	case c.Status.Known() && status.Failed():
		c.raise(model.TaskFailed.About(c.Name, "its task has failed: %s", status.Cause).Then(c.advice(model.TaskFailed)))
	case c.detached() && last != nil && last.Down && last.Fault.Kind == model.Silent:
		c.raise(model.SourceStale.About(c.Name, "Connect says RUNNING, but it was reading %s, which no longer answers or gets the master's changes", last).Then(c.advice(model.Detached)))
	case c.detached() && last != nil && last.Down:
		c.raise(model.Detached.About(c.Name, "Connect says RUNNING, but it was reading %s, which is down", last).Then(c.advice(model.Detached)))
	case c.detached():
		c.raise(model.Detached.About(c.Name, "Connect says RUNNING, but no known host has a dump thread for it").Then(c.advice(model.Detached)))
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
	switch {
	case code == model.TaskFailed && c.Status.Value.Incurable != "":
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
