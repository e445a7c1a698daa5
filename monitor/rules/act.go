package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/gate"
	"cdcwatch/monitor/rules/move"
	"cdcwatch/monitor/rules/topology"
)

const (
	// justRead is how old Connect's answers may be when a move begins on them.
	justRead = 2 * time.Second
	// waitPatience is how long a gate may say "wait" before people are told.
	waitPatience = 10 * time.Second
	// cured is how long a connector must stream in place before its troubles are forgotten.
	cured = time.Minute
)

// act begins a move if one is needed and allowed, and takes the one under way further.
func (c *connector) act() {
	c.raise(c.pastLoss()...)
	c.hearHooks()
	c.catchStray()
	needed := c.need() != "" || c.Order != nil
	c.view.Track(&c.needSince, c.Move == nil && needed)
	c.view.Track(&c.wellSince, c.Move == nil && c.stream == model.StreamAttached && !needed)
	if !c.wellSince.IsZero() {
		c.Pace.Yielded, c.lastNote, c.Hooks.veto = "", "", ""
		if c.view.Lasted(c.wellSince, cured) {
			c.Pace.Tried = ""
		}
	}
	if c.Move == nil {
		c.watchAbandoned()
		c.plan()
	}
	if c.Move != nil {
		c.advance()
	}
	if !c.bystander() {
		c.runHooks()
	}
	c.settleTurn()
}

// bystander reports that this process runs only for an operator's command about something else.
func (c *connector) bystander() bool {
	return c.facts.OrdersOnly && !c.commanded
}

// need says why the connector should be moved, or is empty.
func (c *connector) need() string {
	status := c.Status.Value
	switch {
	case !c.Status.Known() || status.Idle():
		return ""
	case c.ID.Foreign():
		return c.foreignNeed()
	case status.Failed():
		return "its task had failed"
	case !status.Running() || c.outage() != "":
		return ""
	case c.detached():
		return "it had no dump thread"
	case c.everyHost(c.placement.Improves):
		return "it had drifted to " + topology.List(c.answer.Hosts())
	case c.stalled():
		return "nothing that it read reached Kafka"
	case c.mustLeaveShape():
		return c.misread()[0].String()
	case c.stream == model.StreamAttached && c.Rewind != nil:
		return "it may have skipped rows"
	case c.stream == model.StreamAttached && c.strandedOffset():
		return "its offset held transactions that died with a master, so its next start would have failed or skipped rows"
	}
	return c.suspect
}

// mustLeaveShape reports a mismatch where it streams that a move can cure, by another host or by a repair.
func (c *connector) mustLeaveShape() bool {
	h := c.answer.Host
	return h != nil && len(c.misread()) > 0 && !slices.Contains(c.Policy.Waive, model.GateShape) &&
		(c.Policy.Mode == model.Repair || c.placement.Landing().Allowed() && !slices.Contains(c.placement.Lead.Hosts, h))
}

func (c *connector) strandedOffset() bool {
	// Phantom holds only what a reading of the master from after the offset has confirmed.
	if c.Phantom.Empty() || !c.Offset.KnownSince(c.changed) {
		return false
	}
	phantom := gate.Phantoms(c.view, c.ConnectorFacts, c.Offset.Value).Minus(c.answer.Host.Server.Executed)
	return !phantom.Empty() && c.Phantom.Contains(phantom)
}

// failure identifies the task's failure by its cause, its offset and where it would start.
func (c *connector) failure() string {
	if !c.Status.Value.Failed() {
		return ""
	}
	return fmt.Sprint(c.Status.Value.Cause, " at ", c.Offset.Value.Rewound(model.GTIDSet{}), " for ", c.placement.Lead.Hosts, " with ", c.Digest)
}

func (c *connector) mayAct() bool {
	return c.Policy.Mode.Heals() && !c.view.Policy.OneLook && !c.facts.Draining && !c.facts.OrdersOnly && c.facts.StoreFault == nil
}

func (c *connector) plan() {
	gc := c.gateCase()
	if verdict, dangerous := c.danger(gc); dangerous && c.fence(gc, verdict) {
		return
	}
	if c.Order != nil {
		c.planOrder(gc)
		return
	}
	reason := c.need()
	if reason == "" {
		return
	}
	c.eager = true
	blocker, blocked := c.askGates(gc)
	c.Hurry = c.Hurry || len(c.scans) > 0 && !c.view.Lasted(c.needSince, waitPatience)
	refusal := c.Pace.Refusal(c.view.Policy, c.failure())
	switch {
	case c.Status.Value.Failed() && c.Status.Value.Incurable != "" && gc.Rebuild == "":
		c.block("a move does not cure this failure: "+c.Status.Value.Cause, c.advice(model.TaskFailed), 0)
	case blocked && blocker.Outcome == model.Refuse:
		c.block(blocker.String(), blocker.NextStep, time.Second)
	case blocked && c.view.Unsettled == "":
		c.block(blocker.String(), blocker.NextStep, waitPatience/2)
	case blocked:
	case !c.Policy.Mode.Heals():
		c.noteOnce("would move the connector in heal mode", fmt.Sprintf("to %s, because %s", topology.List(c.placement.Lead.Hosts), reason), "move")
	case refusal != "":
		c.block(refusal, "Find out why, then run: "+model.CommandFor(model.CommandMove, c.Name), 0)
	case gc.Plain() && c.Rewind != nil && !c.detached() && !c.Status.Value.Failed() && !c.everyHost(c.placement.Improves):
		c.block("a task restart cannot take the offset back", "Stop it where its state is managed, and set its offset to "+c.Rewind.GTIDs.String()+".", 0)
	case !c.mayAct():
		c.undecided = true
	case !c.view.Now.Before(c.Pace.NotBefore):
		switch admitted, restraint := c.admit(reason, nil, false); {
		case admitted && c.readyToBegin(gc):
			c.Pace.Spend(c.view.Now, c.failure())
			c.begin(gc, reason)
		case restraint != nil:
			c.block(restraint.Evidence, restraint.NextStep, 0)
		}
	}
}

func (c *connector) askGates(gc gate.Case) (model.Verdict, bool) {
	if gc.NeedsHistory() {
		c.historyWanted = model.Later(c.historyWanted, c.view.Changed)
	}
	plan := gc.Plan()
	c.verdicts, c.scans = plan.Verdicts, append(c.scans, plan.Scans...)
	return c.verdicts.Blocker()
}

// readyToBegin reports whether the gates passed on evidence from this very moment, and asks for it if not.
func (c *connector) readyToBegin(gc gate.Case) bool {
	c.Hurry = true
	// What caused the need may have hit Connect too, so an answer from before it does not count.
	stale := func(at, arrived time.Time) bool { return at.Before(c.needSince) || c.view.Now.Sub(arrived) > justRead }
	ready := gc.Fresh() && !c.Writing && (!gc.Plain() || !c.yields())
	if c.ID.Foreign() {
		return ready
	}
	if worker := c.Status.Value.Worker; worker != "" && worker == c.WorkerSeen && stale(c.Worker.At, c.Worker.Arrived()) {
		c.request(model.ProbeWorker)
		ready = false
	}
	if !c.Connect.Before(3, 5) && stale(c.Offset.At, c.Offset.Arrived()) {
		c.request(model.ReadOffset)
		ready = false
	}
	if gc.HasHistory() && c.HistoryState.Known() && stale(c.HistoryState.At, c.HistoryState.Arrived()) {
		c.request(model.ReadHistory)
		ready = false
	}
	return ready
}

// yields reports whether another connector of its user is starting. Two new threads at once cannot be told apart.
func (c *connector) yields() bool {
	return slices.ContainsFunc(c.byUser[c.User], func(other *connector) bool {
		return other != c && other.Move != nil && other.Move.Seeking(c.view.Now)
	})
}

func (c *connector) noteOnce(message, detail, key string) {
	if c.lastNote != key {
		c.lastNote = key
		c.note(message, detail)
	}
}

func (c *connector) block(why, nextStep string, patience time.Duration) {
	if c.Policy.Mode.Heals() {
		finding := model.RestartBlocked.About(c.Name, "it needs a move, but %s", why).Then(nextStep).After(patience)
		if len(c.holds()) > 0 {
			finding = finding.As(model.Info) // nobody wants it moved now
		}
		c.raise(finding)
	} else if blocker, blocked := c.verdicts.Blocker(); !blocked || blocker.Outcome == model.Refuse {
		c.noteOnce("would not move the connector in heal mode", why, "block "+string(blocker.Gate))
	}
}

// fence stops a connector that would lose rows by itself. It is a race, so neither budget nor pace applies.
func (c *connector) fence(gc gate.Case, verdict model.Verdict) bool {
	if !c.mayAct() || !c.mayFence() || gc.Plain() || c.Pace.Yielded != "" {
		c.raise(model.RowsAtRisk.About(c.Name, "left alone it may lose rows: %s", verdict).
			Then(strings.TrimSpace(fmt.Sprintf("Run `%s` now. If that is refused, stop the connector through Connect until it is not. %s", model.CommandFor(model.CommandMove, c.Name), verdict.NextStep))))
		return false
	}
	c.verdicts = model.Verdicts{verdict}
	c.begin(gc, "it might have lost rows by itself")
	c.Move.Fence = true
	c.announce(model.Fenced.About(c.Name, "cdcwatch is stopping it, because left alone it may lose rows: %s", verdict))
	return true
}

func (c *connector) begin(gc gate.Case, reason string) {
	c.Move, c.Abandoned, c.Store = move.Begin(gc, reason, c.Rewind), "", true
	c.Move.From = topology.Addresses(c.sources())
	action := model.Record{Code: "move_began", Gates: c.verdicts, Summary: fmt.Sprintf("moving it to where %s leads (%s), because %s", c.Dials, topology.List(c.placement.Lead.Hosts), reason)}
	if c.answer.Host != nil {
		action.Summary += fmt.Sprintf("; it reads %s, known by %s", c.answer.Host, c.answer.How)
	}
	if c.Order != nil {
		action.By, c.Move.Asked = c.Order.By, true
	}
	if c.Order = nil; gc.Restoring {
		c.Move.RestoreFrom(gc.Offset.Value)
	}
	action.OffsetBefore = shown(c.Offset.Value)
	c.record(action)
}
