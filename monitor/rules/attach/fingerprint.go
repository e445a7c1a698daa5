package attach

import (
	"slices"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/topology"
)

const (
	// maxWalk bounds the bytes that a server is asked to list.
	maxWalk = 4 << 20
	// clockSkew is allowed between the master's clock, which dates an offset, and ours.
	clockSkew = 2 * time.Second
)

// fingerprint fixes r on the one host whose binlog fits its offset. It returns
// the walks that could decide between several.
func (g *Group) fingerprint(r Reader) []model.Walk {
	offset := r.Offset.Value
	if !r.Offset.Known() || !offset.Exists() || offset.InSnapshot {
		return nil
	}
	hosts := g.view.Where(func(h *topology.Host) bool { return !samplesRuleOut(r, h) && !walkRulesOut(r, h) })
	if len(hosts) != 1 {
		return plannedWalks(r, hosts)
	}
	// The connector read from there at some time after both the event's and the last sample before it.
	at := offset.Time.Add(-clockSkew)
	if before := samplesBefore(hosts[0], offset.Position); before > 0 && hosts[0].Samples[before-1].Position != offset.Position {
		at = model.Later(at, hosts[0].Samples[before-1].At)
	}
	if fix := g.memory.Fixes[r.ID]; fix == nil || at.After(fix.At) && (!fix.Labelled || fix.Host != hosts[0].ID) {
		g.memory.Fixes[r.ID] = &Fix{Host: hosts[0].ID, At: at, How: Fingerprint}
	}
	return nil
}

// samplesBefore counts the samples at or before a position.
func samplesBefore(h *topology.Host, position model.Position) int {
	if after := slices.IndexFunc(h.Samples, func(s topology.Sample) bool { return s.Position.Compare(position) > 0 }); after >= 0 {
		return after
	}
	return len(h.Samples)
}

// unfiltered reports whether the offset's GTIDs are all that the connector has read.
func unfiltered(r Reader) bool {
	return !r.Offset.Value.GTIDs.Empty() && r.Sources.Key == ""
}

func samplesRuleOut(r Reader, h *topology.Host) bool {
	offset, now := r.Offset.Value, h.Server.Binlog.Position
	if h.ReadAt.IsZero() {
		return false
	}
	if !now.SameLog(offset.Position) || h.ReadAt.After(r.Offset.At.Add(ageError)) && offset.Position.Compare(now) > 0 {
		return true
	}
	before := samplesBefore(h, offset.Position)
	if !unfiltered(r) {
		return offset.GTIDs.Empty() && offset.Events > 0 && !offset.Time.IsZero() &&
			before < len(h.Samples) && h.Samples[before].At.Before(offset.Time.Add(-time.Second-clockSkew))
	}
	if before > 0 && !h.Samples[before-1].Executed.After(offset.GTIDs).Empty() {
		return true
	}
	// A position is published a moment before its GTID, so the first sample past the offset proves nothing.
	if second := before + 1; second < len(h.Samples) {
		executed := h.Samples[second].Executed
		return offset.GTIDs.Contains(executed) && !executed.Equal(offset.GTIDs)
	}
	return false
}

func findWalk(r Reader, h *topology.Host) (model.Walk, bool) {
	at := slices.IndexFunc(r.Walks.Value, func(w model.Walk) bool { return w.Host == h.ID && w.To == r.Offset.Value.Position })
	if at < 0 {
		return model.Walk{}, false
	}
	return r.Walks.Value[at], true
}

func walkRulesOut(r Reader, h *topology.Host) bool {
	walk, _ := findWalk(r, h)
	if !walk.Done {
		return false
	}
	read := r.Offset.Value.GTIDs
	return !walk.Boundary || unfiltered(r) && (!walk.Before.After(read).Empty() || !walk.Next.Empty() && walk.Next.After(read).Empty())
}

// plannedWalks start only at a true event boundary: a server takes any other position's bytes for a length.
func plannedWalks(r Reader, hosts []*topology.Host) (walks []model.Walk) {
	to, news := r.Offset.Value.Position, false
	for _, h := range hosts {
		from := uint64(model.FirstEvent)
		if before := samplesBefore(h, to); before > 0 && h.Samples[before-1].Position.File == to.File {
			from = h.Samples[before-1].Position.Pos
		}
		if h.Reachable() && to.Pos >= from && to.Pos-from <= maxWalk {
			walks = append(walks, model.Walk{Host: h.ID, Address: h.Address, From: from, To: to})
			_, walked := findWalk(r, h)
			news = news || !walked
		}
	}
	if !news {
		return nil
	}
	return walks
}
