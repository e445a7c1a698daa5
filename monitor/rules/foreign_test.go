package rules_test

import (
	"strings"
	"testing"
	"time"

	"cdcwatch/monitor/model"
)

// foreign makes it a reader of which cdcwatch knows only the user and the name.
func foreign(c *connector) {
	c.Connector = model.Connector{ID: model.NewConnectorID("", c.Name), Name: c.Name, Dials: c.Dials, Via: c.Via, User: c.User, HistoryTopic: c.HistoryTopic}
	c.policy.Managed = true
}

func watchOnly(c *connector) { c.policy.WatchOnly, c.policy.Mode = true, model.Observe }

func (w *world) awaitReader(c *connector, h *host) {
	w.t.Helper()
	w.within(15*time.Second, "the reader is at rest on "+h.address, func() bool { return c.host() == h && c.reportedOn(h) && c.report().Move == "" })
}

func TestReaderIsRestartedAfterASwitchAndAfterACrash(t *testing.T) {
	w, c := watched(t, model.Heal, masterName, foreign)
	w.wantOnlyAlarms()
	w.switchOver(w.b, masterName)
	w.awaitReader(c, w.b)
	w.b.crash()
	w.failOver(w.a)
	w.awaitReader(c, w.a)
	w.run(time.Minute)
	w.wantPrograms("restart", "restart")
	w.wantTold(2, model.Restarted)
	w.wantOnlyAlarms(model.Drift, model.Detached, model.MasterDown, model.Failover, model.HostUnreachable, model.SourceStale)
	if kept := w.daemon.decision.Kept; len(kept) > 0 || c.report().State != model.External {
		w.fatalf("kept %v of a reader in the state %s", kept, c.report().State)
	}
}

func TestReaderWithoutARestartCommandIsOnlyReported(t *testing.T) {
	w, c := watched(t, model.Heal, masterName, foreign, watchOnly)
	w.switchOver(w.b, masterName)
	w.awaitFinding(5*time.Second, model.Drift, "restart it")
	w.command(model.CommandMove, c)
	w.run(time.Minute)
	w.wantPrograms()
	if last := c.report().LastMove; last == nil || !strings.Contains(last.Summary, "no restart command") {
		w.fatalf("the operator was told %+v", last)
	}
}

func TestReaderIsNotRestartedWhereItMayLoseRows(t *testing.T) {
	for gate, spoil := range map[string]func(*world, *connector){
		"ask by GTID":  func(_ *world, c *connector) { c.byPosition = true },
		"does not log": func(w *world, _ *connector) { w.b.adjust = notLogging },
		"MariaDB":      func(w *world, _ *connector) { w.b.adjust = func(s *model.Server) { s.MariaDB = true } },
	} {
		t.Run(gate, func(t *testing.T) {
			w, c := watched(t, model.Heal, masterName, foreign)
			spoil(w, c)
			w.run(time.Second)
			w.switchOver(w.b, masterName)
			w.awaitFinding(10*time.Second, model.RestartBlocked, gate)
			w.run(20 * time.Second)
			w.wantPrograms()
		})
	}
}

func TestReaderThatAPersonStoppedStaysStopped(t *testing.T) {
	w, c := watched(t, model.Heal, masterName, foreign)
	c.stop()
	w.a.threads = nil
	w.awaitFinding(2*time.Minute, model.Detached, "leaves it alone")
	w.run(time.Minute)
	w.startDaemon()
	w.switchOver(w.b, masterName)
	w.run(time.Minute)
	w.wantPrograms()
	c.resume()
	w.awaitReader(c, w.b)
	w.awaitResolved(time.Second, model.Detached)
}

func TestFailingRestartCommandIsToldAndGivenUp(t *testing.T) {
	w, _ := watched(t, model.Heal, masterName, foreign)
	w.onWrite(model.RestartTask, 100, func(func() *model.Fault) *model.Fault { return changeFreeze() })
	w.switchOver(w.b, masterName)
	w.awaitFinding(5*time.Minute, model.RestartBlocked, "5 moves in a row")
	w.wantTold(5, model.RestartFailed)
}

func TestReaderMoveSurvivesACrashBeforeItsCommand(t *testing.T) {
	w, c := watched(t, model.Heal, masterName, foreign)
	w.onWrite(model.RestartTask, 1, func(func() *model.Fault) *model.Fault {
		w.startDaemon()
		return nil
	})
	w.switchOver(w.b, masterName)
	w.run(2 * time.Minute)
	w.awaitReader(c, w.b)
}
