package rules

import (
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

// queuePatience is how long a stopped connector may wait for its turn before people are told.
const queuePatience = 2 * time.Minute

// turns counts the moves of one Connect cluster at one look.
type turns struct {
	taken int
	// owed is set while a stopped connector waits for a turn. It goes before any that still streams.
	owed bool
}

func (c *connector) connect() string {
	connect, _ := c.ID.Split()
	return connect
}

func (l *look) countTurns() {
	l.turns = map[string]*turns{}
	for _, c := range l.connectors {
		if l.turns[c.connect()] == nil {
			l.turns[c.connect()] = &turns{}
		}
		t := l.turns[c.connect()]
		if t.owed = t.owed || c.queued && c.Move != nil; c.Turn {
			t.taken++
		}
		c.queued = false
	}
}

// takeTurn reports whether the connector is among those that may be moved now. An operator's move does not queue.
func (c *connector) takeTurn(ordered bool) bool {
	t := c.turns[c.connect()]
	if allowed, limited := c.facts.Turns[c.connect()]; !c.Turn && !ordered && limited && (t.taken >= allowed || t.owed && c.Move == nil) {
		// Another cluster's loop may have had the free turns for just this moment.
		c.queued, c.Hurry = true, c.Hurry || c.Move == nil && !c.view.Lasted(c.needSince, waitPatience)
		return false
	}
	if !c.Turn {
		c.Turn = true
		t.taken++
	}
	return true
}

// settleTurn gives the turn back, unless a move or its hook is using it. A move that is held for long is not.
func (c *connector) settleTurn() {
	if m := c.Move; m != nil {
		c.Turn = c.Turn && (m.Held == nil || m.Hurried(c.view.Now))
	} else {
		c.Turn = c.Turn && c.Hooks.Before != nil
	}
	if c.Turn {
		c.Turns[c.connect()]++
	}
}

func (c *connector) holds() model.Holds {
	if len(c.facts.Holds) == 0 {
		return nil
	}
	return c.facts.Holds.Over(c.view.Now, append(c.ID.Names(), c.view.Policy.Name)...)
}

func (c *connector) mayFence() bool {
	return !slices.ContainsFunc(c.holds(), func(h model.Hold) bool { return h.NoFences })
}

// restraint is the hold or the veto that forbids a move, however safe it is.
func (c *connector) restraint(waived []model.Gate) *model.Verdict {
	once := func(gate model.Gate) string {
		return "To move it regardless, still through the other gates, run: " + model.CommandFor(model.CommandMove, c.Name, "--waive", string(gate))
	}
	if holds := c.holds(); len(holds) > 0 && !slices.Contains(waived, model.GateHold) {
		return &model.Verdict{Gate: model.GateHold, Outcome: model.Wait, Evidence: holds[0].String(), NextStep: "To end the hold, run `" + holds[0].Release() + "`. " + once(model.GateHold)}
	}
	if c.Hooks.veto != "" && !slices.Contains(waived, model.GateHook) {
		return &model.Verdict{Gate: model.GateHook, Outcome: model.Wait, Evidence: "the before_move hook has vetoed it: " + c.Hooks.veto, NextStep: "The hook is asked again every 30 s. " + once(model.GateHook)}
	}
	return nil
}

// admit is asked once the gates have passed. It reports whether the move may take its next step,
// and otherwise what forbids that, unless it only waits for its turn or its hook.
func (c *connector) admit(reason string, waived []model.Gate, ordered bool) (bool, *model.Verdict) {
	restraint := c.restraint(waived)
	if restraint != nil && (restraint.Gate == model.GateHold || !c.Hooks.mayAskAgain(c.view.Now)) {
		return false, restraint
	}
	admitted := c.takeTurn(ordered) && (slices.Contains(waived, model.GateHook) || c.consent(reason))
	c.undecided = c.undecided || !admitted
	return admitted, restraint
}
