//go:build lab && full

package scenarios

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

// switchAnd switches to host, and calls do while the move's request of that step is held back.
func (s *stage) switchAnd(host *lab.Host, step moveStep, do func()) {
	s.Helper()
	var once sync.Once
	before, reached, done := len(s.writes()), make(chan struct{}), make(chan struct{})
	defer close(done)
	s.watch.Proxy.Before(func(r lab.Request) bool {
		if step.is(r, s.writes()[before:]) {
			once.Do(func() { close(reached); <-done })
		}
		return true
	})
	s.switchTo(host)
	select {
	case <-reached:
		do()
	case <-s.ctx.Done():
		s.Fatalf("the move never came to the step %q", step.name)
	}
}

func (s *stage) rewriteConfig(old, with string) {
	s.Helper()
	text := string(must(os.ReadFile(s.watch.Config))(s))
	s.mentions(text, old)
	s.check(os.WriteFile(s.watch.Config, []byte(strings.Replace(text, old, with, 1)), 0o600))
}

func (s *stage) logSays(text string, times int) {
	s.Helper()
	s.until(fmt.Sprintf("%q in the log", text), func() (bool, error) { return strings.Count(s.watch.Log(), text) >= times, nil })
}

// atEachStep has one connector moved once per step. It calls interrupt at that step, and then when the move may go on.
func atEachStep(t *testing.T, interrupt func(*stage, moveStep), then func(*stage, *lab.Connector, *lab.Host)) {
	s := newStage(t, lab.ClusterOptions{})
	s.StartWriter(lab.WriterOptions{Mixed: true})
	connector := s.onMaster()
	s.heal(connector, s.a)
	for i, step := range moveSteps {
		target := s.Hosts[(i+1)%2]
		s.switchAnd(target, step, func() { interrupt(s, step) })
		then(s, connector, target)
		s.healed(connector, target)
	}
	s.never(model.RestartFailed, model.Detached, model.LeftStopped, model.UnsafeReconnect, model.ReloadFailed)
}

func TestSIGTERMAtEachStepOfAMove(t *testing.T) {
	atEachStep(t, func(s *stage, _ moveStep) {
		s.check(s.watch.Signal(syscall.SIGTERM))
		s.logSays("stopping, once", 1)
	}, func(s *stage, connector *lab.Connector, target *lab.Host) {
		s.check(s.watch.Wait(s.ctx))
		s.check(connector.WaitStreaming(s.ctx, target)) // with no daemon
		s.mentions(s.watch.Log(), "code=restarted")
		s.restartDaemon()
	})
}

func TestReloadAtEachStepOfAMove(t *testing.T) {
	reloads := 0
	atEachStep(t, func(s *stage, step moveStep) {
		reloads++
		s.check(s.watch.Signal(syscall.SIGHUP))
		// A reload waits for the answer to a write.
		if step.method == http.MethodGet {
			s.logSays("msg=reloaded", reloads)
		}
	}, func(s *stage, _ *lab.Connector, _ *lab.Host) { s.logSays("msg=reloaded", reloads) })
}

func TestReloadChangesTheModeAndAbandonsNoMove(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	s.StartWriter(lab.WriterOptions{})
	connector := s.onMaster()
	s.heal(connector, s.a)
	s.switchAnd(s.b, moveSteps[1], func() {
		s.rewriteConfig("ignore: false", "ignore: yes")
		s.command(3, "run --reload", "a move has stopped "+connector.Name)
		s.rewriteConfig("ignore: yes", "ignore: false")
		s.rewriteConfig("mode: heal", "mode: observe")
		s.command(0, "run --reload")
	})
	s.healed(connector, s.b)
	s.post("resolved", model.ReloadFailed, "config")

	writes := len(s.writes())
	s.switchTo(s.a)
	s.finding(model.Drift, connector.Name, "")
	s.logSays("would move the connector", 1)
	if got := s.writes()[writes:]; len(got) > 0 {
		t.Fatalf("Connect got %v in observe mode", got)
	}
	s.rewriteConfig("mode: observe", "mode: heal")
	s.command(0, "run --reload")
	s.healed(connector, s.a)
	s.command(3, "run", "another cdcwatch is using it")
	s.command(0, "run --reload") // the second daemon has left the socket alone
}

func TestReloadsLeakNothingAndAlarmNobody(t *testing.T) {
	const reloads = 30
	s := newStage(t, lab.ClusterOptions{})
	s.StartWriter(lab.WriterOptions{})
	connector := s.onMaster()
	s.heal(connector, s.a)
	before := must(s.watch.Descriptors())(s)
	for range reloads {
		s.command(0, "run --reload")
	}
	s.healed(connector, s.a)
	// Idle connections to Connect close by themselves.
	s.until("the old connections to close", func() (bool, error) {
		if now := must(s.watch.Descriptors())(s); now > before+reloads/3 {
			return false, fmt.Errorf("%d descriptors are open, and %d were", now, before)
		}
		return true, nil
	})
	s.untouched()
	s.never(model.Detached, model.ConnectorMoved, model.Drift, model.CannotObserve)
}

// The steps of docs/install.md for a damaged state file, at the worst time.
func TestMySQLStateIsDamagedWhileAConnectorIsFenced(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{})
	connector := s.connect(s.a, lab.ConnectorOptions{Config: map[string]string{"gtid.source.includes": s.a.ID, "heartbeat.interval.ms": "200"}})
	s.heal(connector, s.a)
	s.write(s.a, 3, connector)
	s.committed(connector, s.a.ID)
	s.switchTo(s.b)
	s.write(s.b, 3)
	s.fenced(connector, model.GateSourceFilter)
	s.check(s.watch.Stop())
	s.mentions(s.watch.Log(), `can lose rows" connector=`+connector.Name)

	state := filepath.Join(filepath.Dir(s.watch.Config), "state", "state.db")
	s.check(os.Truncate(state, 9000))
	s.command(3, "run", state+": it is damaged")
	s.check(os.Rename(state, state+".damaged"))
	writes := len(s.writes())
	s.restartDaemon()
	s.command(0, "status", "STOPPED")
	s.command(1, "move "+connector.Name, string(model.GateSourceFilter))
	if got := s.writes()[writes:]; len(got) > 0 {
		t.Errorf("Connect got %v, want the connector left stopped", got)
	}
}
