package rules_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/attach"
)

// addGroup adds connectors under one user, in turn on the master name and the replica name.
func (w *world) addGroup(size int, options ...option) {
	for i := range size {
		w.addConnector(fmt.Sprint("cdc-", i), w.policy.Names()[i%2], append(options, sharedUser)...)
	}
}

// swapped is a world whose six connectors were all left behind by a switch, before cdcwatch first started.
func swapped(t *testing.T, mode model.Mode, options ...option) *world {
	w := newWorld(t, mode)
	w.addGroup(6, options...)
	w.run(5 * time.Second)
	w.switchOver(w.b, masterName)
	w.point(replicaName, w.a)
	w.run(10 * time.Second)
	w.flush()
	w.forbidWrongHosts()
	w.startDaemon()
	return w
}

// forbidWrongHosts fails the test when a look reports a connector at rest on a host where neither its thread nor a ghost is.
// A task that is about to connect is excused: another connector's retry cannot be told from it until it does.
func (w *world) forbidWrongHosts() {
	w.afterTick = append(w.afterTick, func() {
		for _, c := range w.connectors {
			if w.daemon == nil || w.daemon.looked != w.now || c.report().Attached == nil || c.report().Move != "" || c.startAt.After(w.now) && c.startAt.Sub(w.now) <= taskStart {
				continue
			}
			h := w.resolve(*c.report().Attached)[0]
			if !slices.ContainsFunc(h.threads, func(t *thread) bool { return t.client == c || t.client.User == c.User && !t.closed.IsZero() }) {
				w.fatalf("%s is reported on %s by %s, and reads %v", c.Name, h, c.report().Evidence, c.host())
			}
		}
	})
}

func (w *world) allPlaced() bool {
	return !slices.ContainsFunc(w.connectors, func(c *connector) bool { return c.host() == nil || !c.reportedOn(c.host()) })
}

func (w *world) allInPlace() bool {
	return !slices.ContainsFunc(w.connectors, func(c *connector) bool {
		return c.host() != w.resolve(c.Dials)[0] || c.report().ID == "" || c.report().Move != ""
	})
}

func (w *world) wantEvidence(want attach.Evidence, connectors ...*connector) {
	w.t.Helper()
	for _, c := range connectors {
		if got := c.report(); got.Evidence != string(want) || !c.reportedOn(c.host()) {
			w.fatalf("%s is placed by %q (candidates %v), want on %s by %q", c.Name, got.Evidence, got.Candidates, c.host(), want)
		}
	}
}

func (w *world) wantNobodyMovedTwice() {
	w.t.Helper()
	for _, c := range w.connectors {
		if got := c.sent(model.Stop); got > 1 {
			w.fatalf("%s was moved %d times", c.Name, got)
		}
	}
}

func quiet(c *connector) { c.quiet = true }

func TestEachKindOfEvidencePlacesAGroup(t *testing.T) {
	cases := []struct {
		want    attach.Evidence
		arrange func(*world)
	}{
		{attach.OwnUser, func(w *world) {
			w.addConnector("one", masterName, quiet)
			w.addConnector("two", replicaName, quiet)
		}},
		{attach.ErrorLog, func(w *world) {
			w.a.errorLog, w.b.errorLog = true, true
			w.addGroup(4, quiet)
		}},
		{attach.Keepalive, func(w *world) {
			w.a.variables, w.b.variables = true, true
			w.addGroup(4, quiet, func(c *connector) { c.ServerHeartbeat += time.Duration(c.ServerID) * time.Microsecond })
		}},
		{attach.NameHistory, func(w *world) {
			w.warmUp()
			w.addGroup(4, quiet)
		}},
		{attach.Fingerprint, func(w *world) { w.addGroup(4) }},
		{attach.Counting, func(w *world) {
			w.point(replicaName, w.a)
			w.addGroup(4, quiet)
		}},
	}
	for _, tc := range cases {
		t.Run(string(tc.want), func(t *testing.T) {
			w := newWorld(t, model.Observe)
			tc.arrange(w)
			w.run(10 * time.Second)
			w.forbidWrongHosts()
			w.warmUp()
			w.wantEvidence(tc.want, w.connectors...)

			// With the labels gone and the offsets frozen, only memory can tell.
			for _, h := range w.hosts {
				h.errorLog, h.variables = false, false
			}
			w.worker.offsetFault = timeout()
			w.run(saveEvery)
			w.startDaemon()
			w.step()
			w.wantEvidence(tc.want, w.connectors...)
		})
	}
}

func TestColdStartAfterASwitchPlacesAndHealsAll(t *testing.T) {
	t.Run("observe", func(t *testing.T) {
		w := swapped(t, model.Observe)
		w.within(5*time.Second, "all are placed", w.allPlaced)
		w.wantTold(6, model.Drift)
	})
	t.Run("heal", func(t *testing.T) {
		w := swapped(t, model.Heal)
		w.within(time.Minute, "all are in place", w.allInPlace)
		w.run(2 * time.Minute)
		for _, c := range w.connectors {
			w.awaitHealed(0, c, c.host())
		}
		w.wantEvidence(attach.OwnMove, w.connectors...)
		w.wantNobodyMovedTwice()
		w.wantOnlyAlarms(model.Drift)
		w.wantCalm()
	})
}

func TestQuietGroupIsUnknownAndNeverOK(t *testing.T) {
	w := swapped(t, model.Heal, quiet)
	w.run(2 * time.Minute)
	if got := w.awaitFinding(0, model.AttachmentUnknown).Severity; got != model.Warning {
		t.Errorf("severity = %s, want a warning", got)
	}
	for _, c := range w.connectors {
		if got, want := c.report().Candidates, []string{w.a.address, w.b.address}; !slices.Equal(got, want) {
			t.Errorf("candidates of %s = %v, want %v", c.Name, got, want)
		}
	}
	w.awaitFinding(0, model.RestartBlocked, "shares the MySQL user")
	w.wantWrites()
}

func TestOffsetFromAnEarlierHostPlacesNobodyThere(t *testing.T) {
	w := newWorld(t, model.Observe)
	w.addGroup(2)
	w.run(10 * time.Second)
	w.switchOver(w.b, masterName)
	w.point(replicaName, w.a)
	for _, c := range w.connectors {
		c.quiet = true
	}
	w.run(10 * time.Second)
	for _, c := range w.connectors {
		c.restart()
	}
	w.run(10 * time.Second)
	w.forbidWrongHosts()
	w.startDaemon()
	w.run(2 * time.Minute)
	w.wantTold(0, model.Drift)
}

func TestGroupThatCannotBeToldApartIsHealedWithNobodyMovedTwice(t *testing.T) {
	for name, busy := range map[string]bool{"busy servers": true, "idle servers with ghosts": false} {
		for strays := range 4 {
			t.Run(fmt.Sprintf("%s/stray %d", name, strays), func(t *testing.T) {
				w := newWorld(t, model.Heal)
				for i := range 4 {
					w.addConnector(fmt.Sprint("cdc-", i), replicaName, sharedUser)
				}
				w.run(5 * time.Second)
				w.point(replicaName, w.c)
				for i, c := range w.connectors {
					if c.quiet = true; i != strays {
						c.restart()
					}
				}
				w.flush()
				w.run(10 * time.Second)
				w.busy = busy
				w.forbidWrongHosts()
				w.startDaemon()
				w.within(4*time.Minute, "all are in place", w.allInPlace)
				for _, c := range w.connectors {
					c.quiet = false
				}
				moves := len(w.journal.writes)
				w.run(2 * time.Minute)
				if got := w.journal.writes[moves:]; len(got) > 0 {
					w.fatalf("writes once all were in place = %d, want none", len(got))
				}
				w.wantNobodyMovedTwice()
				w.wantCalm()
			})
		}
	}
}

func TestKilledThreadInAGroupIsFoundAndHealed(t *testing.T) {
	w := newWorld(t, model.Heal)
	w.addGroup(6)
	w.run(10 * time.Second)
	w.warmUp()
	w.forbidWrongHosts()
	victim := w.connectors[2]
	w.a.kill(victim)
	w.awaitFinding(15*time.Second, model.GroupDetached, "1 of")
	w.within(45*time.Second, "the thread is back", func() bool {
		if _, open := w.finding(model.GroupDetached); !open && victim.host() == nil {
			w.fatalf("group_detached was resolved while a thread is missing")
		}
		return victim.host() != nil
	})
	w.awaitHealed(0, victim, w.a)
	w.run(30 * time.Second)
	w.wantNobodyMovedTwice()
	w.connectors[1].wantSent(model.Stop, 0)
	w.wantTold(1, model.GroupDetached)
	w.wantCalm()
}

func TestGroupFollowsAFailover(t *testing.T) {
	w := newWorld(t, model.Heal)
	w.addGroup(6)
	w.warmUp()
	w.forbidWrongHosts()
	w.loseTransactions(2)
	w.failOver(w.c)
	for _, c := range w.connectors {
		w.awaitHealed(20*time.Second, c, w.resolve(c.Dials)[0])
	}
	w.wantNobodyMovedTwice()
	w.wantTold(3, model.Restarted, model.PhantomEvents)
}

func TestNameHistoryOutlastsAGapInIt(t *testing.T) {
	w := newWorld(t, model.Observe)
	w.warmUp()
	w.addGroup(4, quiet)
	w.a.hidden, w.b.hidden = true, true // so that the threads are first seen after the gap
	w.run(2 * saveEvery)
	w.daemon, w.a.hidden, w.b.hidden = nil, false, false
	w.run(time.Minute)
	w.startDaemon()
	w.step()
	w.wantEvidence(attach.NameHistory, w.connectors...)
}

func TestUnplacedGroupMemberIsFenced(t *testing.T) {
	w := newWorld(t, model.Heal)
	w.addGroup(4)
	w.startDaemon()
	w.run(10 * time.Second)
	w.loseTransactions(1)
	c := w.connectors[2]
	c.retry()
	w.failOver(w.b)
	w.awaitHealed(30*time.Second, c, w.b)
}
