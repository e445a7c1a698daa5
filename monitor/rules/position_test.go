package rules_test

import (
	"testing"
	"time"

	"cdcwatch/monitor/model"
)

func aligned(w *world) { w.aligned = true }

func betweenReplicas() scenario {
	return scenario{name: "between replicas", dials: replicaName, play: func(w *world) *host {
		w.point(replicaName, w.c)
		return w.c
	}}
}

// positioned is a world without GTID in which cdcwatch has checkpoints from before the connector's offset.
func positioned(t *testing.T, mode model.Mode, dials string, setups ...func(*world)) (*world, *connector) {
	w := newWorld(t, mode, setups...)
	c := w.addConnector("cdc", dials)
	w.warmUp()
	for _, h := range w.hosts {
		if !w.aligned {
			h.rotate()
		}
		w.run(time.Second)
	}
	return w, c
}

func TestRepairModeCuresEachScenarioWithoutGTID(t *testing.T) {
	t.Parallel()
	for _, s := range append(scenarios(), betweenReplicas()) {
		for _, setting := range append(bothPositionings()[1:],
			setting{"positions fit every host", []func(*world){gtidOff(1), aligned}},
			setting{"with the default name cache", []func(*world){gtidOff(5, 2, 8), withNameCache}},
		) {
			t.Run(s.name+"/"+setting.name, func(t *testing.T) {
				w, c := positioned(t, model.Repair, s.dials, setting.setups...)
				w.awaitHealed(w.worker.nameCache+10*time.Second, c, s.play(w))
				w.run(15 * time.Second)
				w.awaitAllHealed(0)
				w.wantTold(1, model.Restarted)
				w.wantTold(0, model.RestartFailed, model.UnsafeReconnect, model.PhantomEvents, model.FailoverUnsafe)
				if repeats := len(c.kafka) - rowsEach*(len(w.master.log)-c.first); repeats > 8*rowsEach {
					w.fatalf("%d rows were sent again", repeats)
				}
			})
		}
	}
}

func TestHealModeMovesWithoutGTIDOnlyWhereTheHistoryReplays(t *testing.T) {
	t.Parallel()
	t.Run("it does", func(t *testing.T) {
		w, c := positioned(t, model.Heal, masterName, gtidOff(3, 7))
		w.a.crash()
		w.failOver(w.b)
		w.awaitHealed(5*time.Second, c, w.b)
		w.wantWrites(moveWrites()...)
	})
	t.Run("it does not, and the stream is sound", func(t *testing.T) {
		w, c := positioned(t, model.Heal, masterName, gtidOff(7, 3))
		w.switchOver(w.b, masterName)
		w.awaitFinding(70*time.Second, model.RestartBlocked, model.CommandFor(model.CommandMove, "cdc", "--repair"))
		w.wantWrites()
		w.orderRepair(c)
		w.awaitAllHealed(20 * time.Second)
	})
	t.Run("it does not, and the stream is lost", func(t *testing.T) {
		w, c := positioned(t, model.Heal, masterName, gtidOff(7, 3))
		w.a.crash()
		w.failOver(w.b)
		w.awaitFinding(5*time.Second, model.LeftStopped, model.CommandFor(model.CommandMove, "cdc", "--repair"))
		w.wantWrites(model.Stop)
		w.orderRepair(c)
		w.awaitAllHealed(20 * time.Second)
	})
}

func TestOffsetWithNoCheckpointIsNotGuessedAt(t *testing.T) {
	t.Parallel()
	w, _ := positioned(t, model.Repair, masterName, gtidOff(3, 7))
	w.b.adjust = func(s *model.Server) { s.Links = append(s.Links, s.Links...) }
	w.c.adjust, w.journal.stored = w.b.adjust, nil
	w.startDaemon()
	w.run(10 * time.Second)
	w.a.crash()
	w.b.adjust, w.c.adjust = nil, nil
	w.failOver(w.b)
	w.awaitFinding(5*time.Second, model.LeftStopped, "no checkpoint")
	w.wantWrites(model.Stop)
}

func TestPositionGateWithoutGTID(t *testing.T) {
	t.Parallel()
	for _, tc := range []gateCase{
		{"the ordinary case", noChange, model.Pass, ""},
		{"a landing host that is behind", all(lagging, flushed), model.Wait, "not yet known to have applied"},
		{"a purged file", func(w *world, _ *connector) { w.c.rotate(); w.c.heads = w.c.heads[len(w.c.heads)-1:] }, model.Refuse, "has purged"},
		{"a task restart", config(managed), model.Refuse, "task restart"},
		{"a name with two hosts", func(w *world, _ *connector) { w.point(replicaName, w.c, w.b) }, model.Refuse, "lead to one host"},
		{"a position before the history", func(w *world, _ *connector) { w.point(replicaName, w.a) }, model.Refuse, "--repair"},
		{"the same in repair mode", all(repairMode, func(w *world, _ *connector) { w.point(replicaName, w.a) }), model.Pass, ""},
		{"a binlog that has been reset", func(w *world, c *connector) {
			c.stalled, w.b.log, w.b.file, w.b.heads = true, nil, 0, nil
			w.b.rotate()
		}, model.Refuse, "reset"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w, c := positioned(t, model.Observe, replicaName, gtidOff(3, 5, 7))
			flushed(w, c)
			w.run(6 * time.Second)
			tc.check(t, c.verdictAfter(model.GatePosition, tc.change))
		})
	}
}

func TestChangeOfHostWithoutGTIDIsCriticalAndAMoveFillsTheGap(t *testing.T) {
	t.Parallel()
	w, c := positioned(t, model.Observe, masterName, gtidOff(1), aligned)
	w.run(time.Minute)
	w.a.crash()
	w.failOver(w.b)
	if f := w.awaitFinding(keepalive, model.UnsafeReconnect, w.b.address, "between binlog"); f.Severity != model.Critical || c.lost() == 0 {
		w.fatalf("the finding is %s, and %d rows are lost: want critical, and a loss", f.Severity, c.lost())
	}
	w.run(70 * time.Second)
	w.orderRepair(c)
	w.run(5 * time.Second)
	w.awaitAllHealed(20 * time.Second)
	w.awaitResolved(time.Second, model.UnsafeReconnect)
}

func TestMoveWithoutGTIDNeverStepsBackOverALoggedAlter(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"2.5", "2.7", "3.7"} {
		for _, setting := range bothPositionings()[1:] {
			t.Run(version+"/"+setting.name, func(t *testing.T) {
				w, c := positioned(t, model.Repair, masterName, setting.setups...)
				c.Debezium = model.ParseVersion(version)
				w.a.alter(swapColumns())
				w.run(2 * tick)
				w.switchOver(w.b, masterName)
				w.awaitAllHealed(70 * time.Second)
				w.wantTold(0, model.RestartFailed)
			})
		}
	}
}

// The number that a person sets for the new host would also fit the old one, where checkpoints would carry it past unread rows.
func TestOffsetSetByHandIsNotTakenForTheOldHosts(t *testing.T) {
	w := newWorld(t, model.Heal, gtidOff(1, 9, 1))
	c := w.addConnector("cdc", masterName)
	w.run(3 * time.Second)
	c.stalled = true
	unread := c.cursor
	w.run(5 * time.Second)
	w.warmUp()
	w.a.crash()
	w.failOver(w.b)
	w.awaitFinding(15*time.Second, model.LeftStopped, "no checkpoint")

	c.stalled = false
	byHand := c.committed.At(model.Mark{Position: w.b.log[unread-1].start})
	c.committed = byHand
	w.awaitFinding(5*time.Second, model.LeftStopped, "someone changed its offset")
	w.command(model.CommandMove, c, model.GatePosition)
	w.awaitHealed(10*time.Second, c, w.b)
	c.wantSent(model.WriteOffset, 0)
}

func TestDryRunUsesWhatTheDaemonRemembers(t *testing.T) {
	w, c := positioned(t, model.Heal, masterName, gtidOff(9, 1, 1))
	w.a.crash()
	w.failOver(w.b)
	w.awaitFinding(15*time.Second, model.LeftStopped, "--repair")
	w.daemon.commands = append(w.daemon.commands, model.Command{Kind: model.CommandMove, Connector: c.ID, Repair: true, DryRun: true})
	w.within(3*time.Second, "the dry run passes", func() bool {
		answer := c.report().DryRun
		if answer == nil {
			return false
		}
		_, blocked := answer.Gates.Blocker()
		return !blocked && answer.Repair != ""
	})
	w.run(time.Minute)
	w.wantWrites(model.Stop)
}
