package monitor

import (
	"context"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// slowPulse is the pace for hosts that take no writes, and for names that no connector dials.
	slowPulse = time.Second
	// commonBeat is that of the loops which have no interval.
	commonBeat = 250 * time.Millisecond
	// sameBeat is how many clusters take their pulses at once. Hundreds would overflow a name server's socket.
	sameBeat = 50
)

// onBeat shortens a pause so that it ends on a beat of the clock, if it spans one. To wake the
// process costs more than most questions do, so all loops wake together.
func onBeat(pause, beat, phase time.Duration) time.Duration {
	now := time.Now().Add(-phase)
	if shortened := now.Add(pause).Truncate(beat).Sub(now); shortened > 0 {
		return shortened
	}
	return pause
}

// phaseOf spreads the beats of a large fleet's clusters over the interval.
func phaseOf(index, clusters int, interval time.Duration) time.Duration {
	beats := (clusters + sameBeat - 1) / sameBeat
	return interval * time.Duration(index%beats) / time.Duration(beats)
}

// rest takes pulses instead of looks, until one shows a change, news comes in, or the next look is due.
func (c *cluster) rest(ctx context.Context, span time.Duration) (urgent bool) {
	interval, due, listings := c.monitor.config.Interval, c.hosts.looked.Add(span), c.listings()
	beats := time.NewTimer(onBeat(interval, interval, c.phase))
	defer beats.Stop()
	for news := false; ; {
		select {
		case apply := <-c.answers:
			apply()
			news = true
		case <-beats.C:
			if latest := c.listings(); !slices.Equal(latest, listings) {
				listings, news = latest, true
			}
			c.hosts.routine = time.Until(due) < interval*3/4 || news && c.stirred()
			if news = false; c.hosts.routine || c.monitor.draining.Load() || !c.hosts.feel(ctx, interval) {
				return false
			}
			c.lap.done()
			beats.Reset(onBeat(interval, interval, c.phase))
		case <-c.hosts.changed:
			return true
		case command := <-c.commands:
			c.pending = append(c.pending, command)
			return true
		case <-c.seat.changed():
			return true
		case <-ctx.Done():
			return true
		}
	}
}

func (c *cluster) listings() (listings []*listing) {
	for _, connect := range c.monitor.connects {
		listings = append(listings, connect.listing.Load())
	}
	return listings
}

func (c *cluster) stirred() bool {
	connectors, _ := c.gatherConnectors()
	return c.memory.Stirs(connectors, c.catalogs.facts(), c.monitor.Holds())
}

// feel takes one pulse, and waits for no answer: one that differs from the last look shows in changed.
// It reports false if the pulse before has not been answered.
func (h *hosts) feel(ctx context.Context, interval time.Duration) bool {
	if h.feeling.Load() > 0 {
		return false
	}
	now := time.Now()
	h.felt = now
	all := now.Sub(h.feltAll) > slowPulse-interval/2
	if all {
		h.feltAll = now
	}
	// Without a master, any host may be the next.
	leaderless := true
	for _, s := range h.servers {
		leaderless = leaderless && !s.writable
	}
	for _, s := range h.servers {
		if s.writable || s.answered && (all || leaderless) {
			h.feelBeside(s.unchanged)
		}
	}
	for endpoint, n := range h.names {
		if all || slices.Contains(h.dialled, endpoint) {
			h.feelBeside(func() bool { return n.Unchanged(ctx) })
		}
	}
	return true
}

func (h *hosts) feelBeside(unchanged func() bool) {
	h.feeling.Add(1)
	go func() {
		defer h.feeling.Add(-1)
		if !unchanged() {
			select {
			case h.changed <- struct{}{}:
			default:
			}
		}
	}()
}

// wake begins a look, and returns for how long pulses have taken the place of looks.
func (p *pulses) wake() (rested time.Duration) {
	select {
	case <-p.changed:
	default:
	}
	if p.felt.After(p.looked) {
		rested = p.felt.Sub(p.looked)
	}
	p.looked = time.Now()
	p.feltAll = p.looked
	return rested
}

// pulses is what hosts keeps between two looks.
type pulses struct {
	// looked is when the last look began. whole is set if all that had answered before answered it in time.
	looked time.Time
	whole  bool
	// queued is how long the next look has waited for its place.
	queued time.Duration
	// routine is set when a rest has ended with no sign of a change on the hosts.
	routine bool
	// dialled holds the names that connectors dial.
	dialled []string
	// felt is the time of the last pulse, and feltAll that of the last which asked everything.
	felt, feltAll time.Time
	feeling       atomic.Int32
	changed       chan struct{}
}
