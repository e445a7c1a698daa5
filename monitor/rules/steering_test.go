package rules_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"cdcwatch/monitor/model"
)

func (w *world) hold(name string, span time.Duration) *model.Hold {
	w.holds = append(w.holds, model.Hold{Name: name, By: "dba", Reason: "maintenance", Since: w.now, Until: w.now.Add(span)})
	return &w.holds[len(w.holds)-1]
}

// endangered is a world in which the connector's host has died, and its name leads to one that would lose its rows.
func endangered(w *world) {
	w.c.adjust = notLogging
	w.b.crash()
	w.point(replicaName, w.c)
}

func (w *world) wantActions(want ...string) {
	w.t.Helper()
	var got []string
	for _, action := range w.journal.actions {
		got = append(got, action.Code)
	}
	if !slices.Equal(got, want) {
		w.fatalf("actions = %v, want %v", got, want)
	}
}

func TestHoldKeepsAMoveBackUntilItRunsOut(t *testing.T) {
	for _, name := range []string{"cdc", "main/cdc", "main", clusterName, ""} {
		t.Run("on "+name, func(t *testing.T) {
			w, c := drifting(t)
			w.hold(name, time.Minute)
			if f := w.awaitFinding(time.Second, model.RestartBlocked, "dba", "maintenance", "cdcwatch release"); f.Severity != model.Info {
				w.fatalf("a hold is reported as %s", f.Severity)
			}
			w.run(55 * time.Second)
			w.daemon.draining = true
			w.step()
			w.startDaemon()
			w.run(2 * time.Second)
			w.wantTold(1, model.Drift, model.RestartBlocked)
			w.wantWrites()
			w.awaitHealed(10*time.Second, c, w.c)
		})
	}
}

func TestHoldOnSomethingElseKeepsNothingBack(t *testing.T) {
	w, c := drifting(t)
	w.hold("cdc-2", time.Hour)
	w.awaitHealed(5*time.Second, c, w.c)
}

func TestHoldLetsAFenceStopButNotResume(t *testing.T) {
	w, c := watched(t, model.Heal, replicaName)
	w.hold(clusterName, time.Hour)
	endangered(w)
	w.within(5*time.Second, "it is stopped", func() bool { return c.status.Halted() })
	w.c.adjust = nil
	w.awaitFinding(15*time.Second, model.LeftStopped, "maintenance", "cdcwatch release orders")
	w.startDaemon()
	w.run(time.Minute)
	w.wantWrites(model.Stop)
	if w.daemon.decision.Moving {
		w.fatalf("a shutdown would wait for a move that is held")
	}
	w.holds = nil
	w.awaitHealed(5*time.Second, c, w.c)
}

func TestHoldWithoutFences(t *testing.T) {
	w, _ := watched(t, model.Heal, replicaName)
	w.hold("", time.Hour).NoFences = true
	endangered(w)
	w.awaitFinding(5*time.Second, model.RowsAtRisk)
	w.run(20 * time.Second)
	w.wantWrites()
}

func TestHoldDuringAMoveKeepsItStopped(t *testing.T) {
	w, c := drifting(t)
	w.within(5*time.Second, "the stop", func() bool { return c.sent(model.Stop) > 0 })
	w.hold("cdc", time.Minute)
	w.awaitFinding(2*time.Second, model.LeftStopped, "dba holds cdc")
	w.run(55 * time.Second)
	w.wantWrites(model.Stop)
	w.awaitHealed(10*time.Second, c, w.c)
}

func TestOperatorMustWaiveAHold(t *testing.T) {
	w, c := drifting(t)
	w.hold(clusterName, time.Hour)
	w.awaitFinding(time.Second, model.RestartBlocked)
	w.command(model.CommandMove, c)
	w.run(5 * time.Second)
	w.wantWrites()
	w.wantTold(1, model.RestartBlocked)
	w.wantActions("command", "move_refused")
	w.command(model.CommandMove, c, model.GateHold)
	w.awaitHealed(5*time.Second, c, w.c)
}

func TestHistoryHasEvidenceAndOffsets(t *testing.T) {
	w, c := drifting(t)
	w.awaitHealed(5*time.Second, c, w.c)
	w.wantActions("move_began", "stop", "write_offset", "resume", "move_ended")
	began, write, ended := w.journal.actions[0], w.journal.actions[2], w.journal.actions[4]
	if len(began.Gates) < 10 || began.Cluster != clusterName || began.Subject != c.Name || !mentions(model.Finding{Summary: began.Summary}, w.b.address, w.c.address, "own user") {
		w.fatalf("the move began with %+v", began)
	}
	if want := w.journal.writes[1].Offset.String(); write.OffsetAfter != want || write.OffsetBefore == want || ended.OffsetAfter != want || ended.OffsetBefore != write.OffsetBefore {
		w.fatalf("got %+v and %+v, want the offset changed to %s", write, ended, want)
	}
}

func TestCommandWithoutADaemonTakesNoOtherMoveFurther(t *testing.T) {
	w, c := drifting(t)
	w.within(5*time.Second, "the stop", func() bool { return c.sent(model.Stop) > 0 })
	w.startDaemon()
	w.daemon.ordersOnly = true
	w.run(5 * time.Second)
	w.wantWrites(model.Stop)
	if w.daemon.decision.Moving {
		w.fatalf("the command would wait for a move that it does not make")
	}
	w.command(model.CommandMove, c)
	w.awaitHealed(5*time.Second, c, w.c)
}

func TestShutdownWaitsOutTheNameCacheOfAStoppedConnector(t *testing.T) {
	w := newWorld(t, model.Heal, withNameCache)
	c := w.addConnector("cdc", replicaName)
	w.warmUp()
	w.point(replicaName, w.c)
	w.within(5*time.Second, "the stop", func() bool { return c.sent(model.Stop) > 0 })
	w.b.adjust, w.daemon.draining = notLogging, true
	w.within(time.Minute, "the daemon exits", func() bool { return !w.daemon.decision.Moving })
	c.wantState(model.Running)
}

func crowd(t *testing.T, count, limit int) *world {
	w := newWorld(t, model.Heal)
	for i := range count {
		w.addConnector(fmt.Sprint("cdc-", i), replicaName)
	}
	w.turns = map[string]int{"main": limit}
	w.warmUp()
	return w
}

func (w *world) count(test func(*connector) bool) int {
	return len(slices.DeleteFunc(slices.Clone(w.connectors), func(c *connector) bool { return !test(c) }))
}

func TestOnlySoManyMoveAtOnce(t *testing.T) {
	for seed := range uint64(5) {
		random := rand.New(rand.NewPCG(seed, 0))
		limit, most := 1+random.IntN(3), 0
		w := crowd(t, 7, limit)
		w.worker.latency = func() time.Duration { return time.Duration(random.IntN(3)) * tick }
		w.afterTick = append(w.afterTick, func() {
			most = max(most, w.count(func(c *connector) bool { return c.sent(model.Stop) > 0 && c.host() != w.c }))
			if random.IntN(40) == 0 {
				w.startDaemon()
			}
		})
		w.point(replicaName, w.c)
		for _, c := range w.connectors {
			w.awaitHealed(2*time.Minute, c, w.c)
		}
		if most != limit {
			w.fatalf("seed %d: %d were moved at once, want %d", seed, most, limit)
		}
		w.wantOnlyAlarms(model.Drift)
	}
}

func TestFencesDoNotQueueButTheirResumesDo(t *testing.T) {
	w := crowd(t, 5, 2)
	endangered(w)
	w.within(5*time.Second, "all are stopped", func() bool { return w.count(func(c *connector) bool { return c.status.Halted() }) == 5 })
	w.run(time.Minute)
	w.c.adjust = nil
	w.afterTick = append(w.afterTick, func() {
		if starting := w.count(func(c *connector) bool { return c.sent(model.Resume) > 0 && c.host() == nil }); starting > 2 {
			w.fatalf("%d start at once", starting)
		}
	})
	for _, c := range w.connectors {
		w.awaitHealed(30*time.Second, c, w.c)
	}
}

func TestOperatorDoesNotQueue(t *testing.T) {
	w := crowd(t, 2, 0) // other clusters have every turn
	w.point(replicaName, w.c)
	w.awaitStep(w.connectors[0], model.MoveQueued)
	w.command(model.CommandMove, w.connectors[1])
	w.awaitHealed(5*time.Second, w.connectors[1], w.c)
	w.connectors[0].wantSent(model.Stop, 0)
}
