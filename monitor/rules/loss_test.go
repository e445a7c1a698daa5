package rules_test

import (
	"regexp"
	"testing"
	"time"

	"cdcwatch/monitor/model"
)

// onlyFrom sets gtid.source.includes to one host.
func onlyFrom(h *host) model.NameFilter {
	return model.NameFilter{Key: "gtid.source.includes", Patterns: []model.Pattern{regexp.MustCompile(string(h.id))}}
}

func TestPhantomEventsStayUntilAcknowledged(t *testing.T) {
	cases := []struct {
		name    string
		count   int
		options []option
	}{
		{"the open transaction alone", 1, nil},
		{"several transactions", 3, nil},
		{"with heartbeats", 2, []option{heartbeats}},
	}
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			w, c := watched(t, model.Heal, masterName, tc.options...)
			lost := w.loseTransactions(tc.count)
			w.failOver(w.b)
			w.awaitHealed(5*time.Second, c, w.b)
			w.startDaemon()
			w.run(2 * time.Minute)
			w.awaitFinding(0, model.PhantomEvents, lost.String(), "cdcwatch ack cdc")
			w.command(model.CommandAck, c)
			w.awaitResolved(time.Second, model.PhantomEvents)
			w.startDaemon()
			w.run(time.Minute)
			w.wantTold(1, model.PhantomEvents, model.Restarted)
		})
	}
}

func TestPhantomsAreFoundAfterDebeziumReconnectedByItself(t *testing.T) {
	w, c := watched(t, model.Heal, masterName)
	w.daemon = nil
	lost := w.loseTransactions(3)
	w.failOver(w.b)
	w.run(keepalive + time.Minute)
	w.startDaemon()
	w.awaitFinding(10*time.Second, model.PhantomEvents, lost.String())
	w.run(15 * time.Second)
	c.restart()
	w.awaitHealed(5*time.Second, c, w.b)
}

func TestDDLAmongPhantomsIsNotRewoundPast(t *testing.T) {
	w, _ := watched(t, model.Heal, masterName)
	w.a.commit()
	w.a.alter(longerVarchar())
	w.loseTransactions(1)
	w.failOver(w.b)
	w.awaitFinding(10*time.Second, model.LeftStopped, "schema history")
	w.wantWrites(model.Stop)
}

func TestFenceStopsAReconnectThatWouldLoseRows(t *testing.T) {
	w, c := watched(t, model.Heal, replicaName)
	w.policy.Budget = 0
	w.c.adjust = notLogging
	w.b.crash()
	w.point(replicaName, w.c)
	w.within(5*time.Second, "it is stopped", func() bool { return c.status.Halted() })
	w.awaitFinding(15*time.Second, model.LeftStopped)
	w.run(2 * keepalive)
	w.wantWrites(model.Stop)
	w.wantTold(1, model.Fenced)
	w.c.adjust = nil
	w.awaitHealed(5*time.Second, c, w.c)
	w.awaitResolved(0, model.LeftStopped)
}

func TestFenceBeatsATaskRetryWithSkipCounts(t *testing.T) {
	w, c := watched(t, model.Heal, masterName)
	w.loseTransactions(1)
	c.retry()
	w.c.switching = true // no ordinary move can begin before the retry
	w.failOver(w.b)
	w.run(10 * time.Second)
	w.c.switching = false
	w.awaitHealed(5*time.Second, c, w.b)
	w.wantTold(1, model.Fenced)
}

func TestWhatMayNotBeFencedIsRowsAtRisk(t *testing.T) {
	cases := map[string]option{
		"observe mode": func(c *connector) { c.policy.Mode = model.Observe },
		"managed":      managed,
	}
	for name, restrict := range cases {
		t.Run(name, func(t *testing.T) {
			w, _ := watched(t, model.Heal, replicaName, restrict)
			w.c.adjust = notLogging
			w.b.crash()
			w.point(replicaName, w.c)
			w.awaitFinding(5*time.Second, model.RowsAtRisk, "does not log")
			w.run(20 * time.Second)
			w.wantWrites()
		})
	}
}

func TestSourceFilterThatDropsTheNewMasterIsFenced(t *testing.T) {
	w, c := watched(t, model.Heal, replicaName)
	c.Sources = onlyFrom(w.a)
	w.switchOver(w.c, masterName)
	w.awaitFinding(10*time.Second, model.LeftStopped, "gtid.source.includes")
	w.wantWrites(model.Stop)

	// The operator's waiver is not undone by another fence.
	w.command(model.CommandMove, c, model.GateSourceFilter)
	w.run(time.Minute)
	w.wantWrites(moveWrites()...)
}

func TestRestartThatSkippedRowsIsReportedAndRewound(t *testing.T) {
	for _, mode := range []model.Mode{model.Observe, model.Heal} {
		t.Run(string(mode), func(t *testing.T) {
			w, c := watched(t, mode, masterName)
			w.daemon = nil
			w.loseTransactions(1)
			w.failOver(w.b)
			c.restart()
			w.run(3 * time.Second)
			if got := c.lost(); got != rowsEach {
				t.Fatalf("a plain restart lost %d rows, want %d", got, rowsEach)
			}
			w.startDaemon()
			w.awaitFinding(5*time.Second, model.UnsafeReconnect)
			if mode == model.Observe {
				w.run(2 * time.Minute)
				w.awaitFinding(0, model.UnsafeReconnect, "cdcwatch move cdc")
				w.command(model.CommandMove, c)
			}
			w.awaitResolved(10*time.Second, model.UnsafeReconnect)
			w.awaitHealed(5*time.Second, c, w.b)
		})
	}
}

func TestManagedConnectorGetsATaskRestartOnlyWhereThatIsSafe(t *testing.T) {
	kinds := map[string]option{
		"managed":     managed,
		"Connect 3.5": func(c *connector) { c.Connect = model.Version{Major: 3, Minor: 5} },
	}
	for kind, restrict := range kinds {
		t.Run(kind+"/drift between replicas", func(t *testing.T) {
			w, c := drifting(t, restrict)
			w.awaitHealed(5*time.Second, c, w.c)
			w.wantWrites(model.RestartTask)
			w.wantOnlyAlarms(model.Drift)
		})
		t.Run(kind+"/switch", func(t *testing.T) {
			w, c := watched(t, model.Heal, masterName, restrict)
			w.switchOver(w.b, masterName)
			w.awaitHealed(w.worker.flushEvery+10*time.Second, c, w.b)
			w.wantWrites(model.RestartTask)
		})
		t.Run(kind+"/crash", func(t *testing.T) {
			w, c := watched(t, model.Heal, masterName, restrict)
			w.loseTransactions(1)
			w.failOver(w.b)
			w.awaitFinding(10*time.Second, model.RestartBlocked, "without event and row")
			w.awaitHealed(keepalive, c, w.b)
			w.wantWrites()
		})
	}
}

func TestFailedTaskWithPhantomsIsHealedAtOnce(t *testing.T) {
	for looks := range 20 {
		w, c := watched(t, model.Heal, masterName)
		w.loseTransactions(3)
		c.fail("EOFException")
		w.run(time.Duration(looks) * tick)
		w.failOver(w.b)
		w.awaitHealed(5*time.Second, c, w.b)
	}
}

func TestCrashBeforeTheStopRereadsTheHistory(t *testing.T) {
	w, c := watched(t, model.Heal, masterName, heartbeats)
	w.loseTransactions(3)
	w.flush()
	w.onWrite(model.Stop, 1, func(func() *model.Fault) *model.Fault {
		w.startDaemon()
		return nil
	})
	w.failOver(w.b)
	w.awaitHealed(10*time.Second, c, w.b)
}
