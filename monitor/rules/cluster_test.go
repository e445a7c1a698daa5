package rules_test

import (
	"testing"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules"
)

func TestCrashIsOneMasterDownAndOneFailover(t *testing.T) {
	w, _ := watched(t, model.Observe, replicaName)
	w.a.crash()
	w.awaitFinding(time.Second, model.MasterDown, w.a.address)
	w.wantMaster(nil)
	w.startDaemon()
	w.failOver(w.c)
	w.startDaemon()
	w.run(15 * time.Second)
	w.wantMaster(w.c)
	w.awaitResolved(0, model.MasterDown)
	w.wantTold(1, model.MasterDown, model.Failover)
	w.wantTold(0, model.Switchover)
	w.wantOnlyAlarms(model.MasterDown, model.Failover, model.HostUnreachable)
}

func TestChangeOfMasterIsNamedOnce(t *testing.T) {
	unseen := func(change func(*world)) func(*world) {
		return func(w *world) {
			w.daemon = nil
			change(w)
			w.startDaemon()
		}
	}
	planned := func(w *world) { w.switchOver(w.b, masterName) }
	cases := []struct {
		name        string
		play        func(*world)
		want, other model.Code
	}{
		{"online switch", planned, model.Switchover, model.Failover},
		{"switch while cdcwatch was down", unseen(planned), model.Switchover, model.Failover},
		{"switch that leaves the old master without a source", func(w *world) {
			w.a.readOnly = true
			w.run(tick)
			w.point(masterName, w.b)
			w.promote(w.b)
		}, model.Switchover, model.Failover},
		{"frozen master", func(w *world) {
			w.a.state = frozen
			w.failOver(w.b)
		}, model.Failover, model.Switchover},
		{"crash and rejoin while cdcwatch was down", unseen(func(w *world) {
			w.a.crash()
			w.failOver(w.b)
			w.a.rejoin()
		}), model.Failover, model.Switchover},
	}
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			w := newWorld(t, model.Observe)
			w.warmUp()
			tc.play(w)
			w.run(15 * time.Second)
			w.wantMaster(w.b)
			w.wantTold(1, tc.want)
			w.wantTold(0, tc.other, model.SplitBrain, model.NameMismatch)
		})
	}
}

func TestMasterIsFoundInBetweenStates(t *testing.T) {
	promoted := func(w *world) {
		w.b.readOnly, w.master = false, w.b
		w.c.follow(w.b)
	}
	cases := []struct {
		name    string
		arrange func(*world)
	}{
		{"stale row that names the dead master", func(w *world) {
			w.a.crash()
			w.b.applying = false
		}},
		{"two hosts name each other", func(w *world) { w.a.follow(w.b) }},
		{"the old master is back and writable", func(w *world) {
			w.a.boot()
			w.b.source = nil
		}},
	}
	for _, tc := range cases {
		for start, warm := range map[string]bool{"cold": false, "warm": true} {
			t.Run(tc.name+"/"+start, func(t *testing.T) {
				w := newWorld(t, model.Observe)
				if warm {
					w.warmUp()
				}
				tc.arrange(w)
				promoted(w)
				w.startDaemon()
				w.run(2 * time.Second)
				w.wantMaster(w.b)
				w.c.wantRole(model.RoleReplica)
			})
		}
	}
}

func TestNoWritableHostIsMasterDownOnlyWhenItLasts(t *testing.T) {
	w, _ := watched(t, model.Heal, masterName)
	w.a.readOnly = true
	w.run(3 * time.Second)
	w.wantOnlyAlarms()
	w.awaitFinding(15*time.Second, model.MasterDown)
	w.a.readOnly = false
	w.awaitResolved(time.Second, model.MasterDown)
	w.wantOnlyAlarms(model.MasterDown)
	w.wantTold(0, model.Switchover)
	w.wantWrites()
}

func TestNothingMovesUnderTheFailoverLock(t *testing.T) {
	w, c := watched(t, model.Heal, masterName)
	w.c.switching = true
	w.switchOver(w.b, masterName)
	w.run(20 * time.Second)
	w.wantWrites()
	w.c.switching = false
	w.awaitHealed(5*time.Second, c, w.b)
}

func TestOldMasterThatReturnsWritableIsSplitBrain(t *testing.T) {
	w, c := watched(t, model.Heal, masterName)
	w.a.crash()
	w.failOver(w.b)
	w.awaitHealed(5*time.Second, c, w.b)
	w.a.boot()
	w.awaitFinding(3*time.Second, model.SplitBrain, w.a.address)
	w.wantMaster(w.b)
	w.a.wantRole(model.RoleStale)
	w.a.follow(w.b)
	w.awaitResolved(time.Second, model.SplitBrain)
	w.wantTold(1, model.Failover, model.Restarted)
}

func TestConnectorLeavesAFrozenMaster(t *testing.T) {
	w, c := watched(t, model.Heal, masterName)
	w.a.state = frozen
	w.failOver(w.b)
	w.awaitHealed(5*time.Second, c, w.b)
}

func TestConnectorLeavesAMasterThatWakesWritable(t *testing.T) {
	w, c := watched(t, model.Heal, masterName)
	w.daemon, w.a.state = nil, frozen
	w.failOver(w.b)
	w.a.state = up
	w.startDaemon()
	w.awaitFinding(5*time.Second, model.SplitBrain)
	w.awaitHealed(10*time.Second, c, w.b)
}

func TestHiddenMasterWithConnectedReplicasIsNotDown(t *testing.T) {
	w, c := watched(t, model.Heal, masterName)
	w.a.hidden = true
	w.awaitFinding(5*time.Second, model.CannotObserve, w.a.address)
	w.run(time.Minute)
	if got := c.report().Attached; got != nil {
		w.fatalf("attached = %s, want unknown", *got)
	}
	w.a.hidden = false
	w.run(5 * time.Second)
	w.wantOnlyAlarms(model.CannotObserve)
	w.wantCalm()
	w.wantWrites()
}

func TestLosingSightIsOneCannotObserve(t *testing.T) {
	cases := map[string]func(*host, bool){
		"silent":  func(h *host, lost bool) { h.hidden = lost },
		"refused": func(h *host, lost bool) { h.state = map[bool]hostState{true: dead, false: up}[lost] },
	}
	for name, set := range cases {
		t.Run(name, func(t *testing.T) {
			w, _ := watched(t, model.Heal, masterName)
			for _, lost := range []bool{true, false} {
				for _, h := range w.hosts {
					set(h, lost)
				}
				w.run(40 * time.Second)
			}
			w.wantTold(1, model.CannotObserve)
			w.wantOnlyAlarms(model.CannotObserve)
			w.wantCalm()
			w.wantWrites()
		})
	}
}

func TestMasterNameThatLagsIsAMismatch(t *testing.T) {
	w, c := watched(t, model.Heal, masterName)
	w.point(masterName, w.b)
	w.run(nameTTL)
	w.point(masterName, w.a)
	w.run(5 * time.Second)
	w.wantOnlyAlarms()

	w.switchOver(w.b)
	w.awaitFinding(5*time.Second, model.NameMismatch, w.a.address, w.b.address)
	w.awaitFinding(0, model.Drift)
	w.wantWrites()
	w.point(masterName, w.b)
	w.awaitHealed(5*time.Second, c, w.b)
	w.wantCalm()
}

func TestReplicaNameOnTheMasterIsANoteWhileAReplicaIsHealthy(t *testing.T) {
	w := newWorld(t, model.Observe)
	w.warmUp()
	w.point(replicaName, w.a)
	w.awaitFinding(5*time.Second, model.ReplicaNameOnMaster)
	w.b.applying, w.c.applying = false, false
	w.awaitResolved(time.Second, model.ReplicaNameOnMaster)
	w.wantOnlyAlarms()
}

func TestManagerThatStopsWatchingIsANote(t *testing.T) {
	w := newWorld(t, model.Observe)
	w.warmUp()
	w.wantTold(0, model.MHANotWatching)
	w.a.watching = true
	w.run(time.Second)
	w.a.crash()
	w.failOver(w.b)
	if got := w.awaitFinding(5*time.Second, model.MHANotWatching).Severity; got != model.Info {
		t.Errorf("severity = %s, want info", got)
	}
	w.b.watching = true
	w.awaitResolved(time.Second, model.MHANotWatching)
}

func TestMissingProcessPrintsTheGrant(t *testing.T) {
	w := newWorld(t, model.Heal)
	for _, h := range w.hosts {
		h.adjust = withoutProcess
	}
	w.addConnector("cdc", masterName)
	w.warmUp()
	w.awaitFinding(0, model.MissingGrant, "GRANT PROCESS ON *.* TO 'cdcwatch'@'%'")
	w.awaitFinding(0, model.HealUnavailable)
	w.run(time.Minute)
	w.wantOnlyAlarms(model.MissingGrant, model.HealUnavailable)
	w.wantWrites()
}

func TestHostsAreLearnedFromNamesAndRemembered(t *testing.T) {
	w := newWorld(t, model.Observe)
	w.policy.Hosts = nil
	c := w.addConnector("cdc", replicaName)
	w.warmUp()
	w.point(replicaName, w.c)
	w.startDaemon()
	w.awaitFinding(time.Second, model.Drift, w.b.address, w.c.address)
	if !c.reportedOn(w.b) {
		w.fatalf("report = %+v, want it on %s", c.report(), w.b)
	}
}

func TestBrokenReplicationIsSourceStale(t *testing.T) {
	w, c := watched(t, model.Heal, replicaName)
	w.b.applying = false
	w.awaitFinding(rules.LongRest+10*time.Second, model.SourceStale, w.b.address)
	w.wantWrites()
	w.point(replicaName, w.c)
	w.awaitHealed(5*time.Second, c, w.c)
	w.wantCalm()
}

func TestHostThatIsRebuiltBehindANameIsListedOnce(t *testing.T) {
	w, _ := watched(t, model.Observe, masterName)
	w.policy.Hosts = nil
	w.b.crash()
	w.run(20 * time.Second)
	w.b.id, w.b.state = "99999999-9999-9999-9999-999999999999", up
	w.run(time.Second)
	if hosts := w.daemon.decision.Cluster.Hosts; len(hosts) != 3 || hosts[1].ID != w.b.id {
		w.fatalf("hosts = %+v, want the new replica in place of the old", hosts)
	}
	w.awaitResolved(0, model.HostUnreachable)
}
