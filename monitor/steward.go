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

const stewardKey = "self"

// steward keeps the holds, and reports on cdcwatch itself.
type steward struct {
	monitor *Monitor
	// deciding is held for reading by each loop, from its look at the holds until its requests are sent.
	deciding sync.RWMutex
	// mu guards the next three.
	mu      sync.Mutex
	memory  rules.Self
	reload  error
	unsaved bool

	holds    atomic.Pointer[model.Holds]
	decision atomic.Pointer[rules.Decision]
}

func newSteward(m *Monitor) *steward {
	s := &steward{monitor: m}
	s.publish(&rules.Decision{})
	return s
}

func (s *steward) publish(d *rules.Decision) {
	s.holds.Store(new(s.memory.Holds))
	s.decision.Store(d)
}

// steady returns the holds. No further one is confirmed until done is called.
func (s *steward) steady() (holds model.Holds, done func()) {
	s.deciding.RLock()
	return *s.holds.Load(), s.deciding.RUnlock
}

func (s *steward) run(ctx context.Context) {
	repeat(ctx, func(context.Context) time.Duration {
		_ = s.change(func(time.Time) error { return nil }) // the clusters report a state file that cannot be written
		return time.Second
	})
}

// change applies an edit, decides, and stores the outcome.
func (s *steward) change(edit func(now time.Time) error) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if err := edit(now); err != nil {
		return err
	}
	d := s.memory.Decide(s.monitor.journal.Receivers(), s.reload, now)
	if s.publish(&d); d.Store || s.unsaved {
		err = s.monitor.record(stewardKey, &s.memory, &d)
	}
	if s.unsaved = err != nil; s.unsaved {
		return fmt.Errorf("it is in force, but cannot be stored, so a restart would undo it: %w", err)
	}
	return nil
}

func (s *steward) command(command model.Command) error {
	switch {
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
func (m *Monitor) Holds() model.Holds { return *m.steward.holds.Load() }

// ReloadFailed reports why the config could not be replaced, until a monitor with a new one takes over.
func (m *Monitor) ReloadFailed(why error) {
	_ = m.steward.change(func(time.Time) error { // the alert goes out even if it cannot be stored
		m.steward.reload = why
		return nil
	})
}
