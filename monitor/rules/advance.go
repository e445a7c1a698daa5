package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/move"
)

// advance takes the move under way as far as this look allows, and tells of it.
func (c *connector) advance() {
	m, step, readAt := c.Move, c.Move.Step, c.Move.ReadAt
	c.moved = true
	turn := m.Next(move.Look{
		Case: c.gateCase(), Answer: c.answer, Yield: c.yields(), Unstored: c.facts.StoreFault != nil,
		Starting: c.stream == model.StreamStarting || m.Repair != nil && c.stream == model.StreamSnapshot, Reshaped: c.reshapedSince(m.Started),
	})
	c.Requests, c.scans = append(c.Requests, turn.Requests...), append(c.scans, turn.Scans...)
	for _, request := range turn.Requests {
		c.Store = c.Store || request.Kind.Writes()
		c.noteRequest(request)
	}
	c.tellOfRepair(turn)
	if !m.ReadAt.IsZero() {
		c.notePhantoms(model.Fact[model.Offset]{Value: m.Original, At: m.ReadAt})
	}
	if turn.Verdicts != nil {
		c.verdicts = turn.Verdicts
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
	c.Hurry, c.Moving = c.Hurry || m.Hurried(c.view.Now), c.Moving || m.Held == nil || m.Hurried(c.view.Now)
	if m.Stopped() {
		c.Stopped[c.ID] = true
		c.reportStopped()
	} else {
		c.reportSlowStart()
	}
}

func (c *connector) noteRequest(request model.Request) {
	switch m := c.Move; request.Kind {
	case model.WriteOffset:
		if c.Anchorage.Written = request.Offset; c.Keep.Fate == "" {
			c.Keep.Offset, c.Keep.ReadAt = request.Offset, c.view.Now
		}
		c.note("writing the safe offset", fmt.Sprintf("%s, in place of %s", request.Offset, m.Original))
	case model.EditConfig:
		var changes []string
		before := c.Settings.Keys(c.HistoryKey)
		for key, value := range request.Settings.Keys(c.HistoryKey) {
			if *value != *before[key] {
				changes = append(changes, key+"="+cmp.Or(*value, "(not set)"))
			}
		}
		slices.Sort(changes)
		c.note("editing the config", strings.Join(changes, ", "))
	case model.Resume:
		if len(m.Landing) > 0 {
			c.Anchorage.sentTo(m.Target, m.Landing[0], c.view.Now)
		}
	}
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
		if held.Outcome == model.Wait || !m.Original.Exists() && m.MayStillCommit(c.view.Now) {
			finding = finding.Then(held.NextStep).After(waitPatience)
		} else {
			waiver := model.CommandFor(model.CommandMove, c.Name, "--waive", string(held.Gate))
			finding = finding.Then(fmt.Sprintf("%s. As a last resort, `%s` resumes it regardless, at the risk of losing rows.", strings.TrimSuffix(cmp.Or(held.NextStep, finding.NextStep), "."), waiver))
			c.block(held.String(), held.NextStep, 0)
		}
		c.raise(finding)
	case c.view.Lasted(m.Entered, 3*waitPatience):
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
