package rules

import (
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/topology"
)

const (
	// vetoLasts is the pause before a hook that has said no is asked again.
	vetoLasts = 30 * time.Second
	// consentLasts is how long after its hook has agreed a move may begin.
	consentLasts = 30 * time.Second
)

// hooks follows the operator's commands around one move. Each is stored before it is run, so it runs at least once.
type hooks struct {
	// Before is set from the call of before_move until its veto, or the end of the move.
	Before *model.HookCall `json:"before,omitempty"`
	Agreed time.Time       `json:"agreed,omitzero"`
	After  *model.HookCall `json:"after,omitempty"`

	// asked is since when an answer is due.
	asked  time.Time
	veto   string
	vetoed time.Time
}

func (h *hooks) asking() bool { return h.Before != nil && h.Agreed.IsZero() }

func (h *hooks) mayAskAgain(now time.Time) bool { return now.Sub(h.vetoed) >= vetoLasts }

func (c *connector) hookCall(event model.HookEvent, reason string) *model.HookCall {
	return &model.HookCall{
		Event: event, Connector: c.Name, Cluster: c.view.Policy.Name, Reason: reason, Stopped: c.Status.Value.Halted(),
		From: append([]string{}, topology.Addresses(c.sources())...), To: append([]string{}, topology.Addresses(c.placement.Lead.Hosts)...),
	}
}

// consent reports whether before_move has agreed, and has it called if that is due.
func (c *connector) consent(reason string) bool {
	h := &c.Hooks
	if c.view.Policy.BeforeMove && h.Before == nil && h.After == nil && c.facts.StoreFault == nil {
		h.Before, c.Store = c.hookCall(model.BeforeMove, reason), true
	}
	return !c.view.Policy.BeforeMove || !h.Agreed.IsZero()
}

// oweAfter has after_move called. Every before_move that agrees is followed by one.
func (c *connector) oweAfter(call *model.HookCall) {
	c.Hooks.Before, c.Hooks.Agreed, c.Store = nil, time.Time{}, true
	if c.view.Policy.AfterMove {
		c.Hooks.After, c.Hooks.asked = call, time.Time{}
	}
}

// hearHooks takes in the answer of the command that was running.
func (c *connector) hearHooks() {
	h, now := &c.Hooks, c.view.Now
	if !c.view.Policy.BeforeMove && h.asking() {
		h.Before = nil // it has left the config
	}
	if !c.view.Policy.AfterMove {
		h.After = nil
	}
	if h.asked.IsZero() || c.Hook.At.Before(h.asked) {
		return
	}
	fault := c.Hook.Fault
	h.asked, c.Store = time.Time{}, true
	switch {
	case c.Hook.Value == model.AfterMove:
		if h.After = nil; fault != nil {
			c.announce(model.HookFailed.About(c.Name, "the after_move hook failed: %s", fault))
		} else {
			c.record(model.Record{Code: string(model.AfterMove), Summary: "the hook has run"})
		}
	case !h.asking():
	case fault == nil:
		h.Agreed, h.veto = now, ""
		c.record(model.Record{Code: string(model.BeforeMove), Summary: "the hook agreed"})
	default:
		if h.veto == "" {
			c.record(model.Record{Code: string(model.BeforeMove), Summary: "the hook vetoed the move: " + fault.Text})
		}
		h.Before, h.veto, h.vetoed = nil, fault.Text, now
	}
}

// runHooks asks for the command that is due.
func (c *connector) runHooks() {
	h := &c.Hooks
	if c.Move == nil && h.Before != nil && (c.view.Lasted(h.Agreed, consentLasts) || !h.Agreed.IsZero() && c.facts.Draining) {
		call := c.hookCall(model.AfterMove, h.Before.Reason)
		call.Outcome, call.Summary = "not_started", "the move was no longer needed, or no longer safe"
		c.oweAfter(call)
	}
	call := h.After
	if call == nil && h.asking() {
		call = h.Before
	}
	if call == nil {
		return
	}
	if h.asked.IsZero() {
		h.asked = c.view.Now
	}
	c.Requests = append(c.Requests, model.Request{Kind: model.RunHook, Connector: c.ID, Hook: *call})
	c.Hurry, c.Moving = true, true
}
