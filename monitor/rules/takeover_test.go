package rules_test

import (
	"fmt"
	"testing"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules"
)

// takeOverAt has a successor take over as the next request of that kind is sent. It returns what makes that request arrive.
func (w *world) takeOverAt(kind model.RequestKind) (arrive func()) {
	w.t.Helper()
	w.onWrite(kind, 1, func(perform func() *model.Fault) *model.Fault {
		arrive, w.daemon = func() { w.tell("the late %s arrives", kind); _ = perform() }, nil
		return nil
	})
	w.within(20*time.Second, "the owner sends "+string(kind), func() bool { return arrive != nil })
	w.run(7 * time.Second)
	w.startDaemon()
	w.daemon.memory.Inherit(w.now)
	return arrive
}

func TestALateRequestOfTheOldOwnerAtAnyLook(t *testing.T) {
	t.Parallel()
	for _, setting := range bothPositionings()[:2] {
		for _, kind := range moveWrites() {
			for _, looks := range []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 24, 400} {
				t.Run(fmt.Sprintf("%s, %s after %d looks", setting.name, kind, looks), func(t *testing.T) {
					w := newWorld(t, model.Heal, setting.setups...)
					c := w.addConnector("cdc", masterName)
					w.warmUp()
					w.switchOver(w.b, masterName)
					arrive := w.takeOverAt(kind)
					w.run(time.Duration(looks) * tick)
					arrive()
					w.run(8 * time.Second)
					w.awaitHealed(7*time.Second, c, w.b)
					w.wantTold(0, model.RestartFailed, model.LeftStopped, model.UnsafeReconnect)
				})
			}
		}
	}
}

func TestASuccessorWaitsOutAStopThatWasSlow(t *testing.T) {
	w := newWorld(t, model.Heal, bothPositionings()[1].setups...)
	c := w.addConnector("cdc", masterName)
	w.warmUp()
	w.switchOver(w.b, masterName)
	w.takeOverAt(model.Stop)()
	c.halt.After = w.now.Add(-6 * time.Second)
	w.run(20 * time.Second)
	c.wantSent(model.Resume, 0)
	w.awaitHealed(20*time.Second, c, w.b)
}

func TestALateEditOfTheOldOwnerIsSetBack(t *testing.T) {
	t.Parallel()
	eachLook(t, 18, func(t *testing.T, looks int) {
		w, _ := repairing(t)
		arrive := w.takeOverAt(model.EditConfig)
		w.run(time.Duration(looks) * tick)
		arrive()
		w.run(30 * time.Second)
		w.awaitAllHealed(0)
		w.wantTold(0, model.WrongValues, model.UnsafeReconnect, model.LeftStopped)
	})
}

func TestAPersonsStopAfterATakeover(t *testing.T) {
	t.Run("stays if the old owner's stop has run", func(t *testing.T) {
		w, c := drifting(t)
		w.takeOverAt(model.Stop)()
		w.awaitHealed(10*time.Second, c, w.c)
		c.stop()
		w.run(time.Minute)
		c.wantState(model.Stopped)
		w.wantTold(0, model.LeftStopped)
	})
	t.Run("is undone only once", func(t *testing.T) {
		w, c := drifting(t)
		w.takeOverAt(model.Stop)
		for range 2 {
			w.awaitHealed(10*time.Second, c, w.c)
			c.stop()
			w.run(2 * time.Second)
		}
		w.run(time.Minute)
		c.wantState(model.Stopped)
	})
	t.Run("stays under a hold", func(t *testing.T) {
		w, c := drifting(t)
		w.takeOverAt(model.Stop)
		w.awaitHealed(10*time.Second, c, w.c)
		w.holds = model.Holds{{Name: c.Name, Until: w.now.Add(time.Hour)}}
		c.stop()
		w.run(time.Minute)
		c.wantState(model.Stopped)
	})
	t.Run("is only reported after ten minutes", func(t *testing.T) {
		w, c := drifting(t)
		w.takeOverAt(model.Stop)
		w.run(11 * time.Minute)
		c.stop()
		w.awaitFinding(5*time.Second, model.LeftStopped, "late request")
		c.wantSent(model.Resume, 1)
	})
}

func TestDaemonsThatDisagree(t *testing.T) {
	var self rules.Self
	now, daemons := time.Unix(1e9, 0), []model.DaemonReport{{Name: "ops-1"}, {Name: "ops-2"}}
	after := func(span time.Duration) (notices []model.Notice) {
		for end := now.Add(span); now.Before(end); now = now.Add(time.Second) {
			notices = append(notices, self.Decide(rules.Daemon{Team: &model.TeamReport{Daemons: daemons}}, now).Notices...)
		}
		return notices
	}
	daemons[0].Config, daemons[1].Config = []string{"mode/heal"}, []string{"mode/heal", "receiver/ops"}
	wantNotices(t, after(4*time.Minute))
	wantNotices(t, after(2*time.Minute), "firing ha_mismatch ops-1")
	daemons[1].Twin, daemons[0].Config = true, daemons[1].Config
	wantNotices(t, after(time.Minute), "resolved ha_mismatch ops-1", "firing ha_mismatch ops-2")
}

func TestWhatIsSaidOfTheDaemons(t *testing.T) {
	var self rules.Self
	now := time.Unix(1e9, 0)
	look := func(team model.TeamReport) []model.Notice {
		now = now.Add(time.Minute)
		return self.Decide(rules.Daemon{Team: &team}, now).Notices
	}
	team := model.TeamReport{Group: "cdcwatch", Daemons: []model.DaemonReport{
		{Name: "ops-1", Self: true, Wellbeing: model.Wellbeing{Reload: "no such key"}}, {Name: "ops-2", ClockBehindSeconds: -30}, {Name: "ops-3", Down: true, ClockBehindSeconds: 30},
	}}
	wantNotices(t, look(team), "firing reload_failed ops-1", "firing daemon_down ops-3")
	wantNotices(t, look(team), "firing clock_skew ops-2")
	// On its own it cannot tell what has become of the others.
	wantNotices(t, look(model.TeamReport{Group: "cdcwatch", Problem: "Kafka is down"}), "firing ha_unavailable cdcwatch")
	wantNotices(t, look(team), "resolved ha_unavailable cdcwatch")
}
