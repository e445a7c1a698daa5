package rules_test

import (
	"slices"
	"testing"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/attach"
)

func TestOrdinaryLifeRaisesNoAlarm(t *testing.T) {
	cases := map[string]func(*world, *connector){
		"nothing happens": func(*world, *connector) {},
		"paused":          func(_ *world, c *connector) { c.pause() },
		"stopped":         func(_ *world, c *connector) { c.stop() },
		"task restart":    func(_ *world, c *connector) { c.restart() },
		"slow task restart": func(w *world, c *connector) {
			c.restart()
			c.snapshotting = true // busy with MySQL
			w.run(40 * time.Second)
			c.snapshotting = false
		},
		"stopped and resumed": func(w *world, c *connector) {
			c.stop()
			w.run(10 * time.Second)
			c.resume()
		},
		"paused, and left behind by its name": func(w *world, c *connector) {
			c.pause()
			w.run(2 * time.Second)
			w.point(replicaName, w.c)
		},
		"stopped, with a ghost left behind by its name": func(w *world, c *connector) {
			w.busy = false
			c.stop()
			w.run(2 * time.Second)
			w.point(replicaName, w.c)
		},
		"a new connector takes its snapshot": func(w *world, _ *connector) {
			c := w.addConnector("new", masterName, func(c *connector) { c.snapshotting = true })
			w.run(100 * time.Second)
			c.snapshotting = false
		},
		"cdcwatch starts while a snapshot is delayed": func(w *world, _ *connector) {
			w.daemon = nil
			w.addConnector("new", masterName, func(c *connector) { c.replaying = true })
			w.run(20 * time.Second)
			w.startDaemon()
		},
		"cdcwatch starts during a snapshot": func(w *world, _ *connector) {
			w.daemon = nil
			w.addConnector("new", masterName, func(c *connector) { c.snapshotting = true })
			w.run(20 * time.Second)
			w.startDaemon()
		},
		"a replica lags for a moment": func(w *world, _ *connector) {
			w.b.held = true
			w.run(65 * time.Second)
			w.b.held = false
		},
		"Connect does not answer": func(w *world, _ *connector) { w.worker.listFault = timeout() },
		"cdcwatch is killed":      func(w *world, _ *connector) { w.startDaemon() },
	}
	for name, play := range cases {
		t.Run(name, func(t *testing.T) {
			w, c := watched(t, model.Heal, replicaName)
			play(w, c)
			w.run(2 * time.Minute)
			w.wantOnlyAlarms()
			w.wantWrites()
		})
	}
}

func TestGhostOfAMoveIsNotDrift(t *testing.T) {
	cases := map[string]struct {
		mode model.Mode
		move func(*connector)
	}{
		"our move":           {model.Heal, func(*connector) {}},
		"somebody's restart": {model.Observe, (*connector).restart},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			w, c := watched(t, tc.mode, replicaName)
			w.busy = false
			w.point(replicaName, w.c)
			w.awaitFinding(time.Second, model.Drift)
			tc.move(c)
			w.awaitHealed(5*time.Second, c, w.c)
			if len(w.b.threads) != 1 {
				t.Fatal("the old host holds no ghost")
			}
			w.wantCalm()
			w.startDaemon()
			w.run(2 * time.Minute)
			w.wantTold(1, model.Drift, model.ConnectorMoved)
			w.wantOnlyAlarms(model.Drift)
		})
	}
}

func TestKilledThreadIsDetachedAndHealedInPlace(t *testing.T) {
	w, c := watched(t, model.Heal, masterName)
	w.a.kill(c)
	w.awaitFinding(10*time.Second, model.Detached)
	w.awaitHealed(5*time.Second, c, w.a)
	w.wantTold(0, model.Drift, model.ConnectorMoved)
	w.wantCalm()
}

func TestFailedTaskIsHealed(t *testing.T) {
	w, c := watched(t, model.Heal, masterName)
	w.a.crash()
	c.fail("EOFException")
	w.awaitFinding(2*time.Second, model.TaskFailed, "EOFException")
	w.failOver(w.b)
	w.awaitHealed(5*time.Second, c, w.b)
	w.wantTold(0, model.Drift, model.RestartFailed)
	w.awaitResolved(0, model.TaskFailed)
}

func TestDeadWorkerIsNamedAndNotFought(t *testing.T) {
	w, c := watched(t, model.Heal, masterName)
	w.worker.dead = true
	c.hangUp()
	c.session = session{}
	w.within(10*time.Second, "the worker is found dead", func() bool {
		return slices.Contains(w.daemon.decision.DeadWorkers, model.Worker{Connect: "main", ID: workerID})
	})
	w.run(time.Minute)
	w.wantWrites()
	w.worker.dead = false
	c.restart()
	w.awaitHealed(10*time.Second, c, w.a)
	w.wantOnlyAlarms()
}

func TestWorkerThatNeverAnsweredBlocksNothing(t *testing.T) {
	w := newWorld(t, model.Heal)
	c := w.addConnector("cdc", masterName)
	w.worker.unroutable = true
	w.warmUp()
	w.switchOver(w.b, masterName)
	w.awaitHealed(5*time.Second, c, w.b)
}

func TestDeletedConnectorLeavesNoFinding(t *testing.T) {
	w, c := watched(t, model.Observe, replicaName)
	w.point(replicaName, w.c)
	w.awaitFinding(time.Second, model.Drift)
	c.stop()
	w.connectors = nil
	w.awaitResolved(15*time.Second, model.Drift)
}

func TestFindingsStayOpenWhileConnectIsSilent(t *testing.T) {
	w, _ := watched(t, model.Observe, replicaName)
	w.point(replicaName, w.c)
	w.awaitFinding(time.Second, model.Drift)
	w.worker.listFault = timeout()
	w.run(30 * time.Second)
	w.worker.listFault = nil
	w.run(5 * time.Second)
	w.wantTold(1, model.Drift)
}

func TestGhostOnAHostThatThawsIsNoStranger(t *testing.T) {
	w, c := watched(t, model.Observe, masterName)
	w.a.state = frozen
	w.failOver(w.b)
	w.run(5 * time.Minute)
	w.a.state = up
	for range 20 {
		w.step()
		w.wantEvidence(attach.OwnUser, c)
	}
}

func TestLongReplayOfTheHistoryIsNotInterrupted(t *testing.T) {
	w, c := watched(t, model.Heal, masterName)
	c.replaying = true
	w.switchOver(w.b, masterName)
	w.awaitFinding(70*time.Second, model.SlowStart)
	w.run(5 * time.Minute)
	c.replaying = false
	w.awaitHealed(5*time.Second, c, w.b)
	w.wantWrites(model.Stop, model.WriteOffset, model.Resume)
	w.wantTold(0, model.Detached, model.RestartFailed)
}

func TestStartThatNeverEndsIsDetached(t *testing.T) {
	w, c := watched(t, model.Observe, masterName)
	c.replaying = true
	c.restart()
	w.run(9 * time.Minute)
	w.wantOnlyAlarms(model.SlowStart)
	w.awaitFinding(2*time.Minute, model.Detached)
}

func TestConnectorBehindASilentNameIsNotCalledDetached(t *testing.T) {
	w := newWorld(t, model.Heal)
	w.addConnector("cdc", replicaName)
	w.silentName, w.policy.Hosts = replicaName, nil
	w.warmUp()
	w.run(2 * time.Minute)
	w.wantTold(0, model.Detached)
	w.awaitFinding(time.Second, model.CannotObserve, replicaName)
	w.silentName = ""
	w.awaitResolved(5*time.Second, model.CannotObserve)
	w.wantWrites()
}
