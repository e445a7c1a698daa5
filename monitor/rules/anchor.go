package rules

import (
	"fmt"
	"slices"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/topology"
)

// lapse is how long a connector may be out of sight before it may have read another host and lost that stream too.
const lapse = 30 * time.Second

// Anchorage is how cdcwatch knows, without GTID, in which host's binlog an offset lies.
type Anchorage struct {
	// Host is the one that the task reads or was sent to, since Arrival. Offsets that are read from Trusted on are its.
	Host    model.HostID `json:"host,omitempty"`
	Arrival time.Time    `json:"arrival,omitzero"`
	Trusted time.Time    `json:"trusted,omitzero"`
	// Seen is the last look that knew it to read no other host. It is zero once that chain is broken.
	Seen time.Time `json:"seen,omitzero"`
	// Anchor is the last offset whose host is known, and Written the last that a move wrote.
	Anchor  model.Offset `json:"anchor,omitzero"`
	Written model.Offset `json:"written,omitzero"`

	// parked is the offset that someone else's stop left.
	parked model.Offset
}

// positional reports whether it reads by file and position.
func (c *connector) positional() bool {
	for _, h := range c.sources() {
		if !h.ReadAt.IsZero() && !h.Server.GTID && c.Offset.Value.GTIDs.Empty() {
			return true
		}
	}
	return false
}

// anchor follows a connector that has no GTIDs from host to host, and names the host of its offset.
func (c *connector) anchor() {
	if !c.positional() {
		return
	}
	a, now, status := &c.Anchorage, c.view.Now, c.Status.Value
	switch h := c.answer.Host; {
	case h != nil && a.Host == "":
		*a = Anchorage{Host: h.ID, Arrival: now, Seen: now}
	case h != nil && h.ID == a.Host:
		if a.Seen = now; !c.Lost.IsZero() && c.Move == nil && (!c.Debezium.Known() || c.Debezium.Before(3, 7)) {
			c.noteSkipped(fmt.Sprintf("it reconnected to %s by itself, and without GTID that skips the rest of a transaction that was cut", h), a.Anchor)
		}
	case h != nil && c.answer.Since.After(a.Arrival):
		c.noteStray(h)
	case now.Sub(a.Seen) > lapse:
		a.Seen = time.Time{}
	case c.answer.Detached() || h != nil || c.Status.Known() && (status.Halted() || status.Failed()):
		a.Seen = now
	}
	if !c.Offset.Known() || !c.Offset.Value.Exists() {
		return
	}
	if !status.Halted() || c.Move != nil {
		a.parked = model.Offset{}
	} else if c.Offset.KnownSince(c.changed) {
		if a.parked.Exists() && !a.parked.Same(c.Offset.Value) {
			a.Seen = time.Time{} // a person has set it
		}
		a.parked = c.Offset.Value
	}
	offset := &c.Offset.Value
	if offset.Host = c.hostOf(*offset); offset.Host != "" && (c.Move == nil || !c.Move.Stopped()) && (!status.Halted() || offset.Same(a.Written)) && !c.Offset.At.Before(a.Arrival) {
		c.Store = c.Store || a.Anchor.Host != offset.Host
		a.Anchor = *offset
	}
}

func (c *connector) hostOf(offset model.Offset) model.HostID {
	a := &c.Anchorage
	if m := c.Move; m != nil && m.Stopped() {
		// A write that is on its way leaves the one before it in place.
		if at := slices.IndexFunc(m.Written, offset.Same); at >= 0 {
			return m.Written[at].Host
		}
	}
	switch h := c.view.Hosts[a.Host]; {
	case offset.Same(a.Written):
		return a.Written.Host
	case offset.Position == a.Anchor.Position:
		return a.Anchor.Host
	case h == nil || a.Seen.IsZero() || c.Offset.At.Before(a.Trusted) || !offset.Position.SameLog(h.Server.Binlog.Position):
	case a.Anchor.Host == h.ID && offset.Position.Compare(a.Anchor.Position) < 0:
	case !h.ReadAt.After(c.Offset.Arrived()) || offset.Position.Compare(h.Server.Binlog.Position) <= 0:
		return h.ID
	}
	return ""
}

// noteStray deals with a connector that has turned up on a host that it was not sent to.
func (c *connector) noteStray(h *topology.Host) {
	a := &c.Anchorage
	if c.Store = true; a.Anchor.Host == h.ID {
		a.Host, a.Arrival, a.Trusted, a.Seen = h.ID, c.view.Now, c.view.Now, c.view.Now
		return
	}
	gap := fmt.Sprintf("up to %s there", h.Server.Binlog.Position)
	if from, found := c.view.Carry(a.Anchor.Mark(), h); found {
		gap = fmt.Sprintf("between %s and %s there", from.Position, h.Server.Binlog.Position)
	}
	c.noteSkipped(fmt.Sprintf("without GTID it went from %s to %s and read on at the old host's position, so it may have skipped any rows %s",
		topology.Describe(c.view.Hosts[a.Host]), h, gap), a.Anchor)
	// Until the next flush, a new offset may still be the old host's.
	a.Host, a.Arrival, a.Trusted, a.Seen, a.Written = h.ID, c.view.Now, c.view.Now.Add(flushPatience), c.view.Now, model.Offset{}
}

// sentTo records the start of a task from an offset that a move has placed.
func (a *Anchorage) sentTo(target model.Offset, landing model.HostID, now time.Time) {
	if target.Exists() && target.GTIDs.Empty() {
		target.Host = landing
		*a = Anchorage{Host: landing, Arrival: now, Trusted: now, Seen: now, Anchor: target, Written: target}
	}
}

// noteOverrun finds an offset past all that the replicas got from a master that died.
func (c *connector) noteOverrun(offset model.Offset) {
	h := c.view.Hosts[offset.Host]
	if h == nil || !h.Deposed || h.Trail.Passed.File == "" || offset.Position == c.OverrunAt {
		return
	}
	if order := offset.Position.Compare(h.Trail.Passed); order > 0 || order == 0 && offset.Rows > 0 {
		c.Overrun = fmt.Sprintf("it read the old master %s up to %s, and the replicas got it only up to %s: unless MHA saved the rest, Kafka holds rows that the database does not", h, offset.Position, h.Trail.Passed)
		if !h.Trail.Closed {
			c.Overrun = fmt.Sprintf("it read the old master %s up to %s, and cdcwatch last saw the replicas at %s: Kafka may hold rows that the database does not", h, offset.Position, h.Trail.Passed)
		}
		c.OverrunAt = offset.Position
		c.countPhantomEpisode()
	}
}
