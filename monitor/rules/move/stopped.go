package move

import (
	"cmp"
	"slices"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/gate"
	"cdcwatch/monitor/rules/topology"
)

func (t *turn) stop() {
	status, sent := t.connector.Status.Value, !t.Call.Sent.IsZero()
	switch {
	case status.Connector == model.Paused:
		t.takenOver("someone paused it")
	case status.Connector == model.Stopped && !sent:
		t.End = &End{Outcome: TakenOver, Summary: "someone else stopped it first"}
	case status.Halted():
		if t.stopTook() >= graceful {
			t.SlowStop = t.now
		}
		t.enter(Checking)
	case !status.Active():
		t.SeenStopped = t.SeenStopped || status.Idle()
		t.watch()
	case t.SeenStopped, t.Call.accepted(model.Stop) && t.Answer.Since.After(t.Call.Ended.Add(recent)):
		t.SeenStopped = true
		t.takenOver("someone resumed it")
	case t.Call.Fault != nil && t.Call.Fault.Kind == model.Rejected:
		t.fail("Connect refused to stop it: %s", t.Call.Fault)
	case t.Call.accepted(model.Stop) && t.now.Sub(t.Call.Ended) < effect:
		t.watch()
	default:
		t.stopAgain(sent)
	}
}

// stopTook is the longest that the task can have taken to stop. Nobody was looking during a takeover, so then the lists must tell.
func (t *turn) stopTook() time.Duration {
	began, ended := t.Entered, t.now
	if halt := t.connector.Halt; t.Inherited {
		if began = model.Later(began, halt.After); halt.By.After(began) {
			ended = halt.By
		}
	}
	return ended.Sub(began)
}

// stopAgain asks the gates anew before it repeats a stop: after a crash their answer may be hours old.
func (t *turn) stopAgain(sent bool) {
	t.watch()
	if sent && !t.Fence && !t.Call.accepted(model.Stop) {
		if !t.have(model.ReadOffset, t.Call.Ended) || !t.informed(t.Case) {
			return
		}
		blocker, blocked := t.plan(t.Case).Verdicts.Blocker()
		if !blocked {
			if _, restraint := t.Admit(); restraint != nil {
				blocker, blocked = *restraint, true
			}
		}
		if blocked {
			if t.now.Sub(t.Call.Ended) > effect {
				t.fail("the stop did not take effect, and is no longer safe or allowed: %s", blocker)
			}
			return
		}
	}
	t.send(Stopping, model.Request{Kind: model.Stop})
}

// Final is the move as the gates must see it once the connector has stopped.
func (m *Move) Final(c gate.Case) gate.Case {
	c.Final, c.Halted, c.Sound, c.Waive = true, m.ReadAt, false, m.Waive
	c.Offset = model.Fact[model.Offset]{Value: m.Original, At: m.ReadAt}
	if m.Rewind != nil {
		c.Offset.Value = *m.Rewind
	}
	return c
}

// proceed takes a stopped connector from its final offset to its resume.
func (t *turn) proceed() {
	status := t.connector.Status.Value
	switch {
	case t.Call.accepted(model.Resume) && t.Step == Resuming, status.Active() && !t.Started.IsZero():
		t.Held = nil
		t.enter(Verifying)
		return
	case status.Connector == model.Paused:
		t.takenOver("someone paused it")
		return
	case status.Active():
		t.takenOver("someone resumed it")
		return
	case !status.Halted():
		t.watch()
		return
	}
	if t.Repair != nil && t.Repair.Ran && (t.Started.IsZero() || t.Step == Restoring) {
		t.restore()
		return
	}
	since := t.Call.Ended
	if t.ReadAt.IsZero() {
		since = t.Entered
	}
	if !t.have(model.ReadOffset, since) {
		return
	}
	stored := t.connector.Offset.Value
	foreign := !stored.Same(t.Original) && !slices.ContainsFunc(t.Written, stored.Same)
	if t.ReadAt.IsZero() || foreign && t.MayStillCommit(t.now) {
		t.Original, t.ReadAt = stored, t.connector.Offset.At
	} else if foreign {
		t.takenOver("someone changed its offset to " + stored.String())
		return
	}
	if final := t.Final(t.Case); t.informed(final) {
		t.follow(t.plan(final), stored)
	}
}

// follow takes the next step of a plan, if its gates pass.
func (t *turn) follow(plan gate.Plan, stored model.Offset) {
	t.Verdicts, t.Held = plan.Verdicts, nil
	if blocker, blocked := plan.Verdicts.Blocker(); blocked {
		t.Held = &blocker
	} else if plan.Target.GTIDs.Empty() && plan.Target.Host != t.Original.Host && t.MayStillCommit(t.now) {
		// Without GTID, a late commit would send the new task to the old host's position.
		t.Held = &model.Verdict{Gate: model.GateOffset, Outcome: model.Wait, Evidence: "its old task was slow to stop, and may still commit an offset"}
	}
	if t.Held == nil {
		var admitted bool
		if admitted, t.Held = t.Admit(); !admitted && t.Held == nil {
			t.Waited = t.now
			return
		}
	}
	switch target := plan.Target; {
	case t.Repair != nil && (t.Held != nil && len(plan.Scans) == 0 || t.Held == nil && (plan.Repair == "" || plan.CatchUp != t.Repair.CatchUp)):
		t.restore()
	case t.Held != nil:
	case target.Exists() && (!stored.Same(target) || t.Restore && t.Call.Kind != model.Resume && t.Call.Kind != model.EditConfig && !t.Call.accepted(model.WriteOffset)):
		if t.send(Writing, model.Request{Kind: model.WriteOffset, Offset: target}) && !slices.ContainsFunc(t.Written, target.Same) {
			t.Written = append(t.Written, target)
		}
	case plan.Repair != "" && !t.configure(plan):
	case !t.Yield && t.send(Resuming, model.Request{Kind: model.Resume}):
		t.noteStart()
		if t.Target, t.Repeats = target, cmp.Or(t.Repeats, plan.Repeats); t.Repair != nil {
			t.Repair.Ran = true
		}
	}
}

func (t *turn) plan(c gate.Case) gate.Plan {
	plan := c.Plan()
	t.Scans = plan.Scans
	return plan
}

// informed reports whether the gates have all the evidence that can be had, and asks for what is missing.
func (t *turn) informed(c gate.Case) bool {
	unread := c.HasHistory() && t.connector.History.At.Before(c.HistoryAsOf())
	if unread {
		t.read(model.ReadHistory)
	}
	return c.Fresh() && !unread
}

func ids(hosts []*topology.Host) (ids []model.HostID) {
	for _, h := range hosts {
		ids = append(ids, h.ID)
	}
	return ids
}

func (t *turn) noteStart() {
	lead := t.Case.Placement.Lead
	if t.Started.IsZero() {
		t.Started = t.now
	}
	t.Landing, t.Cached, t.CacheExpires = ids(lead.Hosts), ids(lead.Cached), lead.Expires
}
