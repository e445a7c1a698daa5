package gate

import (
	"fmt"
	"slices"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/topology"
)

const byHand = "Stop it, set its offset to the start of a transaction on the landing host that it has emitted, and waive this gate. Or take a new snapshot."

// These pace the reads for a connector that has yet to be stopped. A seek can miss on a host that is a moment behind.
const (
	aheadEvery = time.Minute
	seekEvery  = 10 * time.Second
)

// Positional reports whether the connector finds its place on h by file and position.
func (c Case) Positional(h *topology.Host) bool {
	return !h.Server.GTID && c.Offset.Value.GTIDs.Empty()
}

// place finds where the connector starts on the route's host.
func (r *route) place() model.Verdict {
	if r.Positional(r.host) {
		return r.placeByPosition()
	}
	kept, history := r.survivors().GTIDs, r.Connector.History
	if r.Resend != nil && !r.Resend.From.Executed.Empty() && !r.Plain() {
		if again := kept.After(r.Resend.From.Executed); !again.Empty() {
			// A MariaDB GTID names its server too, so only one that a host has logged will do.
			if from := r.Resend.From.Executed.AsOffset(); !r.Connector.MariaDB {
				kept = kept.Minus(again)
			} else if from.After(kept).Empty() {
				kept = from
			} else {
				return refuse("the offset is behind the rows that came out wrong in one GTID domain, and past them in another", r.giveUpResend())
			}
			r.repeats = "it sends again what it read since " + r.Resend.Since.UTC().Format(time.RFC3339) + ", and a moment before"
		}
	}
	r.start = model.Mark{Host: r.host.ID, Executed: kept}
	if !kept.Empty() && history.Known() && !r.NeedsHistory() && !r.wanted(history.Value.First.GTIDs).After(kept).Empty() {
		return r.needRepair("the schema history begins after the offset, so a start would replay none of it")
	}
	return pass()
}

// origin is the offset's place, or an earlier offset's where it is not known whose binlog this one lies in.
func (r *route) origin() model.Offset {
	if r.Offset.Value.Host == "" {
		return r.Anchor
	}
	return r.Offset.Value
}

func (r *route) placeByPosition() model.Verdict {
	h, offset := r.host, r.origin()
	source := r.View.Hosts[offset.Host]
	r.special = true
	switch {
	case !r.Offset.Known():
		return unknown("without the offset, no position can be found", "")
	case !r.Offset.Value.Exists() && (r.Final || r.onlySource(h)):
		return pass()
	case !r.Offset.Value.Exists():
		return wait("without GTID a position is found from the offset, and none is committed yet", "Wait for Connect's next offset flush.")
	case offset.Host == "":
		return r.unproved("GTID is off, and it is not known in which host's binlog the offset " + r.Offset.Value.String() + " lies")
	case source != nil && (source.Trail.Reset.After(r.Arrival) || r.fresh(source) && offset.Position.Compare(source.Server.Binlog.Position) > 0):
		return refuse(fmt.Sprintf("the binlog of %s no longer has the offset %s: it has been reset", source, offset), byHand)
	case source != h && r.Plain():
		return refuse("GTID is off, and a task restart cannot give the connector a position on another host", byHand)
	}
	if r.start = offset.Mark(); source != h {
		if verdict := r.cross(source, offset); verdict.Outcome.Blocks() {
			return verdict
		}
	}
	if r.Resend != nil && r.Resend.From.Exists() && !r.Plain() {
		from, found := r.View.Carry(r.Resend.From, h)
		if !found {
			return refuse(fmt.Sprintf("no checkpoint shows where on %s the rows begin that must be sent again", h), r.giveUpResend())
		} else if !from.Covers(r.start) {
			r.start, r.repeats = from.Mark, "it sends again what it read since "+r.Resend.Since.UTC().Format(time.RFC3339)+", and a moment before"
		}
	}
	if r.gone(r.start) {
		return refuse(fmt.Sprintf("%s has purged %s, which a start there needs", h, r.start.Position.File), "Point the connector's name at a host that still has those binlogs.")
	}
	if record, skipped := r.unreplayed(r.start); skipped && !r.start.Same(offset.Mark()) {
		return r.needRepair(fmt.Sprintf("the position %s on %s does not sort after the schema history's record at %s", r.start, h, record.Position))
	}
	return pass()
}

// unproved waits for a connector that streams: its next offset may have the proof.
func (r *route) unproved(evidence string) model.Verdict {
	if r.Sound {
		return wait(evidence, "Wait for Connect's next offset flush. If its tables are quiet, set heartbeat.interval.ms or write to one.")
	}
	return refuse(evidence, byHand)
}

func (r *route) gone(mark model.Mark) bool {
	oldest := model.Position{File: r.Shapes.Catalog(r.host).Value.Oldest}
	return mark.Position.Compare(oldest) < 0
}

// unreplayed finds a record that a start from the mark would leave out: Debezium compares
// file names and positions, whichever hosts they are of.
func (r *route) unreplayed(start model.Mark) (model.HistoryRecord, bool) {
	version, records := r.Connector.Debezium, r.Connector.History.Value.Furthest
	at := slices.IndexFunc(records, func(record model.HistoryRecord) bool {
		switch {
		case record.Streamed && !version.Before(2, 7) && version.Before(3, 7):
			return false // these replay every record that has a server id
		case !record.Position.SameLog(start.Position):
			return !version.Known() || version.Before(3, 7)
		}
		return record.Position.Compare(start.Position) > 0
	})
	if at < 0 {
		return model.HistoryRecord{}, false
	}
	return records[at], true
}

func (r *route) usable(mark model.Mark) bool {
	_, skipped := r.unreplayed(mark)
	return !r.gone(mark) && !skipped
}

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

func (r *route) giveUpResend() string {
	return fmt.Sprintf("Point its name at the master. Or run `%s` to do without those rows, and snapshot the table again afterwards.", model.CommandFor(model.CommandAck, r.Connector.Name))
}
