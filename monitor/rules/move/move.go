// Package move is the state machine of one move:
//
//	stop -> read the final offset -> gates -> write the safe offset -> read it back -> resume -> find the dump thread
//
// A repair edits the config before the resume, and then goes through these steps again to set it back.
//
// Its caller stores the Move before it sends any request, so after a crash it carries on.
package move

import (
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/gate"
)

// Step is how far a move has got.
type Step string

// The steps. A task restart takes only the last two.
const (
	Stopping    Step = "stopping"
	Checking    Step = "checking"
	Writing     Step = "writing"
	Configuring Step = "configuring"
	Restoring   Step = "restoring"
	Resuming    Step = "resuming"
	Restarting  Step = "restarting"
	Verifying   Step = "verifying"
)

// Move is one move under way.
type Move struct {
	Step    Step      `json:"step"`
	Began   time.Time `json:"began"`
	Entered time.Time `json:"entered"`
	Reason  string    `json:"reason"`
	// From are the hosts that it read or may have read, and Asked is set once an operator wants the move.
	From  []string `json:"from,omitempty"`
	Asked bool     `json:"asked,omitempty"`
	// Fence is set when the stop could not wait for the gates.
	Fence bool `json:"fence,omitempty"`
	// Plain is set for a task restart.
	Plain bool         `json:"plain,omitempty"`
	Waive []model.Gate `json:"waive,omitempty"`
	// Digest is that of the connector's config when the move began.
	Digest string `json:"digest"`

	// Original is the offset that the stop committed, read at ReadAt. Every
	// offset that is written is computed from it, or from Rewind, never from another.
	Original model.Offset  `json:"original,omitzero"`
	ReadAt   time.Time     `json:"read_at,omitzero"`
	Rewind   *model.Offset `json:"rewind,omitempty"`
	// Restore is set when Connect's own copy of the offset is not to be relied on, so one is written in any case.
	Restore bool           `json:"restore,omitempty"`
	Written []model.Offset `json:"written,omitempty"`

	Call call `json:"call,omitzero"`
	// StopUnanswered is set when a stop that got no answer may yet take effect.
	StopUnanswered bool `json:"stop_unanswered,omitempty"`
	// Inherited is set once another daemon has taken the move over.
	Inherited bool `json:"inherited,omitempty"`
	// SlowStop is when a stop ended that took so long that Connect may have abandoned the task. Such a task can still commit.
	SlowStop    time.Time `json:"slow_stop,omitzero"`
	SeenStopped bool      `json:"seen_stopped,omitempty"`
	SeenRunning bool      `json:"seen_running,omitempty"`

	// Started is when the task was first told to start; Landing and the rest describe that moment.
	Started      time.Time      `json:"started,omitzero"`
	Landing      []model.HostID `json:"landing,omitempty"`
	Cached       []model.HostID `json:"cached,omitempty"`
	CacheExpires time.Time      `json:"cache_expires,omitzero"`
	// Found is when the new dump thread was first seen.
	Found time.Time `json:"found,omitzero"`

	// Target is the offset that the task was started from.
	Target model.Offset `json:"target,omitzero"`
	Mending

	// Held is the verdict that keeps it stopped, if one does.
	Held *model.Verdict `json:"held,omitempty"`
	// Waited is when it last waited for its turn or its hook.
	Waited time.Time `json:"waited,omitzero"`
}

// Mending is the part of a move that outlasts each run of the task.
type Mending struct {
	// Rebuild says why the schema history must be rebuilt, whatever the gates find. Ordered lets any mode do so.
	Rebuild string  `json:"rebuild,omitempty"`
	Ordered bool    `json:"ordered,omitempty"`
	Repair  *Repair `json:"repair,omitempty"`
	// Runs counts the starts for a repair from RanFrom, and Exhausted says that there have been too many.
	RanFrom   model.Offset `json:"ran_from,omitzero"`
	Runs      int          `json:"runs,omitempty"`
	Exhausted string       `json:"exhausted,omitempty"`
	// Repeats says how much is sent again, by the first run that says so.
	Repeats string `json:"repeats,omitempty"`
	// Changed says what a repair has left changed in the config.
	Changed string `json:"changed,omitempty"`
	// Ending is how the move ends once the config has been set back.
	Ending *End `json:"ending,omitempty"`
}

// call is the last request that changes the connector.
type call struct {
	Kind  model.RequestKind `json:"kind"`
	Sent  time.Time         `json:"sent"`
	Ended time.Time         `json:"ended,omitzero"`
	Fault *model.Fault      `json:"fault,omitempty"`
	// Failures counts the calls of this kind that have failed in a row.
	Failures int `json:"failures,omitempty"`
}

func (c call) accepted(kind model.RequestKind) bool {
	return c.Kind == kind && !c.Ended.IsZero() && c.Fault == nil
}

// End is how a move ended.
type End struct {
	Outcome Outcome `json:"outcome"`
	Summary string  `json:"summary"`
	// RetryAt is set when the worker's name cache is to blame. That costs no budget.
	RetryAt time.Time `json:"retry_at,omitzero"`
	// LeftStopped is set when our stop is still in effect.
	LeftStopped bool `json:"left_stopped,omitempty"`
}

// Outcome is the kind of end.
type Outcome string

// The outcomes.
const (
	Arrived   Outcome = "arrived"
	Failed    Outcome = "failed"
	TakenOver Outcome = "taken_over"
)

const (
	// poll paces reads of Connect while a step is under way, and heldPoll while a gate holds it.
	poll     = 40 * time.Millisecond
	heldPoll = time.Second
	// recent is how old a reading may be for a step to be taken on it.
	recent = 2 * time.Second
	// effect is how long an accepted request may take to show before it is sent again.
	effect = 30 * time.Second
	// graceful is just under the 5 s that Connect by default gives a task to stop.
	graceful = 4500 * time.Millisecond
)

// Begin starts a move. A connector that is already stopped needs no stop.
func Begin(c gate.Case, reason string, rewind *model.Offset) *Move {
	now := c.View.Now
	m := &Move{Step: Stopping, Began: now, Entered: now, Reason: reason, Waive: c.Waive, Digest: c.Connector.Digest, Rewind: rewind}
	m.Rebuild, m.Ordered = c.Rebuild, c.MayRepair && c.Connector.Policy.Mode != model.Repair
	if c.Connector.Status.Value.Halted() {
		m.Step = Checking
	} else if c.Plain() {
		m.Step, m.Plain, m.Rewind = Restarting, true, nil
	}
	return m
}

// RestoreFrom has a move that has yet to resume the connector start it from that offset.
func (m *Move) RestoreFrom(offset model.Offset) {
	if m.Stopped() && offset.Exists() {
		if m.Restore = true; m.Rewind == nil {
			m.Rewind = &offset
		}
	}
}

// Stopped reports whether the connector is, or is about to be, stopped by this move.
func (m *Move) Stopped() bool { return m.Step != Restarting && m.Step != Verifying }

// Unanswered is the kind of its last request, if nothing shows whether that has run.
func (m *Move) Unanswered() model.RequestKind {
	if m.Call.Ended.IsZero() || m.Call.Fault != nil && m.Call.Fault.Kind == model.Silent {
		return m.Call.Kind
	}
	return ""
}

// MayStillCommit reports whether the stopped task's last offset may be yet to come.
func (m *Move) MayStillCommit(now time.Time) bool { return now.Sub(m.SlowStop) < effect }

// Seeking reports whether the task has been started and its thread is yet to be found.
func (m *Move) Seeking(now time.Time) bool {
	return !m.Started.IsZero() && m.Found.IsZero() && now.Sub(m.Started) < effect
}

// Hurried reports whether the next step is expected at any moment.
func (m *Move) Hurried(now time.Time) bool { return now.Sub(m.Entered) < 10*time.Second }

// MayFinish reports whether a shutdown should wait for it. A gate's wait, as for the name cache, usually ends within a minute.
func (m *Move) MayFinish(now time.Time) bool {
	return m.Held == nil || m.Hurried(now) || m.Held.Outcome == model.Wait && m.Held.Gate != model.GateHold && now.Sub(m.Began) < time.Minute
}
