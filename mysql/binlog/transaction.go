package binlog

import (
	"hash"
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

// transaction is what a scan has seen of one so far.
type transaction struct {
	// print is nil until it has rows or a statement. It covers what replication keeps: origin, time and row bytes.
	print hash.Hash64
	time  time.Time
	runs  []*run
	ddls  []model.DDL

	// holdsOffset is set when it begins at the offset, whose skip counts then apply to it.
	holdsOffset bool
	// counts are two, because MariaDB sends a statement's text only to a connector with include.query.
	counts [2]count
	// unread is set when the connector has yet to read some of it, whatever the counts say.
	unread bool
}

// count numbers a transaction's events from its BEGIN, as an offset does.
type count struct {
	events uint64
	// fits is set when the offset names an event with captured rows, and owed when more of those follow the offset.
	fits, owed bool
}

func (t *transaction) begin(holdsOffset bool) {
	t.holdsOffset, t.counts = holdsOffset, [2]count{}
}

func (t *transaction) countEvent(annotation bool) {
	if t.counts[0].events++; !annotation {
		t.counts[1].events++
	}
}

// takeCaptured notes an event with captured rows. whole is called only if the offset lies in it.
func (t *transaction) takeCaptured(r *run, offset model.ScanQuery, whole func() bool) {
	if !slices.Contains(t.runs, r) {
		t.runs = append(t.runs, r)
	}
	if !t.holdsOffset {
		t.unread = true
		return
	}
	for i := range t.counts {
		switch c := &t.counts[i]; {
		case c.events > offset.Events:
			c.owed = true
		case c.events == offset.Events:
			c.fits, c.owed = offset.Rows > 0, !whole()
		}
	}
}

// owed reports whether the connector may have yet to emit any of it. A count is ruled out if only the other one fits.
func (t *transaction) owed() bool {
	a, b := t.counts[0], t.counts[1]
	return t.unread || a.owed && (a.fits || !b.fits) || b.owed && (b.fits || !a.fits)
}

func (t *transaction) fingerprint() uint64 {
	if t.print == nil {
		return 0
	}
	return t.print.Sum64()
}
