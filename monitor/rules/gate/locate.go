package gate

import (
	"fmt"
	"slices"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/topology"
)

// cross carries the offset over from the host that it belongs to.
func (r *route) cross(source *topology.Host, offset model.Offset) model.Verdict {
	h := r.host
	if source != nil && source.Reachable() && source.Healthy() && h != r.View.Primary && !r.View.Covers(h.Server.Mark(), offset.Mark()) {
		return wait(fmt.Sprintf("%s is not yet known to have applied all that the connector has read from %s", h, source), "Wait for it to catch up.")
	}
	best, found := r.byCheckpoint(offset.Mark())
	if !found && r.forecast && r.View.Policy.OneLook && source != nil && source.Reachable() {
		// A single look has no checkpoint as old as the offset. The daemon keeps those, and a switch needs none.
		best, found = r.byCheckpoint(source.Server.Mark())
	}
	// Reading binlogs only saves repeats, until the checkpoints give no position that will do.
	if r.readable(source) && (r.Final || !found || !r.usable(best.Mark)) {
		ahead, pending := r.ahead(source, offset)
		switch {
		case pending:
			return r.reading(source)
		case ahead.Astray:
			return refuse(fmt.Sprintf("no event starts at the offset %s on %s, which the connector was thought to read", offset, source), byHand)
		}
		// What lies between these two points is of no table that it captures, or has been emitted.
		for _, p := range []point{{offset.Mark(), ahead.First}, {ahead.End, ahead.Next}} {
			located, exists, pending := r.locate(source, p)
			if pending {
				return r.reading(h)
			} else if exists {
				if best, found = located, true; r.usable(best.Mark) {
					break
				}
			}
		}
	}
	if !found {
		return r.unproved(fmt.Sprintf("GTID is off, and no checkpoint ties the offset %s on %s to a position on %s", offset, topology.Describe(source), h))
	}
	r.start, r.repeats = best.Mark, best.repeats
	return pass()
}

// point is a place in the old host's binlog, with the fingerprint of the transaction there if that is known.
type point struct {
	model.Mark
	fingerprint uint64
}

type location struct {
	model.Mark
	repeats string
}

func (r *route) byCheckpoint(mark model.Mark) (location, bool) {
	carried, found := r.View.Carry(mark, r.host)
	repeats := fmt.Sprintf("it sends again what it had read of that host's binlog from %s, a checkpoint of %s", carried.Position, carried.At.UTC().Format(time.RFC3339))
	if last := r.origin().Time; !last.IsZero() {
		repeats += fmt.Sprintf(": about %s of changes", max(last.Sub(carried.At), 0).Round(time.Second)+time.Second)
	}
	return location{carried.Mark, repeats}, found
}

// ahead reads the offset's own host up to the first transaction that is still to be emitted. Where that fails, it is at the offset.
func (r *route) ahead(source *topology.Host, offset model.Offset) (scan model.Scan, pending bool) {
	query := source.Query(model.ScanAhead, r.dumpable(source, offset.Mark()))
	query.Events, query.Rows, query.Keys = offset.Events, offset.Rows, r.Connector.History.Value.Tables
	query.Annotated = r.Connector.IncludesQuery
	fact, pending := r.lastingScan(query, aheadEvery)
	if !fact.Known() || fact.Value.Astray {
		fact.Value.End = offset.Mark()
	}
	return fact.Value, pending
}

// locate finds the point's own transaction on the route's host if it can, and otherwise goes by the checkpoints.
func (r *route) locate(source *topology.Host, p point) (at location, found, pending bool) {
	h := r.host
	at, found = r.byCheckpoint(p.Mark)
	if p.fingerprint == 0 || !r.readable(h) || !source.Server.Binlog.InOrder || !h.Server.Binlog.InOrder {
		return at, found, false
	}
	starts := []model.Position{at.Position}
	if !found || r.gone(at.Mark) {
		starts = slices.Compact([]model.Position{{File: h.Server.Binlog.Position.File, Pos: model.FirstEvent}, {File: r.Shapes.Catalog(h).Value.Oldest, Pos: model.FirstEvent}})
	}
	for i, start := range starts {
		query := h.Query(model.ScanSeek, model.Mark{Position: start})
		query.Fingerprint = p.fingerprint
		seek, pending := r.lastingScan(query, seekEvery)
		if pending {
			return at, false, true
		}
		// Of equal transactions the first is taken. They are of one second, so none lies in an earlier file than this much.
		if seek.Known() && seek.Value.Next == p.fingerprint && (i == len(starts)-1 || seek.Value.Span > time.Minute) {
			return location{seek.Value.End, "that is the very transaction that it was at, so it sends at most that one again"}, true, false
		}
	}
	return at, found, false
}

// dumpable adds the purged transactions that the connector's filter keeps out of its offset, or the server would refuse.
func (r *route) dumpable(h *topology.Host, mark model.Mark) model.Mark {
	if purged := h.Server.Purged; !mark.Executed.Empty() {
		mark.Executed = mark.Executed.Union(purged.Minus(r.wanted(purged)))
	}
	return mark
}

// emitted reports whether the connector is known to have emitted all that precedes a mark of the route's host.
func (r *route) emitted(mark model.Mark) (known, pending bool) {
	offset := r.origin()
	source := r.View.Hosts[offset.Host]
	if mark.Executed = r.wanted(mark.Executed); !r.Positional(r.host) {
		// The skip counts stay: they show whether the open transaction has been emitted whole.
		offset = r.Offset.Value
		if offset.GTIDs = r.survivors().GTIDs; len(r.Sources) == 1 {
			source = r.Sources[0]
		}
	}
	if covered := offset.Exists() && r.View.Covers(offset.Mark(), mark); covered || !offset.Exists() || !r.readable(source) {
		return covered, false
	}
	ahead, pending := r.ahead(source, offset)
	if pending || source == r.host || !r.Positional(r.host) {
		return !pending && ahead.End.Covers(mark), pending
	}
	located, found, pending := r.locate(source, point{ahead.End, ahead.Next})
	return found && located.Covers(mark), pending
}
