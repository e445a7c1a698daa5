//go:build lab

package scenarios

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

// moveStep is a request of a move, which may have to follow a write.
type moveStep struct{ name, after, method, path string }

var moveSteps = []moveStep{
	{"stop", "", http.MethodPut, "/stop"},
	{"read", "/stop", http.MethodGet, "/offsets"},
	{"write", "", http.MethodPatch, "/offsets"},
	{"read back", "/offsets", http.MethodGet, "/offsets"},
	{"resume", "", http.MethodPut, "/resume"},
	{"verify", "/resume", http.MethodGet, "/status"},
}

// is reports whether the request is the step's, given the move's writes so far.
func (step moveStep) is(r lab.Request, writes []lab.Request) bool {
	due := step.after == "" || len(writes) > 0 && strings.HasSuffix(writes[len(writes)-1].Path, step.after)
	return due && r.Method == step.method && strings.HasSuffix(r.Path, step.path)
}

// Each step's request is either lost with cdcwatch, or carried out without cdcwatch learning of it.
func TestKilledAtEachStepOfAMove(t *testing.T) {
	t.Parallel()
	for _, carriedOut := range []bool{false, true} {
		t.Run(map[bool]string{false: "request lost", true: "answer lost"}[carriedOut], func(t *testing.T) {
			s := newStage(t, lab.ClusterOptions{})
			s.StartWriter(lab.WriterOptions{Mixed: true})
			connector := s.onMaster()
			s.heal(connector, s.a)
			for i, step := range moveSteps {
				var once sync.Once
				daemon, before, killed := s.watch.Daemon, len(s.writes()), make(chan struct{})
				kill := func(r lab.Request) (hit bool) {
					if step.is(r, s.writes()[before:]) {
						once.Do(func() { daemon.Kill(); hit = true; close(killed) })
					}
					return hit
				}
				if carriedOut {
					s.watch.Proxy.After(func(r lab.Request, _ int) { kill(r) })
				} else {
					s.watch.Proxy.Before(func(r lab.Request) bool { return !kill(r) })
				}
				target := s.Hosts[(i+1)%2]
				s.switchTo(target)
				select {
				case <-killed:
				case <-s.ctx.Done():
					t.Fatalf("the move never came to the step %q", step.name)
				}
				s.restartDaemon()
				s.healed(connector, target)
			}
			s.never(model.RestartFailed, model.Detached, model.LeftStopped, model.UnsafeReconnect)
		})
	}
}

func TestShutdownFinishesTheMove(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	s.StartWriter(lab.WriterOptions{})
	connector := s.onMaster()
	s.heal(connector, s.a)
	stopped := make(chan error, 1)
	stop := sync.OnceFunc(func() { go func() { stopped <- s.watch.Stop() }() })
	s.watch.Proxy.Before(func(r lab.Request) bool {
		if strings.HasSuffix(r.Path, "/stop") {
			stop()
		}
		return true
	})
	s.switchTo(s.b)
	s.post("event", model.Restarted, connector.Name)
	s.check(<-stopped)
	s.check(connector.WaitStreaming(s.ctx, s.b))
	s.whole(connector)
}
