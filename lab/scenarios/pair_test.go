//go:build lab

package scenarios

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

// pair is a stage with two daemons in one group. Its watch is the one that a step asks.
type pair struct {
	*stage
	daemons []*lab.Watch
}

// newPair leaves ha out of the configs.
func (s *stage) newPair(options lab.WatchOptions) *pair {
	s.Helper()
	p := &pair{stage: s}
	options = uncached(options)
	options.ExtraYAML += "\nmoves: {budget: 100}"
	for range 2 {
		s.configure(options)
		p.daemons = append(p.daemons, s.watch)
	}
	s.Cleanup(func() {
		if other := p.other(s.watch); other.Daemon != nil {
			s.logs = append(s.logs, "=== "+other.Name+"\n"+other.Log()+"=== "+s.watch.Name+"\n")
		}
	})
	return p
}

func (s *stage) startPair(options lab.WatchOptions) *pair {
	s.Helper()
	p := s.newPair(options)
	p.team(shared.BrokersYAML())
	p.startBoth()
	return p
}

func (p *pair) team(brokers string) {
	p.check(lab.Team(brokers+", group: "+p.Name, p.daemons...))
}

func (p *pair) startBoth() {
	p.Helper()
	for _, daemon := range p.daemons {
		p.revive(daemon)
	}
}

func (p *pair) other(than *lab.Watch) *lab.Watch { return p.daemons[1-slices.Index(p.daemons, than)] }

// ownerOf makes the other daemon the watch.
func (p *pair) ownerOf(key string) *lab.Watch {
	p.Helper()
	owner := must(lab.WaitOwner(p.ctx, key, p.daemons...))(p.stage)
	p.watch = p.other(owner)
	return owner
}

func (p *pair) owner() *lab.Watch { return p.ownerOf("cluster/" + p.Name) }

func (p *pair) revive(daemon *lab.Watch) {
	p.Helper()
	if daemon.Daemon != nil {
		p.logs = append(p.logs, "=== "+daemon.Name+"\n"+daemon.Log())
	}
	p.check(daemon.Start(p.ctx))
}

func writesOf(daemon *lab.Watch) []lab.Request {
	return slices.DeleteFunc(daemon.Proxy.Requests(), func(r lab.Request) bool { return r.Method == http.MethodGet })
}

// blow is how the owner goes in the middle of a move, and what becomes of its last request.
type blow struct {
	freeze bool
	// A request that is not late is lost, or carried out at once.
	late, lost bool
}

// takeoverLimit is a promise, not a benchmark: most of it is the group's session timeout.
const takeoverLimit = 15 * time.Second

// strike moves the connector to target, and ends the owner at that step. The other daemon must finish the move.
func (p *pair) strike(b blow, step moveStep, connector *lab.Connector, target *lab.Host) {
	p.Helper()
	owner, moves := p.owner(), len(p.posts(model.Restarted))
	var once sync.Once
	before, struck, release, arrived := len(writesOf(owner)), make(chan time.Time, 1), make(chan struct{}), make(chan struct{})
	owner.Proxy.Before(func(r lab.Request) (forward bool) {
		hit := false
		if step.is(r, writesOf(owner)[before:]) {
			once.Do(func() { hit = true })
		}
		if !hit {
			return true
		} else if b.freeze {
			_ = owner.Signal(syscall.SIGSTOP) // otherwise it stays the owner, which is checked
		} else {
			owner.Kill()
		}
		if struck <- time.Now(); b.late {
			<-release
			answered := sync.OnceFunc(func() { close(arrived) })
			owner.Proxy.After(func(after lab.Request, _ int) {
				if after == r {
					answered()
				}
			})
		}
		return !b.lost
	})
	p.switchTo(target)
	var began time.Time
	select {
	case began = <-struck:
	case <-p.ctx.Done():
		p.Fatalf("the move never came to the step %q", step.name)
	}
	p.check(connector.WaitStreaming(p.ctx, target))
	took := time.Since(began)
	if p.Logf("at %q: streaming after %.1f s", step.name, took.Seconds()); took > takeoverLimit {
		p.Errorf("the takeover at %q took %s", step.name, took)
	}
	must(lab.WaitOwner(p.ctx, "cluster/"+p.Name, p.watch))(p.stage)
	p.healed(connector, target)
	p.until("the move to be told", func() (bool, error) { return len(p.posts(model.Restarted)) > moves, nil })
	if moves = len(p.posts(model.Restarted)); b.late {
		close(release)
		<-arrived
		if step.path == "/stop" || step.path == "/config" {
			began = time.Now()
			p.until("the late request to be undone", func() (bool, error) { return len(p.posts(model.Restarted)) > moves, nil })
			p.Logf("the late request was undone after %.1f s", time.Since(began).Seconds())
		}
		p.healed(connector, target)
	}
	writes := len(writesOf(owner))
	if b.freeze {
		p.check(owner.Signal(syscall.SIGCONT))
	} else {
		p.revive(owner)
	}
	p.owner()
	p.check(owner.WaitSettled(p.ctx, connector, target))
	if stale := writesOf(owner)[writes:]; len(stale) > 0 {
		p.Errorf("after its return the old owner sent %v", stale)
	}
}

func (p *pair) wantNoFalseAlarm() {
	p.Helper()
	p.never(model.RestartFailed, model.Detached, model.LeftStopped, model.UnsafeReconnect, model.HAUnavailable, model.StateUnwritable, model.ClockSkew)
}

func TestASuccessorFinishesTheMove(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	s.StartWriter(lab.WriterOptions{Mixed: true})
	connector := s.onMaster()
	p := s.startPair(lab.WatchOptions{})
	p.owner()
	s.settled(connector, s.a)
	p.strike(blow{late: true}, moveSteps[0], connector, s.b)
	p.wantNoFalseAlarm()
}

func TestEitherDaemonShowsAndSteersAll(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	s.StartWriter(lab.WriterOptions{})
	connector := s.onMaster()
	p := s.startPair(lab.WatchOptions{})
	keeper := p.ownerOf("self")
	s.settled(connector, s.a)
	s.command(0, "hold "+connector.Name+" --for 1h --reason maintenance", "In force", "maintenance")
	s.command(3, "hold nobody --for 1h --reason typo", "no cluster or watched connector")
	s.switchTo(s.b)
	for _, s.watch = range p.daemons {
		s.finding(model.RestartBlocked, connector.Name, "maintenance")
		s.command(0, "status", "the alerts", "(this one)", "HOLD", "drift")
		s.untouched()
	}

	// The hold outlasts the daemon that took it, which says goodbye.
	s.check(keeper.Stop())
	s.watch = p.other(keeper)
	must(lab.WaitOwner(s.ctx, "cluster/"+s.Name, s.watch))(s)
	s.command(1, "move "+connector.Name, "maintenance")
	if output, code, err := keeper.Run(s.ctx, "release", connector.Name); err != nil || code != 3 || !strings.Contains(output, "--url") {
		t.Fatalf("without a daemon: exit %d, %v: %s", code, err, output)
	}
	p.revive(keeper)

	p.owner()
	s.command(0, "move --dry-run --waive hold "+connector.Name, "safe: moving")
	s.command(0, "move --waive hold "+connector.Name, "moved")
	s.untouched()
	s.command(0, "release "+connector.Name, "No hold is in force")
	s.healed(connector, s.b)
	s.post("resolved", model.Drift, connector.Name)
	for _, s.watch = range p.daemons {
		s.command(0, "history", "held", "switchover", "writing the safe offset", "released")
		s.command(0, "offsets show", connector.Name)
		s.command(0, "run --reload")
	}
	for _, code := range []model.Code{model.Held, model.Switchover, model.Drift, model.Restarted} {
		if posts := s.posts(code); len(posts) != 1 {
			t.Errorf("%s was posted %d times: %s", code, len(posts), fmt.Sprint(posts))
		}
	}
	s.never(model.DaemonDown)
	p.wantNoFalseAlarm()
}
