package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/move"
	"cdcwatch/monitor/rules/topology"
)

// advance takes the move under way as far as this look allows, and tells of it.
func (c *connector) advance() {
	m, step, readAt := c.Move, c.Move.Step, c.Move.ReadAt
	c.moved = true
	turn := m.Next(move.Look{
		Case: c.gateCase(), Answer: c.answer, Yield: c.yields(), StrayStop: c.expects(model.Stop), Unstored: c.facts.StoreFault != nil || c.bystander(),
		Admit:    func() (bool, *model.Verdict) { return c.admit(m.Reason, m.Waive, m.Asked) },
		Starting: c.stream == model.StreamStarting || m.Repair != nil && c.stream == model.StreamSnapshot, Reshaped: c.reshapedSince(m.Started),
	})
	if c.scans = append(c.scans, turn.Scans...); turn.Verdicts != nil {
		c.verdicts = turn.Verdicts
	}
	for _, request := range turn.Requests {
		if request.Kind.Writes() {
			c.noteWrite(&request)
		} else if c.ID.Foreign() {
			continue // nobody can be asked about it
		}
		c.Requests = append(c.Requests, request)
	}
	if c.tellOfRepair(turn); turn.StoppedLate && c.expects(model.Stop) {
		c.Stray = nil
	}
	if !m.ReadAt.IsZero() {
		c.notePhantoms(model.Fact[model.Offset]{Value: m.Original, At: m.ReadAt})
	}
	if m.Step != step {
		c.note("the move went on", string(m.Step))
	}
	c.Store = c.Store || m.Step != step || !m.ReadAt.Equal(readAt)
	// Once the task has started from the earlier offset, the skipped rows are on their way.
	if m.Step == move.Verifying && step != m.Step {
		if c.Unfit, c.Pace.Waived = "", m.Waive; m.Rewind != nil {
			c.Skipped, c.Rewind = "", nil
		}
		if t := c.Taint; t != nil && !t.Over {
			if t.Over = true; t.From.Exists() && !m.Plain || t.Rows.IsZero() {
				c.Taint = nil
			}
		}
		if !m.Plain {
			c.Keep.started(m.Target, c.view.Now)
		}
		c.Sound = soundness{Mark: m.Target.Mark(), Term: c.view.Term}
	}
	if turn.End != nil {
		c.finish(*turn.End)
		return
	}
	c.Hurry, c.Moving = c.Hurry || m.Hurried(c.view.Now), c.Moving || m.MayFinish(c.view.Now) && !c.bystander()
	if m.Stopped() {
		c.Stopped[c.ID], c.TablesWanted = true, model.Later(c.TablesWanted, m.ReadAt)
		c.reportStopped()
	} else {
		c.reportSlowStart()
	}
}

// shown is an offset for the history, which leaves out one that is not known.
func shown(offset model.Offset) string {
	if !offset.Exists() {
		return ""
	}
	return offset.String()
}

// noteWrite remembers a request that changes the connector. The record has memory stored before it is sent.
func (c *connector) noteWrite(request *model.Request) {
	m, action := c.Move, model.Record{Code: string(request.Kind)}
	switch request.Kind {
	case model.Stop:
		if action.Summary = "stopping it"; c.Stray != nil {
			c.Stray.Repeated = true
		}
	case model.WriteOffset:
		if c.Anchorage.Written = request.Offset; c.Keep.Fate == "" {
			c.Keep.Offset, c.Keep.ReadAt = request.Offset, c.view.Now
		}
		action.Summary, action.OffsetBefore, action.OffsetAfter = "writing the safe offset", shown(m.Original), shown(request.Offset)
	case model.EditConfig:
		var changes []string
		before := c.Settings.Keys(c.HistoryKey)
		for key, value := range request.Settings.Keys(c.HistoryKey) {
			if *value != *before[key] {
				changes = append(changes, key+"="+cmp.Or(*value, "(not set)"))
			}
		}
		slices.Sort(changes)
		action.Summary = "editing its config: " + strings.Join(changes, ", ")
	case model.Resume:
		if len(m.Landing) > 0 {
			c.Anchorage.sentTo(m.Target, m.Landing[0], c.view.Now)
		}
		action.Summary, action.Gates = "resuming it on "+topology.List(c.placement.Lead.Hosts), c.verdicts
		action.OffsetBefore, action.OffsetAfter = shown(m.Original), shown(m.Target)
	case model.RestartTask:
		if action.Summary = "restarting its task"; c.ID.Foreign() {
			action.Summary, request.Hook = "running its restart command", *c.hookCall(model.RestartReader, m.Reason)
		}
	}
	c.record(action)
}

func (c *connector) reshapedSince(started time.Time) bool {
	return c.answer.Host != nil && c.tables.Reshaped(c.answer.Host, started, c.Captures)
}

func (c *connector) tellOfRepair(turn move.Turn) {
	if r := turn.Rebuilt; r != nil {
		c.Store, c.Move.Changed = true, fmt.Sprintf("one key of its config has changed: %s is now %s, and was %s", c.HistoryKey, r.During.Topic, r.Before.Topic)
		c.announce(model.HistoryRebuilt.About(c.Name, "cdcwatch rebuilt its schema history, because %s; %s", r.Why, c.Move.Changed))
	}
	if turn.Setback != "" {
		c.announce(model.RestartFailed.About(c.Name, "its schema history was not rebuilt, and its config is being set back: %s", turn.Setback))
	}
}

func (c *connector) reportStopped() {
	m := c.Move
	switch held := m.Held; {
	case held != nil:
		finding := model.LeftStopped.About(c.Name, "cdcwatch stopped it, and will not resume it while %s", held)
		if held.Gate == model.GateHold || held.Gate == model.GateHook {
			finding = finding.Then(held.NextStep)
		} else if held.Outcome == model.Wait || !m.Original.Exists() && m.MayStillCommit(c.view.Now) {
			finding = finding.Then(held.NextStep).After(waitPatience)
		} else {
			waiver := model.CommandFor(model.CommandMove, c.Name, "--waive", string(held.Gate))
			finding = finding.Then(fmt.Sprintf("%s. As a last resort, `%s` resumes it regardless, at the risk of losing rows.", strings.TrimSuffix(cmp.Or(held.NextStep, finding.NextStep), "."), waiver))
			c.block(held.String(), held.NextStep, 0)
		}
		c.raise(finding)
	case c.queued && c.view.Lasted(m.Began, queuePatience):
		c.raise(model.LeftStopped.About(c.Name, "cdcwatch stopped it, and its move waits for its turn: %s has as many under way as max_moves allows", c.connect()).
			Then("See what holds the other moves up. To let this one go ahead, run: " + model.CommandFor(model.CommandMove, c.Name)))
	case c.view.Lasted(model.Later(m.Entered, m.Waited), 3*waitPatience):
		why := "Connect has not done it"
		for _, fault := range []*model.Fault{c.Status.Fault, c.Offset.Fault, m.Call.Fault, c.facts.StoreFault} {
			if fault != nil {
				why = fault.Text
			}
		}
		const nextStep = "Check the Connect workers and their brokers. The move then goes on by itself."
		if c.Status.Value.Active() && m.Step == move.Stopping {
			c.raise(model.RestartBlocked.About(c.Name, "its stop has not taken effect: %s", why).Then(nextStep))
		} else {
			c.raise(model.LeftStopped.About(c.Name, "its move is stuck at the step %q: %s", m.Step, why).Then(nextStep))
		}
	}
}

func (c *connector) finish(end move.End) {
	m := c.Move
	c.Move, c.Store, c.changed = nil, true, c.view.Now
	c.Pace.Settle(end, m.Began, c.view.Policy, c.view.Now)
	if end.Outcome == move.TakenOver && c.expects(model.Resume) && c.Status.Value.Active() {
		c.Pace.Yielded, c.Stray = "", nil // that was no person, so there is nobody to yield to
	}
	if m.Started.IsZero() {
		c.Pace.Tried = "" // the task never ran again, so it has not failed again
	}
	c.LastMove = &model.MoveResult{Time: c.view.Now, OK: end.Outcome == move.Arrived, Summary: end.Summary, Changed: m.Changed}
	if end.Outcome == move.TakenOver {
		c.Anchorage.Seen = time.Time{} // whoever it was may have set another host's position
	}
	if end.LeftStopped {
		c.Abandoned, c.AbandonedAt = end.Summary, c.view.Now
	}
	c.record(model.Record{Code: "move_ended", Summary: fmt.Sprintf("%s: %s", end.Outcome, end.Summary), OffsetBefore: shown(m.Original), OffsetAfter: shown(m.Target)})
	call := c.hookCall(model.AfterMove, m.Reason)
	call.From, call.Outcome, call.Summary = append([]string{}, m.From...), string(end.Outcome), end.Summary
	call.OffsetBefore, call.OffsetAfter = shown(m.Original), shown(m.Target)
	c.oweAfter(call)
	switch {
	case end.Outcome == move.Arrived:
		c.announce(model.Restarted.About(c.Name, "cdcwatch moved it, because %s; %s", m.Reason, end.Summary))
	case !end.RetryAt.IsZero():
		c.LastMove.Summary += "; try again after " + end.RetryAt.UTC().Format(time.RFC3339)
		c.note("the worker's name cache spoilt the move", c.LastMove.Summary)
	default:
		c.announce(model.RestartFailed.About(c.Name, "%s", end.Summary))
	}
}

// watchAbandoned follows a connector that someone took over while our stop was in effect.
func (c *connector) watchAbandoned() {
	switch {
	case c.Abandoned == "" || !c.Status.Known():
	case c.Status.Value.Connector == model.Stopped:
		c.raise(model.LeftStopped.About(c.Name, "cdcwatch stopped it, and then %s", c.Abandoned).Then("Run: " + model.CommandFor(model.CommandMove, c.Name)))
	case c.view.Lasted(c.AbandonedAt, waitPatience):
		c.Abandoned = ""
	}
}
