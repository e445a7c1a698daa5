package monitor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"cdcwatch/configs"
	"cdcwatch/monitor/model"
)

const (
	// drainLimit is how long a shutdown waits for moves to finish. They are stored, and go on at the next start.
	drainLimit = 60 * time.Second
	// lullLimit is how long a reload waits for the requests under way to be answered.
	lullLimit = 10 * time.Second
	// stuck is far longer than a turn of a loop that waits for no server.
	stuck = 15 * time.Second
)

// ErrReplaced as the cause of Run's stop ends it at once, because another monitor carries its moves on.
var ErrReplaced = errors.New("another monitor takes over")

// lap shows that a loop still turns.
type lap struct {
	loop  string
	limit time.Duration
	last  atomic.Pointer[time.Time]
}

// newLap must be called before Run.
func (m *Monitor) newLap(loop string, limit time.Duration) *lap {
	l := &lap{loop: loop, limit: limit}
	l.done()
	m.laps = append(m.laps, l)
	return l
}

func (l *lap) done() { l.last.Store(new(time.Now())) }

// Alive says why not everything is being watched, or is nil. A server that does not answer is no reason.
func (m *Monitor) Alive() error {
	if m.ordersOnly {
		return errors.New("this process only carries out one command")
	}
	for _, l := range m.laps {
		if since := time.Since(*l.last.Load()); since > l.limit {
			return fmt.Errorf("the loop of %s has stood still for %s", l.loop, since.Round(time.Second))
		}
	}
	return nil
}

// MakeWayFor waits for a good moment, and says why a monitor with that config must not take over, if so.
func (m *Monitor) MakeWayFor(ctx context.Context, next *configs.Config) error {
	if m.config.Listen != next.Listen || m.config.StateDir != next.StateDir || m.config.API.WebConfig != next.API.WebConfig || !m.config.HA.Same(next.HA) {
		return errors.New("a change of listen, state_dir, ha or api.web_config takes a restart")
	}
	if !m.awaitLull(ctx) {
		return errors.New("a move is waiting for Connect, a hook or a restart command, which a reload would cut short: try again")
	}
	if m.team == nil && slices.ContainsFunc(m.clusters, func(c *cluster) bool { return c.decision.Load().Unstored }) || slices.ContainsFunc(m.redis, (*redisWatch).unstored) {
		return errors.New("the state cannot be saved, and a reload would lose what is only in memory")
	}
	return m.Abandons(next)
}

// awaitLull reports whether all that acts has been answered in time, and the loops have taken those answers in.
func (m *Monitor) awaitLull(ctx context.Context) bool {
	if m.writing.Load() == 0 {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, lullLimit)
	defer cancel()
	var quietSince time.Time
	for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		switch {
		case m.writing.Load() > 0:
			quietSince = time.Time{}
		case quietSince.IsZero():
			quietSince = time.Now()
		case !slices.ContainsFunc(m.clusters, func(c *cluster) bool { return c.lap.last.Load().Before(quietSince) }):
			return true
		}
	}
	return false
}

// Abandons says which connector a move has stopped that a monitor with that config would never resume, or is nil.
func (m *Monitor) Abandons(next *configs.Config) error {
	for _, connector := range m.Stopped() {
		connect, name := connector.ID.Split()
		if !slices.ContainsFunc(next.Clusters, func(c configs.Cluster) bool { return c.Name == connector.Cluster }) ||
			!slices.ContainsFunc(next.Connect, func(c configs.Connect) bool { return c.Name == connect }) || *next.OverrideFor(name).Ignore {
			return fmt.Errorf("a move has stopped %s, and the new config would leave it so: let the move end first", connector.Name)
		}
	}
	return nil
}

// Stopped lists the connectors that a move has stopped, or is about to.
func (m *Monitor) Stopped() (stopped []model.ConnectorReport) {
	for _, c := range m.clusters {
		d := c.decision.Load()
		for _, connector := range d.Connectors {
			if d.Stopped[connector.ID] {
				stopped = append(stopped, connector)
			}
		}
	}
	return stopped
}

// CountOn starts the tallies where an ended monitor's stand, so that a reload resets no counter. It must be called before Restore.
func (m *Monitor) CountOn(ended *Monitor) { m.tallies.counts = ended.Tallies() }
