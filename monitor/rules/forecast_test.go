package rules_test

import (
	"testing"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules"
)

func TestQuietOffsetNearBinlogExpiryIsAWarning(t *testing.T) {
	const expiry = 4 * time.Minute
	cases := []struct {
		name  string
		apply option
		want  int
	}{
		{"quiet tables", func(c *connector) { c.quiet = true }, 1},
		{"quiet tables with heartbeats", func(c *connector) { c.quiet, c.Heartbeats = true, true }, 0},
		{"busy tables", func(*connector) {}, 0},
	}
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			w, c := watched(t, model.Observe, masterName)
			w.b.adjust = func(s *model.Server) { s.Binlog.Expiry = expiry }
			w.flush()
			tc.apply(c)
			w.run(expiry / 2)
			w.wantTold(0, model.OffsetExpiring)
			w.run(expiry / 2)
			w.wantTold(tc.want, model.OffsetExpiring)
			c.quiet = false
			w.awaitResolved(2*time.Minute, model.OffsetExpiring)
		})
	}
}

func TestUnsafeFailoverIsForetold(t *testing.T) {
	cases := map[string]func(*world, *connector){
		"binlog_row_image":     func(w *world, _ *connector) { w.c.adjust = func(s *model.Server) { s.Binlog.RowImage = "MINIMAL" } },
		"gtid.source.includes": func(w *world, c *connector) { c.Sources = onlyFrom(w.a) },
		"snapshot.mode":        func(_ *world, c *connector) { c.SnapshotMode = "always" },
	}
	for cause, spoil := range cases {
		t.Run(cause, func(t *testing.T) {
			w, c := watched(t, model.Observe, masterName)
			sound := c.Connector
			if spoil(w, c); w.c.adjust == nil {
				c.Digest = "edited"
			}
			w.awaitFinding(20*time.Second, model.FailoverUnsafe, cause)
			w.startDaemon()
			w.run(20 * time.Second)
			c.Connector, w.c.adjust = sound, nil
			w.awaitResolved(5*time.Second, model.FailoverUnsafe)
			w.wantTold(1, model.FailoverUnsafe)
		})
	}
}

func TestForecastJudgesEachSuccessor(t *testing.T) {
	w, _ := watched(t, model.Observe, masterName)
	w.c.adjust = func(s *model.Server) { s.Binlog.Format = "MIXED" }
	w.policy.OneLook = true
	w.run(rules.LongRest)
	decision := w.daemon.decision
	for h, want := range map[*host]bool{w.b: false, w.c: true} {
		if blocker, got := decision.Forecast(decision.HostAt(h.address))[0].Gates.Blocker(); got != want {
			t.Errorf("a failover to %s is blocked = %t by %s, want %t", h, got, blocker, want)
		}
	}
}

func TestHealUnavailableIsRaisedAtStartUpInHealModeOnly(t *testing.T) {
	cases := map[string]func(*world, *connector){
		"schema history": func(w *world, _ *connector) { w.worker.historyFault = timeout() },
		"offset":         func(w *world, _ *connector) { w.worker.offsetFault = forbidden() },
		"Connect 3.4":    func(_ *world, c *connector) { c.Connect = model.Version{Major: 3, Minor: 4} },
	}
	for missing, spoil := range cases {
		t.Run(missing, func(t *testing.T) {
			for _, mode := range []model.Mode{model.Heal, model.Observe} {
				w := newWorld(t, mode)
				spoil(w, w.addConnector("cdc", masterName))
				w.warmUp()
				if mode == model.Heal {
					w.awaitFinding(0, model.HealUnavailable, missing)
				} else {
					w.wantTold(0, model.HealUnavailable)
				}
			}
		})
	}
}
