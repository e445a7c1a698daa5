package topology

import (
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

const (
	checkpointLife = 35 * 24 * time.Hour
	// thinning bounds the gap between two checkpoints to this fraction of their age, which keeps some 150.
	thinning = 8
)

// Checkpoint ties a replica's binlog to its source's, where no GTID does. It is true by the order of the
// readings alone: Applied was read before Own, and Received after it.
type Checkpoint struct {
	At     time.Time    `json:"at"`
	Source model.HostID `json:"source"`
	// The replica had logged, before Own, all of its source's binlog up to Applied and nothing past Received.
	Applied  model.Position `json:"applied,omitzero"`
	Own      model.Position `json:"own"`
	Received model.Position `json:"received"`
}

// Trail is what is known of a host's binlog without GTID.
type Trail struct {
	Checkpoints []Checkpoint `json:"checkpoints,omitempty"`
	// Own and Applied are from the last reading, which had arrived by Seen.
	Own     model.Position `json:"own,omitzero"`
	Applied model.Mark     `json:"applied,omitzero"`
	Seen    time.Time      `json:"seen,omitzero"`
	// Reset is when its binlog was last seen to start over.
	Reset time.Time `json:"reset,omitzero"`
	// Passed is the most that a replica was seen to receive of it. Closed is set if that was seen after its death.
	Passed model.Position `json:"passed,omitzero"`
	Closed bool           `json:"closed,omitempty"`
}

func (v *View) recordTrail(h *Host) {
	trail, own := &h.Trail, h.Server.Binlog.Position
	if !h.Reachable() || h.Server.GTID || !h.ReadAt.After(trail.Seen) {
		return
	}
	if trail.Own.File != "" && (!own.SameLog(trail.Own) || own.Compare(trail.Own) < 0) {
		*trail = Trail{Reset: v.Now}
		for _, other := range v.All {
			other.Trail.Checkpoints = slices.DeleteFunc(other.Trail.Checkpoints, func(c Checkpoint) bool { return c.Source == h.ID })
			other.Trail.Applied = model.Mark{}
		}
	}
	before := trail.Applied
	trail.Own, trail.Applied, trail.Seen = own, model.Mark{}, v.Now
	if len(h.Server.Links) != 1 {
		return
	}
	link := h.Server.Links[0]
	source := v.Hosts[link.SourceID]
	if source == nil || source != v.source(link) || link.Received.File == "" {
		return
	}
	if link.Received.Compare(source.Trail.Passed) > 0 {
		source.Trail.Passed = link.Received
	}
	source.Trail.Closed = !link.Connected && !source.Reachable()
	// A host that is being promoted logs writes of its own, which its source has not got.
	follows := h.Server.ReadOnly || h.Role == model.RoleReplica && v.Unsettled == ""
	if !working(link) || !follows || !h.Server.Binlog.LogsReplicated || !h.Server.Binlog.Enabled {
		return
	}
	trail.Applied = model.Mark{Host: source.ID, Position: link.Applied}
	checkpoint := Checkpoint{At: v.Now, Source: source.ID, Own: own, Received: link.Received}
	if before.Host == source.ID {
		checkpoint.Applied = before.Position
	}
	trail.add(checkpoint)
}

func (t *Trail) add(next Checkpoint) {
	if n := len(t.Checkpoints); n > 0 {
		last := t.Checkpoints[n-1]
		if last.At = next.At; last == next {
			return
		}
	}
	all, kept := append(t.Checkpoints, next), 0
	for i, c := range all {
		age := next.At.Sub(c.At)
		// The first with a source leads only from there, so the second is kept for the way back.
		between := kept > 0 && i+1 < len(all) && all[kept-1].Source == c.Source && all[i+1].Source == c.Source &&
			(all[kept-1].Applied.File != "" || kept > 1 && all[kept-2].Source == c.Source)
		if age < checkpointLife && (!between || all[i+1].At.Sub(all[kept-1].At) > age/thinning) {
			all[kept] = c
			kept++
		}
	}
	t.Checkpoints = all[:kept]
}

// Carried is a point in one host's binlog, found from a point in another's.
type Carried struct {
	model.Mark
	// At is the time of the oldest checkpoint that was needed.
	At time.Time
}

// Carry returns the latest point of h's binlog that is known to have nothing before it but what precedes the mark.
func (v *View) Carry(mark model.Mark, h *Host) (Carried, bool) {
	if !mark.Executed.Empty() {
		return Carried{Mark: model.Mark{Host: h.ID, Executed: mark.Executed}}, true
	}
	best := map[model.HostID]Carried{mark.Host: {Mark: mark, At: v.Now}}
	improved := mark.Host != h.ID
	follow := func(from model.HostID, past model.Position, to model.HostID, at model.Position, when time.Time) {
		origin, reached := best[from]
		if reached && to != mark.Host && past.SameLog(origin.Position) && past.Compare(origin.Position) <= 0 && at.Compare(best[to].Position) > 0 {
			if origin.At.Before(when) {
				when = origin.At
			}
			best[to], improved = Carried{model.Mark{Host: to, Position: at}, when}, true
		}
	}
	for hops := 0; improved && hops < len(v.All); hops++ {
		improved = false
		for _, replica := range v.All {
			for _, c := range slices.Backward(replica.Trail.Checkpoints) {
				follow(c.Source, c.Received, replica.ID, c.Own, c.At)
				follow(replica.ID, c.Own, c.Source, c.Applied, c.At)
			}
		}
	}
	carried, found := best[h.ID]
	return carried, found && mark.Exists()
}

// Covers reports whether all that precedes o is known to precede m too, whichever hosts they are of.
func (v *View) Covers(m, o model.Mark) bool {
	if h := v.Hosts[o.Host]; h != nil && m.Executed.Empty() {
		carried, found := v.Carry(m, h)
		return found && carried.Covers(o)
	}
	return m.Covers(o)
}

// Query asks h about its binlog from a mark. The read begins at a position that h itself has named:
// a server takes the bytes at any other for an event's length.
func (h *Host) Query(kind model.ScanKind, from model.Mark) model.ScanQuery {
	from.Host = h.ID
	query := model.ScanQuery{Kind: kind, Address: h.Address, From: from, Lead: model.FirstEvent}
	offer := func(p model.Position) {
		if p.File == from.Position.File && p.Pos <= from.Position.Pos {
			query.Lead = max(query.Lead, p.Pos)
		}
	}
	for _, sample := range h.Samples {
		if sample.At.After(h.Trail.Reset) {
			offer(sample.Position)
		}
	}
	for _, c := range h.Trail.Checkpoints {
		offer(c.Own)
	}
	return query
}
