package monitor

import (
	"context"
	"sync"
	"time"
)

const (
	// looksAtOnce bounds the looks under way. Without it, a daemon that is short of CPU would miss its own
	// deadlines, take that for trouble on the servers, and look more often still.
	looksAtOnce = 32
	// longestPlace keeps looks that wait for frozen hosts from holding up the rest.
	longestPlace = 500 * time.Millisecond
	longestQueue = stuck / 2
)

// queue admits looks in the order in which they came.
type queue slots

// enter waits for a place, and returns what leaves it.
func (q queue) enter() (leave func()) { return q.hold(slots(q).take()) }

func (q queue) hold(release func()) (leave func()) {
	release = sync.OnceFunc(release)
	timer := time.AfterFunc(longestPlace, release)
	return func() {
		timer.Stop()
		release()
	}
}

// lineUp waits until the cluster may take a look that is merely due. A pulse that shows a change, or a command, ends the wait.
func (c *cluster) lineUp(ctx context.Context) (leave func()) {
	q, began := c.monitor.queue, time.Now()
	defer func() { c.hosts.queued = time.Since(began) }()
	select {
	case q <- struct{}{}:
		return q.hold(func() { <-q })
	case command := <-c.commands:
		c.pending = append(c.pending, command)
	case <-c.hosts.changed:
	case <-time.After(longestQueue):
	case <-c.seat.changed():
	case <-ctx.Done():
	}
	return func() {}
}
