package rules_test

import (
	"testing"
	"time"

	"cdcwatch/monitor/model"
)

// repairLooks outlasts a repair.
const repairLooks = 52

// eachLook spreads its seeds over the looks of a repair. As many seeds as there are looks try them all.
func eachLook(t *testing.T, usual int, test func(t *testing.T, looks int)) {
	eachSeed(t, usual, func(t *testing.T, seed uint64) { test(t, int(seed*5+11)%repairLooks) })
}

// repairing is a world in which a switch to an altered master has just begun to need a repair.
func repairing(t *testing.T, setups ...func(*world)) (*world, *connector) {
	w := newWorld(t, model.Repair, setups...)
	c := w.addConnector("cdc", masterName)
	w.warmUp()
	w.b.alterUnlogged(addNote())
	w.c.alterUnlogged(addNote())
	w.run(3 * time.Second)
	w.switchOver(w.b, masterName)
	return w, c
}

func TestRepairTellsWhichKeyHasChanged(t *testing.T) {
	t.Parallel()
	w, c := repairing(t)
	w.run(repairLooks * tick)
	w.awaitAllHealed(0)
	w.wantWrites(model.Stop, model.WriteOffset, model.EditConfig, model.Resume, model.Stop, model.EditConfig, model.WriteOffset, model.Resume)
	if changed := (model.Finding{Summary: c.report().LastMove.Changed}); c.HistoryTopic == "cdc-history" || !mentions(changed, c.HistoryKey, c.HistoryTopic) {
		w.fatalf("the topic is %s, and the operator is told %q", c.HistoryTopic, changed.Summary)
	}
}

func TestRepairSurvivesACrashAtAnyLook(t *testing.T) {
	t.Parallel()
	for _, setting := range bothPositionings()[:2] {
		t.Run(setting.name, func(t *testing.T) {
			eachLook(t, 18, func(t *testing.T, looks int) {
				w, _ := repairing(t, setting.setups...)
				w.run(time.Duration(looks) * tick)
				w.daemon = nil
				w.run(time.Duration(looks%2) * 40 * time.Second)
				w.startDaemon()
				w.step()
				w.awaitAllHealed(45 * time.Second)
				w.wantTold(0, model.RestartFailed, model.WrongValues, model.UnsafeReconnect)
			})
		})
	}
}

func TestRecoveryModeOutlastsNoInterference(t *testing.T) {
	t.Parallel()
	for name, meddle := range map[string]func(*connector){
		"pause": (*connector).pause, "stop": (*connector).stop, "resume": (*connector).resume, "edit": (*connector).edit,
		"failure":  func(c *connector) { c.poison = "ConfigException" },
		"failover": func(c *connector) { c.w.b.crash(); c.w.failOver(c.w.c) },
		"unanswered edits": func(c *connector) {
			c.w.onWrite(model.EditConfig, 2, func(perform func() *model.Fault) *model.Fault { _ = perform(); return timeout() })
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachLook(t, 7, func(t *testing.T, looks int) {
				w, c := repairing(t)
				w.run(time.Duration(looks) * tick)
				meddle(c)
				w.run(10 * time.Second)
				w.within(2*time.Minute, "its modes are set back", func() bool { return !c.recovers() })
				w.run(15 * time.Second)
				c.wantOwnModes()
				// Whatever was done, the operator's command ends it.
				if c.poison = ""; c.status.Connector == model.Paused {
					c.stop()
				}
				w.run(2 * time.Second)
				w.orderRepair(c)
				w.run(15 * time.Second)
				w.awaitAllHealed(0)
			})
		})
	}
}

func TestRepairModeRebuildsADamagedHistoryWhenTheTaskFails(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(*topic){
		"missing": func(t *topic) { *t = topic{missing: true} },
		"emptied": func(t *topic) { t.cut = len(t.records) },
	} {
		t.Run(name, func(t *testing.T) {
			inEachSetting(t, model.Repair, func(w *world, c, _ *connector) {
				spoil(c.history())
				c.restart()
				w.run(15 * time.Second)
				w.awaitAllHealed(0)
				w.wantCalm()
			})
		})
	}
}
