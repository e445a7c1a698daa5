package monitor

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestLookWaitsForItsPlace(t *testing.T) {
	const soon = longestPlace / 5
	for name, tc := range map[string]struct {
		meanwhile func(c *cluster, leave func())
		want      time.Duration
	}{
		"until the look before it ends":     {func(_ *cluster, leave func()) { leave() }, soon},
		"not for long behind a frozen host": {func(*cluster, func()) {}, longestPlace},
		"not after a pulse shows a change":  {func(c *cluster, _ func()) { c.hosts.changed <- struct{}{} }, soon},
		"not with a command":                {func(c *cluster, _ func()) { c.commands <- pendingCommand{} }, soon},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := &Monitor{queue: make(queue, 1)}
				c := &cluster{monitor: m, seat: &seat{monitor: m}, hosts: &hosts{pulses: pulses{changed: make(chan struct{}, 1)}}, commands: make(chan pendingCommand)}
				leaveFirst := m.queue.enter()
				time.AfterFunc(soon, func() { tc.meanwhile(c, leaveFirst) })
				leave := c.lineUp(t.Context())
				if c.hosts.queued != tc.want {
					t.Errorf("it waited %s, want %s", c.hosts.queued, tc.want)
				}
				leaveFirst()
				if leave(); len(m.queue) != 0 {
					t.Error("a place is still taken")
				}
			})
		})
	}
}

func TestOnlyALargeFleetSpreadsItsPulses(t *testing.T) {
	const interval = 250 * time.Millisecond
	for clusters, want := range map[int]int{1: 1, sameBeat: 1, sameBeat + 1: 2, 10 * sameBeat: 10} {
		beats := map[time.Duration]int{}
		for i := range clusters {
			beats[phaseOf(i, clusters, interval)]++
		}
		for phase, count := range beats {
			if len(beats) != want || count > sameBeat || phase >= interval {
				t.Fatalf("%d clusters have the beats %v, want %d of them", clusters, beats, want)
			}
		}
	}
}
