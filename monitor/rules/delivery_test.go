package rules_test

import (
	"testing"
	"time"

	"cdcwatch/monitor/model"
)

func TestStallIsMovedInHealMode(t *testing.T) {
	for name, tc := range map[string]struct {
		options []option
		kafka   bool
		limit   time.Duration
	}{
		"topics watched":      {nil, true, time.Minute},
		"with heartbeats":     {[]option{heartbeats}, true, time.Minute},
		"routed topics":       {[]option{func(c *connector) { c.Transforms = true }}, true, 5 * time.Minute},
		"by the offset alone": {nil, false, 5 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			w, c := watched(t, model.Heal, masterName, tc.options...)
			if tc.kafka {
				w.watchKafka()
			}
			c.stalled = true
			w.onWrite(model.Stop, 1, func(perform func() *model.Fault) *model.Fault {
				c.stalled = false
				return perform()
			})
			w.awaitFinding(tc.limit, model.Stalled, w.a.address)
			w.awaitResolved(15*time.Second, model.Stalled)
			w.awaitHealed(10*time.Second, c, w.a)
			w.run(5 * time.Minute)
			w.wantTold(1, model.Stalled, model.Restarted)
		})
	}
}

func TestWhatIsNoStall(t *testing.T) {
	for name, play := range map[string]func(*world, *connector){
		"busy":                   func(*world, *connector) {},
		"quiet tables":           func(_ *world, c *connector) { c.quiet = true },
		"quiet, with heartbeats": func(_ *world, c *connector) { c.quiet, c.Heartbeats = true, true },
		"an idle host":           func(w *world, _ *connector) { w.busy = false },
		"a filter":               func(_ *world, c *connector) { c.stalled, c.Emits = true, model.EmitsUnknown },
		"dropped updates":        func(w *world, c *connector) { c.stalled, c.Emits, w.updatesOnly = true, model.EmitsInserts, true },
		"a row a minute": func(w *world, _ *connector) {
			for w.busy = false; len(w.a.log) < 50; w.run(time.Minute + time.Duration(len(w.a.log))*tick) {
				w.a.commit()
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, c := watched(t, model.Heal, masterName)
			w.watchKafka()
			play(w, c)
			w.run(4 * time.Minute)
			w.wantOnlyAlarms()
			w.wantWrites()
		})
	}
}

func TestBrokerOutageIsNotDetachedAndMovesNothing(t *testing.T) {
	w, c := watched(t, model.Heal, masterName)
	w.watchKafka()
	w.brokers.Outage = "the broker kafka-1:9092 is frozen"
	w.run(13 * time.Second)
	c.endTask()
	c.startAt = w.now.Add(2 * time.Minute)
	w.run(2*time.Minute - 5*time.Second)
	if blocker, _ := c.report().Gates.Blocker(); blocker.Evidence != w.brokers.Outage {
		w.fatalf("a move is held by %s, want the outage", blocker)
	}
	w.brokers.Outage = ""
	w.awaitHealed(10*time.Second, c, w.a)
	w.wantOnlyAlarms()
	w.wantWrites()
}

func TestLagIsGivenOnlyWhereItCanBeKnown(t *testing.T) {
	w, c := watched(t, model.Observe, replicaName)
	w.worker.flushEvery = tick
	w.run(time.Minute)
	if lag := c.report().Lag; lag == nil || *lag.Transactions > 1 || *lag.Seconds > 1 || w.now.Sub(lag.AsOf) > 31*time.Second {
		w.fatalf("lag = %+v, want next to none, and recent", lag)
	}

	w.b.held = true
	c.stop()
	stopped := w.now
	w.run(100 * time.Second)
	lag := c.report().Lag
	behind := lag.AsOf.Sub(stopped)
	if behind < time.Minute || (time.Duration(*lag.Transactions)*tick-behind).Abs() > time.Second || (time.Duration(*lag.Seconds)*time.Second-behind).Abs() > 2*time.Second {
		w.fatalf("%d transactions and %g s, want those of %s", *lag.Transactions, *lag.Seconds, behind)
	}

	w.b.held = false
	c.resume()
	w.run(time.Minute)
	c.quiet = true
	quiet := w.now
	w.run(3 * time.Minute)
	if lag := c.report().Lag; lag.AsOf.After(quiet.Add(31*time.Second)) || *lag.Seconds > lag.SlackSeconds+1 {
		w.fatalf("lag = %+v, want the figure from when its tables fell quiet", lag)
	}
}

func TestTaskThatNoWorkerRunsIsReported(t *testing.T) {
	w, c := watched(t, model.Heal, masterName)
	c.endTask()
	c.status.Task = "UNASSIGNED"
	w.run(50 * time.Second)
	w.wantOnlyAlarms()
	w.awaitFinding(15*time.Second, model.Unassigned, "UNASSIGNED")
	c.beginTask()
	w.awaitResolved(5*time.Second, model.Unassigned)
	w.wantWrites()
}

func TestSilentWorkerIsDownOnlyIfItDeliversNothing(t *testing.T) {
	w, c := watched(t, model.Heal, masterName)
	w.watchKafka()
	w.worker.cutOff = true
	w.run(20 * time.Second)
	w.switchOver(w.b, masterName)
	w.awaitHealed(10*time.Second, c, w.b)

	w.worker.dead = true
	w.within(15*time.Second, "the worker is found frozen", func() bool { return len(w.daemon.decision.DeadWorkers) > 0 })
	w.run(2 * time.Minute)
	w.wantTold(0, model.Stalled, model.Detached)
	c.wantSent(model.Stop, 1)
}
