package rules

import (
	"slices"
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
	// After an outage the worker starts the task again by itself.
	if last := c.view.Hosts[c.Host]; c.Status.Known() && !status.Running() || c.outage() != "" && (last == nil || !last.Down) {
		c.Dormant = c.view.Now
	}
	if c.answer.Host != nil {
		c.noteAttached(c.answer.Host)
	} else if c.Host == "" && c.answer.Last != nil {
		c.Host, c.Streamed = c.answer.Last.ID, true
	}
	if c.ID.Foreign() {
		c.followForeign()
	} else {
		c.anchor()
		c.keep()
		c.compareShapes()
		c.view.Track(&c.doubtedSince, len(c.shapes.doubted) > 0)
		c.placement.Outdated = c.outdated()
		c.followValues()
	}
	c.view.Track(&c.Threadless, status.Running() && c.answer.Detached() && c.outage() == "")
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
	c.watchDelivery()
	if c.Move == nil {
		c.reportStream()
	}
}

func (c *connector) noteAttached(h *topology.Host) {
	if c.Host != h.ID {
		c.Store, c.changed = true, c.view.Now
		if from := c.view.Hosts[c.Host]; c.Host != "" {
			c.announce(model.ConnectorMoved.About(c.Name, "it now reads %s (%s); before, it read %s", h, h.Role, topology.Describe(from)))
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
	case c.outage() != "":
		return model.StreamUnknown
	// It may be reading a host that only its name would lead to.
	case last == nil && c.facts.Names[c.Dials].Fault != nil && !c.facts.Names[c.Dials].Fault.Alive():
		return model.StreamUnknown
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

func (c *connector) detached() bool {
	return c.view.Lasted(c.Lost, c.lostPatience()) && (!c.workerPending() || c.view.Policy.OneLook)
}
