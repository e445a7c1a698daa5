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
	// events numbers its events from its BEGIN, as an offset does.
	events uint64
	// owed is set when the connector may have yet to emit some of it.
	owed bool
}

func (t *transaction) begin(holdsOffset bool) {
	t.holdsOffset, t.events = holdsOffset, 0
}

// takeCaptured notes an event with captured rows. whole is called only if the offset lies in it.
func (t *transaction) takeCaptured(r *run, offset model.ScanQuery, whole func() bool) {
	if !slices.Contains(t.runs, r) {
		t.runs = append(t.runs, r)
	}
	if !t.holdsOffset || t.events > offset.Events || t.events == offset.Events && !whole() {
		t.owed = true
	}
}

func (t *transaction) fingerprint() uint64 {
	if t.print == nil {
		return 0
	}
	return t.print.Sum64()
}
