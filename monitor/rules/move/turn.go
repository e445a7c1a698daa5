package move

import (
	"fmt"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/attach"
	"cdcwatch/monitor/rules/gate"
)

// Look is what a move sees of its connector at one look.
type Look struct {
	// Case describes the connector by its committed offset.
	Case   gate.Case
	Answer attach.Answer
	// Starting is set while the task shows signs of getting ready to connect.
	Starting bool
	// Yield is set while another connector of its MySQL user looks for its new thread.
	Yield bool
	// StrayStop is set while a stop of another daemon may yet take effect.
	StrayStop bool
	// Unstored is set while memory cannot be saved.
	Unstored bool
	// Admit is asked once the gates pass: whether the move may go on, and else what forbids that, if it does not merely wait.
	Admit func() (bool, *model.Verdict)
	// Reshaped is set when a captured table has changed on the landing host since the task was started.
	Reshaped bool
}

// Turn is what a move does at one look.
type Turn struct {
	Requests []model.Request
	// Verdicts are set when the gates were asked.
	Verdicts model.Verdicts
	Scans    []model.ScanQuery
	// Rebuilt is set when a repair is complete, and Setback when one has failed.
	Rebuilt *Repair
	Setback string
	// StoppedLate is set when a stop that had no answer has taken effect after the resume.
	StoppedLate bool
	End         *End
}

// turn is one look at one move.
type turn struct {
	*Move
	Look
	Turn
	connector *model.ConnectorFacts
	now       time.Time
}

// Next takes the move as far as this look allows.
func (m *Move) Next(look Look) Turn {
	t := &turn{Move: m, Look: look, connector: look.Case.Connector, now: look.Case.View.Now}
	t.Case.Waive = m.Waive
	if t.connector.Writing {
		return t.Turn
	}
	t.collectReply()
	// Whatever a request did, only a later reading shows it. After no answer that
	// reading is the offset's, which waits in the same queue as the request.
	if t.Call.Fault != nil && t.Call.Fault.Kind == model.Silent && !t.connector.ID.Foreign() && !t.have(model.ReadOffset, t.Call.Ended) || !t.have(model.ReadStatus, t.Call.Ended) {
		return t.Turn
	}
	switch {
	case t.Call.Kind == model.EditConfig && !t.connector.Listed.After(t.Call.Ended):
		return t.Turn
	case m.Ending != nil:
		t.windUp()
		return t.Turn
	case t.edited():
		t.takenOver("someone edited its config")
	}
	for step := Step(""); step != m.Step && t.End == nil && !t.Call.Sent.Equal(t.now); {
		switch step = m.Step; step {
		case Stopping:
			t.stop()
		case Checking, Writing, Configuring, Restoring, Resuming:
			t.proceed()
		case Restarting:
			t.restart()
		case Verifying:
			t.verify()
		}
	}
	if t.End != nil {
		t.conclude()
	}
	return t.Turn
}

func (t *turn) collectReply() {
	if t.Call.Sent.IsZero() || !t.Call.Ended.IsZero() {
		return
	}
	if reply := t.connector.Reply; reply.At.Before(t.Call.Sent) {
		t.Call.Ended, t.Call.Fault = t.now, &model.Fault{Kind: model.Silent, Text: "it is not known whether the request was sent"}
	} else {
		t.Call.Ended, t.Call.Fault = reply.Arrived(), reply.Fault
	}
	if t.Call.Fault != nil {
		t.Call.Failures++
		t.StopUnanswered = t.StopUnanswered || t.Call.Kind == model.Stop && t.Call.Fault.Kind == model.Silent
	}
}

// have reports whether there is a recent reading from since or later, and asks for one if not.
func (t *turn) have(kind model.RequestKind, since time.Time) bool {
	status, offset := t.connector.Status, t.connector.Offset
	age, known, enough := t.now.Sub(status.Arrived()), status.Known(), status.KnownSince(since)
	if kind == model.ReadOffset {
		age, known, enough = t.now.Sub(offset.Arrived()), offset.Known(), offset.KnownSince(since)
	}
	if enough && age < recent {
		return true
	}
	if known || age >= t.Case.View.Policy.Retry.Delay(1) {
		t.read(kind)
	}
	return false
}

func (t *turn) read(kind model.RequestKind) {
	t.Requests = append(t.Requests, t.connector.Request(kind))
}

// watch keeps the status fresh: closely at first, when each moment delays rows.
func (t *turn) watch() {
	pace := poll
	if !t.Hurried(t.now) {
		pace = heldPoll
	}
	if t.now.Sub(t.connector.Status.At) >= pace {
		t.read(model.ReadStatus)
	}
}

func (t *turn) enter(step Step) {
	if t.Step != step {
		t.Step, t.Entered = step, t.now
	}
}

// send issues a request, unless the last of its kind is too recent.
func (t *turn) send(step Step, request model.Request) bool {
	failures, pause := 0, time.Duration(0)
	if t.Call.Kind == request.Kind {
		if failures = t.Call.Failures; t.Call.Fault != nil {
			pause = t.Case.View.Policy.Retry.Delay(failures)
		} else if request.Kind == model.WriteOffset || request.Kind == model.EditConfig {
			pause = heldPoll // it was accepted, and did not read back
		}
	}
	if t.Unstored || t.now.Sub(t.Call.Ended) < pause {
		return false
	}
	t.enter(step)
	request.Connector = t.connector.ID
	t.Call = call{Kind: request.Kind, Sent: t.now, Failures: failures}
	t.Requests = append(t.Requests, request)
	return true
}

func (t *turn) fail(format string, args ...any) {
	t.End = &End{Outcome: Failed, Summary: fmt.Sprintf(format, args...)}
}

func (t *turn) takenOver(how string) {
	state := t.connector.Status.Value.Connector
	stopOnItsWay := t.Step == Stopping && !t.SeenStopped && !t.Call.Sent.IsZero() && state != model.Paused
	t.End = &End{Outcome: TakenOver, Summary: how + " during the move", LeftStopped: t.Stopped() && state == model.Stopped || stopOnItsWay}
}
