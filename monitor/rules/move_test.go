package rules_test

import (
	"testing"
	"time"

	"cdcwatch/monitor/model"
)

// drifting is a world in which the replica name has just left the connector's host for c.
func drifting(t *testing.T, options ...option) (*world, *connector) {
	w, c := watched(t, model.Heal, replicaName, options...)
	w.point(replicaName, w.c)
	return w, c
}

func (w *world) awaitStep(c *connector, step string) {
	w.t.Helper()
	w.within(10*time.Second, "the move reaches the step "+step, func() bool { return c.report().Move == step })
}

func moveWrites() []model.RequestKind {
	return []model.RequestKind{model.Stop, model.WriteOffset, model.Resume}
}

func TestMoveSurvivesACrashAtEveryLook(t *testing.T) {
	for looks := range 20 {
		for _, downtime := range []time.Duration{0, 2 * time.Minute} {
			t.Run((time.Duration(looks)*tick).String()+" in, down for "+downtime.String(), func(t *testing.T) {
				w, c := watched(t, model.Heal, masterName)
				w.loseTransactions(2)
				w.failOver(w.b)
				w.run(time.Duration(looks) * tick)
				w.daemon = nil
				w.run(downtime)
				w.startDaemon()
				w.run(15 * time.Second)
				w.awaitHealed(0, c, w.b)
				w.wantTold(1, model.PhantomEvents)
				w.wantTold(0, model.RestartFailed)
			})
		}
	}
}

func TestMoveSurvivesACrashBetweenStoreAndRequest(t *testing.T) {
	for _, kind := range moveWrites() {
		t.Run(string(kind), func(t *testing.T) {
			w, c := drifting(t)
			w.onWrite(kind, 1, func(func() *model.Fault) *model.Fault {
				w.startDaemon()
				return nil
			})
			w.awaitHealed(10*time.Second, c, w.c)
			w.wantTold(1, model.Restarted)
			w.wantOnlyAlarms(model.Drift)
		})
	}
}

func TestMoveOutlastsFailedRequests(t *testing.T) {
	faults := map[string]func(perform func() *model.Fault) *model.Fault{
		"409":                   func(func() *model.Fault) *model.Fault { return conflict() },
		"timed out and dropped": func(func() *model.Fault) *model.Fault { return timeout() },
		"timed out but done": func(perform func() *model.Fault) *model.Fault {
			_ = perform()
			return timeout()
		},
		"accepted and ignored": func(func() *model.Fault) *model.Fault { return nil },
	}
	for name, fault := range faults {
		for _, kind := range moveWrites() {
			t.Run(string(kind)+" "+name, func(t *testing.T) {
				w, c := watched(t, model.Heal, masterName)
				w.onWrite(kind, 2, fault)
				w.loseTransactions(1) // so that a resume with the skip counts loses rows
				w.failOver(w.b)
				w.awaitHealed(80*time.Second, c, w.b)
				w.wantTold(1, model.Restarted)
				w.wantTold(0, model.RestartFailed)
				w.awaitResolved(0, model.LeftStopped)
			})
		}
	}
}

func TestNothingNewIsSentWhileATimedOutRequestMayRun(t *testing.T) {
	w, c := drifting(t)
	var queued func() *model.Fault
	w.onWrite(model.Stop, 1, func(perform func() *model.Fault) *model.Fault {
		queued, w.worker.offsetFault = perform, timeout()
		return timeout()
	})
	w.run(time.Minute)
	w.wantWrites(model.Stop)
	_ = queued()
	w.worker.offsetFault = nil
	w.awaitHealed(5*time.Second, c, w.c)
	w.wantWrites(moveWrites()...)
}

func TestRefusedStopEndsTheMove(t *testing.T) {
	w, c := drifting(t)
	w.onWrite(model.Stop, 100, func(func() *model.Fault) *model.Fault { return forbidden() })
	w.awaitFinding(3*time.Minute, model.RestartBlocked)
	c.wantSent(model.Stop, w.policy.Retry.Attempts)
	c.wantState(model.Running)
	w.wantTold(0, model.LeftStopped)
}

func TestRefusedOffsetIsNeverResumedPast(t *testing.T) {
	w, c := drifting(t)
	w.onWrite(model.WriteOffset, 100, func(func() *model.Fault) *model.Fault { return forbidden() })
	w.awaitFinding(time.Minute, model.LeftStopped, "forbidden")
	c.wantSent(model.Resume, 0)
	w.worker.intercept = nil
	w.awaitHealed(time.Minute, c, w.c)
	w.wantCalm()
}

func TestSomeoneElseEndsTheMoveAndIsNotFought(t *testing.T) {
	cases := []struct {
		name, step string
		meddle     func(*connector)
		want       model.State
	}{
		{"resume onto a host that lags", "checking", (*connector).resume, model.Failed},
		{"pause while stopping", "stopping", (*connector).pause, model.Paused},
		{"pause while verifying", "verifying", (*connector).pause, model.Paused},
		{"stop while verifying", "verifying", (*connector).stop, model.Stopped},
		{"config edit", "checking", (*connector).edit, model.Stopped},
		{"offset edit", "checking", func(c *connector) { c.committed = c.committed.Rewound(c.w.a.log[5].gtid) }, model.Stopped},
	}
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			w, c := drifting(t)
			if tc.step == "checking" {
				w.c.held = true // keeps the move at that step
			}
			w.awaitStep(c, tc.step)
			w.run(tick)
			tc.meddle(c)
			before := len(w.journal.writes)
			w.run(2 * time.Second)
			w.c.held = false
			w.run(time.Minute)
			if got := w.journal.writes[before:]; len(got) > 0 {
				w.fatalf("writes after the takeover = %v, want none", got)
			}
			c.wantState(tc.want)
			w.wantTold(1, model.RestartFailed)
		})
	}
}

func TestUnwritableStoreHoldsEveryStep(t *testing.T) {
	for done, step := range []string{"", "stopping", "writing"} {
		t.Run("after "+step, func(t *testing.T) {
			w, c := drifting(t)
			w.awaitStep(c, step)
			w.journal.fault = &model.Fault{Kind: model.Rejected, Text: "no space left"}
			w.awaitFinding(15*time.Second, model.StateUnwritable, "no space left")
			w.run(20 * time.Second)
			w.wantWrites(moveWrites()[:done]...)
			w.journal.fault = nil
			w.awaitHealed(10*time.Second, c, w.c)
			w.wantCalm()
		})
	}
}

func TestShutdownFinishesAMoveAndBeginsNone(t *testing.T) {
	w, c := drifting(t)
	w.awaitStep(c, "stopping")
	w.daemon.draining = true
	w.within(10*time.Second, "the move is over", func() bool { return !w.daemon.decision.Moving })
	w.awaitHealed(0, c, w.c)
	w.point(replicaName, w.b)
	w.run(10 * time.Second)
	w.wantWrites(moveWrites()...)
}

func TestRefusalAfterTheStopLeavesItStopped(t *testing.T) {
	w, c := drifting(t)
	w.awaitStep(c, "stopping")
	w.c.adjust = func(s *model.Server) { s.Binlog.RowImage = "MINIMAL" }
	w.awaitFinding(5*time.Second, model.LeftStopped, "MINIMAL", "cdcwatch move")
	w.run(time.Minute)
	c.wantState(model.Stopped)
	w.point(replicaName, w.b)
	w.awaitHealed(5*time.Second, c, w.b)
	w.wantCalm()
}

func TestLandingHostThatDiesIsFollowedToTheNext(t *testing.T) {
	w, c := drifting(t)
	w.awaitStep(c, "verifying")
	w.c.crash()
	w.run(5 * time.Second)
	w.point(replicaName, w.b)
	w.awaitHealed(20*time.Second, c, w.b)
}

func TestNameCacheRetryCostsNoBudget(t *testing.T) {
	cases := map[string]func(*world){
		"the cached host lives": func(w *world) { w.switchOver(w.b, masterName) },
		"the cached host is dead": func(w *world) {
			w.a.crash()
			w.failOver(w.b)
		},
	}
	for name, change := range cases {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, model.Heal, withNameCache)
			w.policy.Budget = 1
			c := w.addConnector("cdc", masterName)
			w.warmUp()
			w.lookUp(masterName)
			change(w)
			w.awaitHealed(jvmCache+10*time.Second, c, w.b)
			c.wantSent(model.Stop, 2)
			w.wantTold(0, model.RestartFailed, model.RestartBlocked)
		})
	}
}

func TestUnsafeCachedHostIsWaitedOut(t *testing.T) {
	w := newWorld(t, model.Heal, withNameCache)
	c := w.addConnector("cdc", replicaName)
	w.warmUp()
	w.lookUp(replicaName)
	w.b.adjust = notLogging
	w.point(replicaName, w.c)
	w.run(jvmCache)
	w.wantWrites()
	w.awaitHealed(10*time.Second, c, w.c)
}

func TestBudgetIsSpentAndRenewed(t *testing.T) {
	renewals := map[string]func(*world){
		"by a failover": func(w *world) {
			w.a.crash()
			w.failOver(w.b)
		},
		"by time": func(w *world) { w.run(w.policy.BudgetWindow - 30*time.Second) },
	}
	for name, renew := range renewals {
		t.Run(name, func(t *testing.T) {
			w, c := watched(t, model.Heal, replicaName)
			w.policy.Budget, w.policy.BudgetWindow = 2, 2*time.Minute
			for _, h := range []*host{w.c, w.b} {
				w.point(replicaName, h)
				w.awaitHealed(5*time.Second, c, h)
			}
			w.point(replicaName, w.c)
			w.startDaemon()
			w.awaitFinding(5*time.Second, model.RestartBlocked, "budget")
			w.run(30 * time.Second)
			c.wantSent(model.Stop, 2)
			renew(w)
			w.awaitHealed(5*time.Second, c, w.c)
		})
	}
}

func TestFailureThatAMoveCannotCureEndsTheMoves(t *testing.T) {
	cases := []struct {
		name, incurable string
		wantStops       int
	}{
		{"the same trace twice", "", 1},
		{"a trace that is known to be incurable", "Fix its config.", 0},
	}
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			w, c := watched(t, model.Heal, masterName)
			c.poison, c.incurable = "NullPointerException", tc.incurable
			c.fail(c.poison)
			w.awaitFinding(20*time.Second, model.RestartBlocked)
			w.run(3 * time.Minute)
			c.wantSent(model.Stop, tc.wantStops)
			c.wantState(model.Failed)
			w.wantTold(1, model.TaskFailed)
		})
	}
}

func TestOperatorMovesInAnyModeThroughTheGates(t *testing.T) {
	w, c := watched(t, model.Observe, replicaName)
	w.c.adjust = func(s *model.Server) { s.Binlog.IgnoreDB = []string{"shop"} }
	w.point(replicaName, w.c)
	w.command(model.CommandMove, c)
	w.within(5*time.Second, "the order is refused", func() bool { return c.report().LastMove != nil && !c.report().LastMove.OK })
	w.wantWrites()
	w.command(model.CommandMove, c, model.GateFilters)
	w.awaitHealed(5*time.Second, c, w.c)
	w.wantWrites(moveWrites()...)
}

func TestMoveThatNeverStartedTheTaskIsNoSecondFailure(t *testing.T) {
	w, c := watched(t, model.Heal, masterName)
	w.onWrite(model.Stop, 1, func(func() *model.Fault) *model.Fault { return forbidden() })
	c.fail("EOFException")
	w.awaitHealed(20*time.Second, c, w.a)
}
