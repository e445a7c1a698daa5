package move

import (
	"fmt"
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

const (
	// startLimit allows for a task that first spends over 20 s closing its sessions to a frozen host.
	startLimit = 90 * time.Second
	// settle is how long the task must keep running on its new thread.
	settle = 1500 * time.Millisecond
)

func (t *turn) restart() {
	switch fault := t.Call.Fault; {
	case t.Call.Sent.IsZero():
		if t.send(Restarting, model.Request{Kind: model.RestartTask}) {
			t.noteStart()
		}
	case fault == nil || fault.Kind == model.Silent:
		t.enter(Verifying)
	case t.connector.ID.Foreign():
		t.fail("its restart command failed: %s", fault)
	default:
		t.fail("Connect did not restart the task: %s", fault)
	}
}

// verify looks for proof: a 2xx comes before Debezium has connected.
func (t *turn) verify() {
	status := t.connector.Status.Value
	t.SeenRunning = t.SeenRunning || status.Running()
	arrived := t.Answer.Host != nil && t.Answer.Since.After(t.Started)
	t.watch()
	switch {
	case status.Idle():
		t.verifyIdle(status)
	case status.Failed():
		// After a task restart the old failure shows a moment longer.
		if !t.Plain || t.SeenRunning || t.now.Sub(t.Entered) > recent {
			t.fail("the task failed as it started: %s", status.Cause)
			t.blameCache(t.cachedDeadHost())
		}
	case arrived:
		t.verifyHost()
	case !t.Found.IsZero() && t.Answer.Detached():
		t.fail("its new dump thread ended at once")
	case !slices.ContainsFunc(t.Landing, func(id model.HostID) bool { h := t.Case.View.Hosts[id]; return h != nil && !h.Down }):
		t.fail("the landing host went down")
	case t.now.Sub(t.Entered) > startLimit && !t.Starting:
		t.fail("no new dump thread was found within %s", t.now.Sub(t.Entered).Round(time.Second))
		t.blameCache(t.cachedDeadHost())
	}
}

func (t *turn) verifyIdle(status model.Status) {
	switch {
	case status.Connector == model.Paused:
		t.takenOver("someone paused it")
	case t.Plain || t.SeenRunning && !t.StopUnanswered && !t.StrayStop:
		t.takenOver("someone stopped it")
	case t.SeenRunning, t.StrayStop && t.now.Sub(t.Entered) > recent && status.Halted():
		// Our unanswered stop has run after all. The task has committed another offset since.
		stop := call{Kind: model.Stop, Sent: t.Call.Sent, Ended: t.now}
		t.again()
		t.Call, t.StoppedLate = stop, true
	case t.now.Sub(t.Entered) > effect:
		t.enter(Checking) // a resume that was accepted can be followed by nothing
	}
}

func (t *turn) verifyHost() {
	host := t.Answer.Host
	if t.Found.IsZero() {
		t.Found = t.now
	}
	switch {
	case !slices.Contains(t.Landing, host.ID) && (t.Case.Placement.Drifted(host) || t.Case.Positional(host) || t.Repair != nil):
		t.fail("it landed on %s, where %s no longer leads; the worker keeps names for longer than name_cache says", host, t.connector.Dials)
		if slices.Contains(t.Cached, host.ID) {
			t.End.Summary = fmt.Sprintf("it landed on %s, which the worker still had in its name cache", host)
			t.blameCache(true)
		}
	case t.connector.Status.Value.Running() && t.connector.Status.At.Sub(t.Found) >= settle:
		t.End = &End{Outcome: Arrived, Summary: fmt.Sprintf("it was streaming from %s %s after the move began", host, t.Found.Sub(t.Began).Round(100*time.Millisecond))}
		if t.Repeats != "" {
			t.End.Summary += "; " + t.Repeats
		}
	}
}

func (t *turn) cachedDeadHost() bool {
	return slices.ContainsFunc(t.Cached, func(id model.HostID) bool {
		h := t.Case.View.Hosts[id]
		return h != nil && !h.Reachable()
	})
}

func (t *turn) blameCache(guilty bool) {
	if guilty {
		t.End.RetryAt = t.CacheExpires
	}
}
