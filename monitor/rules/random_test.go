package rules_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"cdcwatch/monitor/model"
)

// storm plays seeded faults on a world.
type storm struct {
	*world
	random *rand.Rand
}

func seeded(seed uint64) storm { return storm{random: rand.New(rand.NewPCG(seed, 0))} }

func newStorm(t *testing.T, seed uint64) storm {
	s := seeded(seed)
	s.world = newWorld(t, model.Heal, s.some(withNameCache, withVirtualIP, onMariaDB)...)
	if seed%2 == 0 {
		s.addConnector("cdc-0", masterName, s.beats)
		s.addConnector("cdc-1", replicaName, s.beats)
	} else {
		s.addGroup(4, s.beats)
	}
	s.begin()
	return s
}

func (s storm) some(setups ...func(*world)) []func(*world) {
	return slices.DeleteFunc(setups, func(func(*world)) bool { return s.random.IntN(3) > 0 })
}

func (s storm) beats(c *connector) { c.Heartbeats = s.random.IntN(3) == 0 }

func (s storm) delays() func() time.Duration {
	slowest := 1 + s.random.IntN(4)
	return func() time.Duration { return time.Duration(s.random.IntN(slowest)) * tick }
}

// begin starts cdcwatch, and has it killed now and then.
func (s storm) begin() {
	s.policy.Budget, s.worker.latency = 50, s.delays()
	s.tell("name cache %s, virtual IP %t, MariaDB %t, GTID %t, full metadata %t", s.worker.nameCache, s.floating, s.mariaDB, !s.positional, s.fullMetadata)
	s.warmUp()
	s.afterTick = append(s.afterTick, func() {
		if s.daemon != nil && s.random.IntN(150) == 0 {
			s.startDaemon()
		}
	})
}

func pick[T any](s storm, items ...T) T { return items[s.random.IntN(len(items))] }

func (s storm) pause(most time.Duration) { s.run(time.Duration(s.random.Int64N(int64(most)))) }

func (s storm) replica() *host {
	return pick(s, slices.DeleteFunc(slices.Clone(s.hosts), func(h *host) bool { return h == s.master || h.state != up })...)
}

// replace puts a new replica in the place of a master that has transactions which its successor lacks.
func (s storm) replace(old *host) {
	if s.master.executed.Contains(old.executed) {
		old.rejoin()
		return
	}
	s.addHost().restoreFrom(s.master)
}

func (s storm) crashMaster() {
	old := s.master
	s.tell("the master crashes, with %q", s.loseTransactions(s.random.IntN(3)))
	for _, c := range s.connectors {
		if c.thread != nil && c.thread.host == old && s.random.IntN(3) == 0 {
			pick(s, c.retry, func() { c.fail("EOFException") })()
		}
	}
	s.failOver(s.replica())
	s.pause(20 * time.Second)
	s.replace(old)
}

func (s storm) freezeMaster() {
	old := s.master
	s.tell("the master freezes")
	old.state = frozen
	s.failOver(s.replica())
	s.pause(20 * time.Second)
	old.state = up
	s.pause(10 * time.Second)
	old.follow(s.master)
}

func (s storm) switchMaster() {
	s.tell("a planned switch")
	s.switchOver(s.replica(), masterName)
}

func (s storm) moveReplicaName() {
	h := s.replica()
	s.tell("the replica name moves to %s", h)
	s.point(replicaName, h)
}

func (s storm) lag() {
	h := s.replica()
	s.tell("%s lags, and takes the replica name", h)
	h.held = true
	s.point(replicaName, h)
	s.pause(20 * time.Second)
	h.held = false
}

func (s storm) crashReplica() {
	h := s.replica()
	s.tell("%s crashes", h)
	h.crash()
	s.pause(20 * time.Second)
	h.rejoin()
}

func (s storm) killThread() {
	if c := pick(s, s.connectors...); c.host() != nil {
		s.tell("the thread of %s is killed", c.Name)
		c.host().kill(c)
	}
}

func (s storm) toggleWrites() {
	s.busy = !s.busy
	s.tell("writes: %t", s.busy)
}

func (s storm) rebalance() {
	s.onWrite(pick(s, moveWrites()...), 2, func(func() *model.Fault) *model.Fault { return pick(s, conflict, timeout)() })
}

func (s storm) restartTask() {
	// Behind a move's back, a restart could undo its stop.
	if c := pick(s, s.connectors...); c.host() != nil && c.report().Move == "" {
		s.tell("someone restarts %s", c.Name)
		c.restart()
	}
}

func (s storm) hideHost() {
	h := pick(s, s.hosts...)
	s.tell("%s is out of sight", h)
	h.hidden = true
	s.pause(20 * time.Second)
	h.hidden = false
}

func (s storm) silenceConnect() {
	s.tell("Connect does not answer")
	s.worker.listFault, s.worker.offsetFault = timeout(), timeout()
	s.pause(20 * time.Second)
	s.worker.listFault, s.worker.offsetFault = nil, nil
}

// play ends with a sound cluster, and the time for cdcwatch to put everything right.
func (s storm) play() {
	for range 8 {
		pick(s, s.crashMaster, s.crashMaster, s.freezeMaster, s.switchMaster, s.switchMaster, s.moveReplicaName, s.lag, s.crashReplica,
			s.killThread, s.toggleWrites, s.rebalance, s.restartTask, s.hideHost, s.silenceConnect)()
		s.run(tick)
		// A short pause lets the next fault strike in the middle of a move.
		s.pause(pick(s, 3*time.Second, 20*time.Second))
	}
	s.busy = true
	s.moveReplicaName()
	s.within(4*time.Minute, "all stream from where their names lead", s.allInPlace)
	s.run(15 * time.Second)
	s.within(time.Minute, "all have come to rest", s.allInPlace)
	s.afterTick = nil
	s.run(2 * time.Second)
}

func (s storm) lostRows() (count int) {
	for _, c := range s.connectors {
		count += c.lost()
	}
	return count
}

// wantPairedNotices checks that the notices, replayed, give just the findings that are open.
func (s storm) wantPairedNotices() {
	open := map[string]model.Severity{}
	for _, notice := range s.journal.notices {
		severity, isOpen := open[notice.Key()]
		switch {
		case notice.Status == model.Firing && severity == notice.Severity && notice.Episode < 2, notice.Status == model.Resolved && !isOpen:
			s.fatalf("%s is %s twice", notice.Key(), notice.Status)
		case notice.Status == model.Firing:
			open[notice.Key()] = notice.Severity
		case notice.Status == model.Resolved:
			delete(open, notice.Key())
		}
	}
	for _, f := range s.daemon.decision.Findings {
		if open[f.Key()] == "" {
			s.fatalf("%s is open, and nobody was told", f.Key())
		}
		// Where the host cannot be known, heal mode says that it leaves the connector alone.
		undecided := f.Code == model.RestartBlocked && slices.ContainsFunc(s.daemon.decision.Findings, func(other model.Finding) bool {
			return other.Code == model.AttachmentUnknown && other.Subject == f.Subject
		})
		if f.Severity != model.Info && !undecided && !slices.Contains([]model.Code{model.PhantomEvents, model.HostUnreachable, model.AttachmentUnknown}, f.Code) {
			s.fatalf("%s is still open: %s", f.Key(), f.Summary)
		}
		delete(open, f.Key())
	}
	if len(open) > 0 {
		s.fatalf("never resolved: %v", open)
	}
}

// eachSeed takes its number of seeds from CDCWATCH_SEEDS, for a longer search.
func eachSeed(t *testing.T, usual int, test func(t *testing.T, seed uint64)) {
	seeds, err := strconv.ParseUint(cmp.Or(os.Getenv("CDCWATCH_SEEDS"), strconv.Itoa(usual)), 10, 64)
	if err != nil {
		t.Fatal(err)
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			test(t, seed)
		})
	}
}

func TestRandomFaultsLoseNoRow(t *testing.T) {
	eachSeed(t, 20, func(t *testing.T, seed uint64) {
		s := newStorm(t, seed)
		s.forbidWrongHosts()
		s.play()
		if lost := s.lostRows(); lost > 0 {
			s.fatalf("%d rows are lost", lost)
		}
		s.wantPairedNotices()
		s.wantTold(0, model.NameMismatch)
	})
}

func TestSameFaultsGiveTheSameDecisions(t *testing.T) {
	for seed := range uint64(2) {
		first, second := newStorm(t, seed), newStorm(t, seed)
		first.play()
		second.play()
		if !slices.Equal(first.journal.story, second.journal.story) || !slices.Equal(first.journal.stored, second.journal.stored) {
			t.Errorf("seed %d gave two different runs", seed)
		}
	}
}

func TestSimulationNoticesSkipCountsThatAreKept(t *testing.T) {
	w, c := watched(t, model.Heal, masterName)
	w.onWrite(model.Resume, 1, func(perform func() *model.Fault) *model.Fault {
		c.committed.Events, c.committed.Rows = 2, rowsEach
		return perform()
	})
	w.loseTransactions(1)
	w.failOver(w.b)
	w.run(10 * time.Second)
	if got := c.lost(); got != rowsEach {
		w.fatalf("%d rows are lost, want %d", got, rowsEach)
	}
}
