package rules_test

import (
	"testing"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules"
)

// looksIn runs for a time, and counts the looks.
func (w *world) looksIn(span time.Duration) (looks int) {
	for end := w.now.Add(span); w.now.Before(end); {
		if w.step(); w.daemon.looked.Equal(w.now) {
			looks++
		}
	}
	return looks
}

// doze runs until the look that begins a long rest.
func (w *world) doze() {
	w.t.Helper()
	w.within(2*time.Minute, "a long rest", func() bool { return w.daemon.looked.Equal(w.now) && w.daemon.decision.Rest == rules.LongRest })
}

func TestLooksAreAsRareAsTheClusterAllows(t *testing.T) {
	const span, brisk = 20 * time.Second, 80
	cases := map[string]struct {
		setUp   func(*world)
		arrange func(*world, *connector)
		want    int
	}{
		"all is well":       {want: 5},
		"without GTID":      {setUp: gtidOff(1), want: 20},
		"a host is down":    {arrange: func(w *world, _ *connector) { w.c.crash() }, want: 20},
		"a short keepalive": {arrange: func(_ *world, c *connector) { c.Redial = 1250 * time.Millisecond }, want: 40},
		"a fresh drift":     {arrange: func(w *world, _ *connector) { w.switchOver(w.b, masterName) }, want: brisk},
		"a master is down":  {arrange: func(w *world, _ *connector) { w.a.crash() }, want: brisk},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, model.Observe, func(w *world) {
				if tc.setUp != nil {
					tc.setUp(w)
				}
			})
			c := w.addConnector("cdc", masterName)
			if w.warmUp(); tc.arrange != nil {
				tc.arrange(w, c)
			}
			w.run(15 * time.Second)
			// A new offset adds one.
			if got := w.looksIn(span); got != tc.want && got != tc.want+1 {
				w.fatalf("%d looks in %s, want %d", got, span, tc.want)
			}
		})
	}
}

func TestNewsEndsARest(t *testing.T) {
	for name, change := range map[string]func(*world, *connector){
		"a new connector": func(w *world, _ *connector) { w.addConnector("next", masterName) },
		"an edit":         func(_ *world, c *connector) { c.Digest += "edited" },
		"a pause":         func(_ *world, c *connector) { c.status.Connector = model.Paused },
		"a silent worker": func(w *world, _ *connector) { w.worker.listFault = timeout() },
		"a hold":          func(w *world, _ *connector) { w.holds = model.Holds{{Until: w.now.Add(time.Hour)}} },
	} {
		t.Run(name, func(t *testing.T) {
			w, c := watched(t, model.Observe, masterName)
			w.doze()
			change(w, c)
			w.run(time.Second) // the pace of listings
			if got := w.looksIn(2 * time.Second); got != 8 {
				w.fatalf("%d looks in 2 s, want one at each tick", got)
			}
		})
	}
}

func TestCutStreamIsFoundByTheNextLook(t *testing.T) {
	w, c := watched(t, model.Observe, masterName)
	w.doze()
	w.a.threads = nil
	w.within(rules.LongRest, "it is detached", func() bool { return c.report().Stream == model.StreamDetached })
}

func TestLateLookAfterARestLeavesNoGapInANameHistory(t *testing.T) {
	for rested, wantGap := range map[time.Duration]bool{0: true, rules.LongRest: false} {
		w, _ := watched(t, model.Observe, masterName)
		w.doze()
		w.now = w.now.Add(rules.LongRest + 2*time.Second)
		facts := w.daemon.look()
		facts.Rested = rested
		rules.Decide(&w.daemon.memory, facts, w.policy, w.now)
		if spans := w.daemon.memory.Topology.Names[masterName].Spans; len(spans) > 1 != wantGap {
			t.Errorf("after pulses for %s the spans are %v, want a gap: %t", rested, spans, wantGap)
		}
	}
}

func TestSlowFirstReadingsDoNotEndARest(t *testing.T) {
	w := newWorld(t, model.Observe)
	w.addConnector("cdc", masterName)
	w.worker.latency = func() time.Duration { return 30 * time.Second }
	w.warmUp()
	w.doze()
	if facts := w.daemon.last.Connectors[0]; facts.History.Known() {
		w.fatalf("it rests only once the history has been read")
	}
	if got := w.looksIn(40 * time.Second); got > 12 || !w.daemon.last.Connectors[0].History.Known() {
		w.fatalf("%d looks in 40 s, want one every 4 s, and one for the offset", got)
	}
}
