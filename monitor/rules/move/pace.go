package move

import (
	"fmt"
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

// failurePenalty shifts the backoff for whole moves: a second try within a second would find nothing changed.
const failurePenalty = 4

// Pace limits how often cdcwatch moves one connector unasked. A new master renews it.
type Pace struct {
	Term int `json:"term"`
	// Moves holds when each move that counts against the budget began.
	Moves     []time.Time `json:"moves,omitempty"`
	Failures  int         `json:"failures,omitempty"`
	NotBefore time.Time   `json:"not_before,omitzero"`
	// Tried is the failure that the last move set out to cure.
	Tried string `json:"tried,omitempty"`
	// Waived holds the gates that an operator waived for the last move. They fence nothing either.
	Waived []model.Gate `json:"waived,omitempty"`
	// Yielded says what someone else did to the last move. cdcwatch does not fight them.
	Yielded string `json:"yielded,omitempty"`
}

// Renew forgets what a new master, or time, has made stale.
func (p *Pace) Renew(term int, policy model.ClusterPolicy, now time.Time) {
	if p.Term != term {
		*p = Pace{Term: term}
	}
	p.Moves = slices.DeleteFunc(p.Moves, func(began time.Time) bool { return now.Sub(began) > policy.BudgetWindow })
	if len(p.Moves) == 0 {
		p.Failures = 0
	}
}

// Refusal says why no further move is made, or is empty. failure identifies the task's failure, if it has one.
func (p *Pace) Refusal(policy model.ClusterPolicy, failure string) string {
	switch {
	case p.Yielded != "":
		return p.Yielded + ", and cdcwatch does not undo that"
	case failure != "" && failure == p.Tried:
		return "the task has failed twice with the same error at the same offset, so a move does not cure it"
	case p.Failures >= policy.Retry.Attempts:
		return fmt.Sprintf("%d moves in a row have failed", p.Failures)
	case len(p.Moves) >= policy.Budget:
		return fmt.Sprintf("its budget of %d moves in %s is spent", policy.Budget, policy.BudgetWindow)
	}
	return ""
}

// Spend records the start of a move.
func (p *Pace) Spend(now time.Time, failure string) {
	p.Moves, p.Tried = append(p.Moves, now), failure
}

// Settle records the end of the move that began at began.
func (p *Pace) Settle(end End, began time.Time, policy model.ClusterPolicy, now time.Time) {
	switch {
	case end.Outcome == Arrived:
		p.Failures, p.Yielded = 0, ""
	case end.Outcome == TakenOver:
		p.Yielded = end.Summary
	case !end.RetryAt.IsZero():
		p.Moves = slices.DeleteFunc(p.Moves, began.Equal)
		p.NotBefore, p.Tried = end.RetryAt, ""
	default:
		p.Failures++
		p.NotBefore = now.Add(policy.Retry.Delay(p.Failures + failurePenalty))
	}
}
