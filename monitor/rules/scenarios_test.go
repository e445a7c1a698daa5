package rules_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules"
)

// scenario ends at the moment when the connector's name leads to the host that it belongs on.
type scenario struct {
	name  string
	dials string
	play  func(w *world) (right *host)
	event model.Code
	alarm model.Code
}

func scenarios() []scenario {
	return []scenario{
		{"crash under the master name", masterName, func(w *world) *host {
			w.a.crash()
			w.failOver(w.b)
			return w.b
		}, model.Failover, model.Detached},
		{"crash under the replica name", replicaName, func(w *world) *host {
			w.a.crash()
			w.failOver(w.b)
			w.run(20 * time.Second)
			w.a.rejoin()
			w.run(10 * time.Second)
			w.wantTold(0, model.Drift)
			w.point(replicaName, w.a)
			return w.a
		}, model.Failover, model.Drift},
		{"switch under the master name", masterName, func(w *world) *host {
			w.point(replicaName, w.a)
			w.run(10 * time.Second)
			w.wantTold(0, model.Drift)
			w.switchOver(w.b, masterName, replicaName)
			return w.b
		}, model.Switchover, model.Drift},
		{"switch under the replica name", replicaName, func(w *world) *host {
			w.switchOver(w.b, masterName)
			w.run(10 * time.Second)
			w.wantTold(0, model.Drift)
			w.point(replicaName, w.a)
			return w.a
		}, model.Switchover, model.Drift},
	}
}

func TestHealModeCuresEachScenario(t *testing.T) {
	setups := []struct {
		name    string
		world   []func(*world)
		flushed bool
	}{
		{"with a committed offset", nil, true},
		{"before the first flush", nil, false},
		{"with the default name cache", []func(*world){withNameCache}, true},
		{"behind a virtual IP", []func(*world){withVirtualIP}, true},
		{"on MariaDB", []func(*world){onMariaDB}, true},
	}
	for _, s := range scenarios() {
		for _, setup := range setups {
			t.Run(s.name+"/"+setup.name, func(t *testing.T) {
				w := newWorld(t, model.Heal, setup.world...)
				c := w.addConnector("cdc", s.dials)
				if setup.flushed {
					w.warmUp()
				} else {
					w.startDaemon()
					w.run(5 * time.Second)
				}
				w.awaitHealed(5*time.Second, c, s.play(w))
				w.run(15 * time.Second)
				w.wantWrites(model.Stop, model.WriteOffset, model.Resume)
				w.wantTold(1, s.event, model.Restarted, model.ConnectorMoved)
				w.wantOnlyAlarms(s.event, s.alarm, model.MasterDown, model.HostUnreachable)
				w.awaitResolved(0, s.alarm)
			})
		}
	}
}

func TestObserveModeAlertsAndNeverWrites(t *testing.T) {
	for _, s := range scenarios() {
		t.Run(s.name, func(t *testing.T) {
			w, _ := watched(t, model.Observe, s.dials)
			s.play(w)
			w.awaitFinding(time.Second, s.alarm, "cdcwatch move cdc")
			w.run(30 * time.Second)
			w.wantWrites()
			w.wantTold(1, s.event, s.alarm)
			notes := slices.DeleteFunc(w.journal.notes, func(n rules.Note) bool { return !strings.HasPrefix(n.Message, "would move") })
			if len(notes) != 1 {
				w.fatalf("the move that heal mode would make was logged %d times, want once", len(notes))
			}
		})
	}
}

func TestReplicaConnectorFollowsAWholePlannedSwitch(t *testing.T) {
	w, c := watched(t, model.Heal, replicaName)
	w.point(replicaName, w.a)
	w.awaitHealed(5*time.Second, c, w.a)
	w.switchOver(w.b, masterName, replicaName)
	w.awaitHealed(5*time.Second, c, w.b)
	w.point(replicaName, w.a)
	w.awaitHealed(5*time.Second, c, w.a)
	w.wantTold(3, model.Restarted)
	w.wantOnlyAlarms(model.Drift)
	w.wantCalm()
}

func TestKeepaliveReconnectEndsTheAlarm(t *testing.T) {
	w, c := watched(t, model.Observe, masterName)
	w.a.crash()
	w.failOver(w.b)
	w.awaitHealed(keepalive, c, w.b)
	w.awaitResolved(time.Second, model.Detached)
	w.run(10 * time.Second)
	w.wantTold(1, model.ConnectorMoved)
	w.wantTold(0, model.Restarted, model.UnsafeReconnect, model.PhantomEvents)
}
