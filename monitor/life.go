package monitor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"cdcwatch/configs"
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

// MakeWayFor says why a monitor with that config must not take over, or else waits for a good moment.
func (m *Monitor) MakeWayFor(ctx context.Context, next *configs.Config) error {
	lull, cancel := context.WithTimeout(ctx, lullLimit)
	defer cancel()
	repeat(lull, func(context.Context) time.Duration {
		if m.writing.Load() == 0 {
			cancel()
		}
		return 10 * time.Millisecond
	})
	if m.config.Listen != next.Listen || m.config.StateDir != next.StateDir || m.config.API.WebConfig != next.API.WebConfig {
		return errors.New("a change of listen, state_dir or api.web_config takes a restart")
	}
	for _, c := range m.clusters {
		d := c.decision.Load()
		if d.Unstored {
			return errors.New("the state cannot be saved, and a reload would lose what is only in memory")
		}
		for _, connector := range d.Connectors {
			connect, name := connector.ID.Split()
			watched := slices.ContainsFunc(next.Clusters, func(c configs.Cluster) bool { return c.Name == connector.Cluster }) &&
				slices.ContainsFunc(next.Connect, func(c configs.Connect) bool { return c.Name == connect }) && !*next.OverrideFor(name).Ignore
			if d.Stopped[connector.ID] && !watched {
				return fmt.Errorf("a move has stopped %s, and the new config would leave it so: let the move end first", connector.Name)
			}
		}
	}
	return nil
}
