package rules

import (
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/gate"
)

// orderPatience outlasts the default name cache, which is the longest that a gate waits by design.
const orderPatience = 45 * time.Second

// order is a move that an operator has asked for, and that has yet to begin.
type order struct {
	At      time.Time    `json:"at"`
	By      string       `json:"by,omitempty"`
	Waive   []model.Gate `json:"waive,omitempty"`
	Repair  bool         `json:"repair,omitempty"`
	Restore bool         `json:"restore,omitempty"`
}

const operatorAsked = "an operator asked"

func orderOf(command model.Command, now time.Time) *order {
	return &order{At: now, By: command.By, Waive: command.Waive, Repair: command.Repair, Restore: command.Kind == model.CommandRestore}
}

func (l *look) obey(command model.Command) {
	memory := l.memory.Connectors[command.Connector]
	if memory == nil {
		return
	} else if command.DryRun {
		memory.rehearsal = orderOf(command, l.view.Now)
		return
	}
	l.Actions = append(l.Actions, command.Record(l.view.Policy.Name, l.view.Now))
	if command.Kind != model.CommandAck {
		memory.commanded, memory.Hooks.veto = true, "" // the hook is asked again
	}
	switch {
	case command.Kind == model.CommandAck:
		memory.Acknowledged, memory.PhantomEpisodes, memory.Skipped, memory.Rewind = memory.Phantom, 0, "", nil
		memory.Keep.accept()
		if memory.Overrun = ""; memory.Taint != nil {
			memory.Taint, memory.Sound = nil, soundness{}
		}
	case memory.Move != nil:
		memory.Move.Waive, memory.Move.Asked = append(memory.Move.Waive, command.Waive...), true
		if command.Kind == model.CommandRestore {
			memory.Move.RestoreFrom(memory.Keep.Offset)
		}
		if m := memory.Move; command.Repair && !m.Plain {
			m.Rebuild, m.Ordered, m.Runs, m.Exhausted = operatorAsked, true, 0, ""
		}
	default:
		memory.Order = orderOf(command, l.view.Now)
	}
}

// planOrder begins the operator's move in any mode and outside the budget, but through the same gates.
func (c *connector) planOrder(gc gate.Case) {
	if c.Hurry, c.undecided = true, true; c.Hooks.asking() {
		c.Order.At = c.view.Now // the hook has a time limit of its own
	}
	restraint := c.restraint(c.Order.Waive)
	blocker, blocked := c.askGates(gc)
	expired := c.view.Now.Sub(c.Order.At) > orderPatience
	current := c.Offset.At.After(c.Order.At) && gc.Fresh() || c.Connect.Before(3, 5) || c.ID.Foreign()
	refusal := c.foreignRefusal(c.Order)
	switch status := c.Status.Value; {
	case refusal != "":
	case restraint != nil:
		refusal = restraint.Evidence + ". " + restraint.NextStep
	case status.Connector == model.Paused:
		refusal = "it is paused; resume it first, or stop it"
	case c.Order.Restore && gc.Plain():
		refusal = "its offset cannot be written from here; give it the one that cdcwatch offsets export prints"
	case status.Idle() && gc.Plain():
		refusal = "it is stopped, and must be resumed where its state is managed"
	case c.facts.StoreFault != nil:
		refusal = "the move cannot be stored: " + c.facts.StoreFault.Text
	case blocked && (expired || current && (blocker.Outcome == model.Refuse || c.Offset.Fault != nil && c.Offset.Fault.Kind == model.Rejected)):
		refusal = blocker.String() + ". " + blocker.NextStep
	case expired:
		refusal = "the request was not carried out in time"
	case !blocked && !c.facts.Draining && (status.Halted() || !status.Idle()):
		if admitted, _ := c.admit(operatorAsked, c.Order.Waive, true); admitted && c.readyToBegin(gc) {
			c.begin(gc, operatorAsked)
		}
	}
	if refusal != "" {
		c.Order, c.Store = nil, true
		c.LastMove = &model.MoveResult{Time: c.view.Now, Summary: "not moved: " + refusal}
		c.record(model.Record{Code: "move_refused", Summary: refusal, Gates: c.verdicts})
	}
}
