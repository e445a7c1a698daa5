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
	// A waiver vouches for the offset as it stands.
	if r.Offset.Value.Host == "" && !slices.Contains(r.Waive, model.GatePosition) {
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
		verdict := r.needRepair(fmt.Sprintf("the position %s on %s does not sort after the schema history's record at %s", r.start, h, record.Position))
		if r.successor != nil && verdict.Outcome.Blocks() && record.Position.SameLog(r.start.Position) {
			verdict.NextStep = fmt.Sprintf("Run FLUSH LOCAL BINARY LOGS on %s until its file is past %s. Otherwise the move there will need --repair.", h, record.Position.File)
		}
		return verdict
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

func (r *route) giveUpResend() string {
	return fmt.Sprintf("Point its name at the master. Or run `%s` to do without those rows, and snapshot the table again afterwards.", model.CommandFor(model.CommandAck, r.Connector.Name))
}
