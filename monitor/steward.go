package monitor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules"
)

// steward keeps the holds, and reports on cdcwatch itself.
type steward struct {
	monitor *Monitor
	seat    *seat
	// deciding is held for reading by each loop, from its look at the holds until its requests are sent.
	deciding sync.RWMutex
	// mu guards the next two.
	mu      sync.Mutex
	memory  rules.Self
	unsaved bool

	reload   atomic.Pointer[model.Fault]
	holds    atomic.Pointer[model.Holds]
	decision atomic.Pointer[rules.Decision]

	// sharedMu guards the holds as the topic has them.
	sharedMu      sync.Mutex
	shared        model.Holds
	sharedVersion string
}

func newSteward(m *Monitor) *steward {
	s := &steward{monitor: m}
	s.seat = m.newSeat("self", s.load, s.show)
	s.seat.obey = func(_ context.Context, command model.Command) error { return s.command(command) }
	return s
}

func (s *steward) load(from Memories) error {
	s.memory = rules.Self{}
	err := from.Load(s.seat.key, &s.memory)
	s.show(view{Holds: s.memory.Holds, Findings: s.memory.Ledger.Findings()})
	return err
}

func (s *steward) show(v view) {
	s.holds.Store(&v.Holds)
	s.decision.Store(&rules.Decision{Findings: v.Findings})
}

// steady returns the holds. No further one is confirmed until done is called.
func (s *steward) steady() (holds model.Holds, done func()) {
	s.deciding.RLock()
	return s.monitor.Holds(), s.deciding.RUnlock
}

func (s *steward) run(ctx context.Context) {
	for ticks := time.Tick(time.Second); ctx.Err() == nil; {
		_ = s.change(func(time.Time) error { return nil }) // the clusters report a state file that cannot be written
		s.monitor.tendStrangers()
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
}

// change applies an edit, decides, and stores the outcome.
func (s *steward) change(edit func(now time.Time) error) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	onDuty, anew := s.seat.take()
	if !onDuty {
		return errHandedOver
	}
	m, now := s.monitor, time.Now()
	if err := edit(now); err != nil {
		return err
	}
	d := s.memory.Decide(rules.Daemon{Receivers: m.journal.Receivers(), Reload: s.reload.Load(), Team: m.teamReport()}, now)
	v := view{Holds: s.memory.Holds, Findings: d.Findings}
	if s.show(v); d.Store || s.unsaved || anew {
		err = s.seat.save(&s.memory, v, d.Notices, d.Actions)
	}
	switch s.unsaved = err != nil; {
	case s.unsaved && m.team != nil:
		return fmt.Errorf("the other daemons may not know of it: %w", err)
	case s.unsaved:
		return fmt.Errorf("it is in force, but cannot be stored, so a restart would undo it: %w", err)
	}
	return nil
}

func (s *steward) command(command model.Command) error {
	switch {
	case command.Kind == model.CommandMHA:
		return s.change(func(now time.Time) error {
			s.memory.Heard(command.MHA, command.Name, now)
			return nil
		})
	case command.All == (command.Name != ""):
		return errors.New("give either the name of a connector or a cluster, or --all")
	case command.Kind == model.CommandRelease:
		return s.change(func(time.Time) error { return s.memory.Release(command) })
	case !command.All && !s.monitor.knows(command.Name):
		return fmt.Errorf("no cluster or watched connector is called %q; cdcwatch status lists them", command.Name)
	}
	s.deciding.Lock()
	defer s.deciding.Unlock()
	return s.change(func(now time.Time) error { return s.memory.Hold(command, now) })
}

// knows reports whether a hold on that name would cover anything.
func (m *Monitor) knows(name string) bool {
	for _, c := range m.clusters {
		for _, id := range c.decision.Load().Subjects {
			if slices.Contains(id.Names(), name) {
				return true
			}
		}
	}
	return m.redisNamed(name) != nil || slices.ContainsFunc(m.clusters, func(c *cluster) bool { return c.hosts.policy.Name == name }) ||
		slices.ContainsFunc(m.connects, func(c *connectCluster) bool { return c.settings.Name == name || c.listing.Load().byName[name] != nil })
}

// Holds returns those that are in force.
func (m *Monitor) Holds() model.Holds {
	if m.team == nil {
		return *m.steward.holds.Load()
	}
	// Its loop may be a moment behind a hold that another daemon has just taken.
	s := m.steward
	s.sharedMu.Lock()
	defer s.sharedMu.Unlock()
	var v view
	if version := m.team.View(s.seat.key, s.sharedVersion, &v); version != s.sharedVersion {
		s.shared, s.sharedVersion = v.Holds, version
	}
	if s.sharedVersion == "" {
		var seeded rules.Self
		_ = m.team.Load(s.seat.key, &seeded) // its owner reports a damaged one
		return seeded.Holds
	}
	return s.shared
}

// ReloadFailed reports why the config could not be replaced, until a monitor with a new one takes over.
func (m *Monitor) ReloadFailed(why error) {
	m.steward.reload.Store(model.FaultOf(why))
	_ = m.steward.change(func(time.Time) error { return nil }) // the alert goes out even if it cannot be stored
}
