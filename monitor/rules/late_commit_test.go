package rules_test

import (
	"testing"
	"time"

	"cdcwatch/monitor/model"
)

// abandoned has the next stop take as long as Connect's patience, and leaves the task's last offset uncommitted.
// It runs atResume just before the first resume takes effect.
func abandoned(w *world, c *connector, atResume func(last model.Offset)) (last *model.Offset) {
	last = &model.Offset{}
	w.worker.intercept = func(request model.Request, perform func() *model.Fault) *model.Fault {
		if request.Kind == model.Resume && atResume != nil {
			atResume(*last)
			atResume = nil
		}
		before, fault := c.committed, perform()
		if request.Kind == model.Stop && !last.Exists() {
			*last, c.committed, c.goneAt = c.committed, before, w.now.Add(5*time.Second)
		}
		return fault
	}
	return last
}

func TestLateCommitOfAnAbandonedTaskIsNobodysEdit(t *testing.T) {
	w, c := watched(t, model.Heal, masterName)
	c.committed = model.Offset{}
	c.flushed = w.now
	w.forget()
	w.run(2 * time.Second)
	last := abandoned(w, c, nil)
	w.failOver(w.b)
	w.within(10*time.Second, "it is stopped", func() bool { return c.status.Halted() })
	w.run(3 * time.Second)
	c.committed = *last
	w.awaitHealed(10*time.Second, c, w.b)
	w.wantTold(0, model.LeftStopped, model.RestartFailed)
}

func TestLateCommitOverTheSafeOffsetIsRepaired(t *testing.T) {
	w, c := watched(t, model.Heal, masterName)
	abandoned(w, c, func(last model.Offset) { c.committed = last })
	w.loseTransactions(1)
	w.failOver(w.b)
	w.awaitFinding(15*time.Second, model.UnsafeReconnect, "skips")
	w.awaitResolved(15*time.Second, model.UnsafeReconnect)
	w.awaitHealed(10*time.Second, c, w.b)
}
