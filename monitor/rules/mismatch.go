package rules

import (
	"maps"
	"slices"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/schema"
	"cdcwatch/monitor/rules/topology"
)

// explainPatience is how long a connector gets to reach a logged statement where no binlog can show that there is one.
const explainPatience = time.Minute

// shapes is what one look knows of a connector's tables.
type shapes struct {
	// confirmed are the mismatches that no logged statement explains, and unexplained those where no binlog tells.
	confirmed, unexplained []schema.Mismatch
	// doubted holds the hosts about which there is more to learn.
	doubted []*topology.Host
}

// compareShapes tells the unlogged changes from those that the connector has yet to reach.
func (c *connector) compareShapes() {
	if c.comparisons == nil {
		c.comparisons = schema.Comparisons{}
	}
	maps.DeleteFunc(c.Unlogged, func(id model.HostID, _ []model.Table) bool { return c.view.Hosts[id] == nil })
	for _, h := range c.view.Where((*topology.Host).Reachable) {
		outdated, certain := c.tables.Outdated(h, c.Capture)
		c.shapes.confirmed = append(c.shapes.confirmed, outdated...)
		if !c.History.Known() || !c.tables.Catalog(h).Known() || !c.compareWithHistory(h) || !certain {
			c.shapes.doubted = append(c.shapes.doubted, h)
		}
	}
	for _, m := range c.shapes.confirmed {
		c.tables.Remember(m)
	}
}

// compareWithHistory reports whether all that differs on h is known, and known to be unlogged.
func (c *connector) compareWithHistory(h *topology.Host) bool {
	comparison := c.tables.Compare(c.comparisons, &c.History.Value, h)
	c.Unlogged.Keep(h, comparison.Mismatches)
	if open := slices.DeleteFunc(slices.Clone(comparison.Mismatches), c.Unlogged.Has); len(open) > 0 {
		c.explain(h, open)
	}
	for _, m := range comparison.Mismatches {
		if c.Unlogged.Has(m) {
			c.shapes.confirmed = append(c.shapes.confirmed, m)
		}
	}
	return comparison.Hidden == nil && len(c.Unlogged[h.ID]) == len(comparison.Mismatches)
}

// premature reports whether the history may only be ahead of what the host was last seen to have run.
func (c *connector) premature(m schema.Mismatch) bool {
	h, master, streamed := m.Host, c.view.Primary, c.History.Value.Tables[m.Table].Streamed
	// A single look checks each host once, and may read the history after that.
	stale := func(h *topology.Host) bool {
		return !c.view.Policy.OneLook && !c.tables.Catalog(h).At.After(c.historyGrew)
	}
	switch {
	case stale(h) || streamed && c.tables.Altering(h, m.Table):
		return true
	case slices.Contains(c.answer.Hosts(), h):
		return false
	case master == nil || !c.tables.Catalog(master).Known() || stale(master):
		return true
	}
	// The connector may have read the statement where it is, before h has run it.
	return c.tables.Unapplied(m, &c.History.Value)
}

// explain looks in h's binlog for the statements behind its mismatches.
func (c *connector) explain(h *topology.Host, mismatches []schema.Mismatch) {
	history := &c.History.Value
	c.historyWanted = model.Later(c.historyWanted, model.Later(c.tables.Changed(h), c.view.Now.Add(-5*time.Second)))
	if mismatches = slices.DeleteFunc(mismatches, c.premature); len(mismatches) == 0 {
		return
	}
	from, asOf := c.explainFrom(h, mismatches)
	c.historyWanted = model.Later(c.historyWanted, asOf)
	scan := model.Fact[model.Scan]{At: c.view.Now, Fault: &model.Fault{}}
	if from.Exists() && c.tables.Catalog(h).Value.Grants.Binlog {
		scan = c.scan(h.Query(model.ScanShapes, from), c.tables.Changed(h))
	}
	if scan.At.IsZero() || c.History.At.Before(asOf) {
		c.Hurry = c.Hurry || !c.view.Lasted(c.tables.Changed(h), justRead)
		return
	}
	for _, m := range mismatches {
		switch {
		case scan.Known() && c.tables.Logged(m, history, scan.Value):
		case scan.Known() && scan.Value.Complete:
			c.Unlogged.Add(m)
			c.Store = true
		case c.view.Lasted(c.tables.Since(h, m.Table).At, explainPatience):
			c.shapes.unexplained = append(c.shapes.unexplained, m)
		}
	}
}

// explainFrom returns a point of h's binlog from before the statements, and how new the history must be to go with it.
func (c *connector) explainFrom(h *topology.Host, mismatches []schema.Mismatch) (from model.Mark, asOf time.Time) {
	for _, m := range mismatches {
		change := c.tables.Since(h, m.Table)
		if !change.Before.Exists() {
			return c.readUpTo(h), model.Later(c.tables.Changed(h), c.offsetMoved)
		}
		if asOf = model.Later(asOf, change.At); !from.Exists() || from.Covers(change.Before) {
			from = change.Before
		}
	}
	return from, asOf
}

// readUpTo returns a point of h's binlog that the connector has passed, if one is known.
func (c *connector) readUpTo(h *topology.Host) model.Mark {
	mark := c.Offset.Value.Mark()
	if latest := c.History.Value.Latest; !c.Offset.Value.Exists() && c.Offset.Known() && len(latest) > 0 {
		mark = model.Mark{Host: c.Anchorage.Host, Position: latest[len(latest)-1].Position, Executed: latest[len(latest)-1].GTIDs}
	}
	if !mark.Executed.Empty() {
		// What is purged, or lost with a master, must not keep the server from answering.
		mark.Executed = mark.Executed.Minus(mark.Executed.Minus(h.Server.Executed).Of(h.ID)).Union(h.Server.Purged)
	}
	if carried, found := c.view.Carry(mark, h); found {
		return carried.Mark
	}
	return model.Mark{}
}

// scan returns an answer from since or later, or else the zero fact, and asks when that is due.
func (c *connector) scan(query model.ScanQuery, since time.Time) model.Fact[model.Scan] {
	scan, due := c.Scans.Since(query, since, c.view.Now)
	if due {
		c.scans = append(c.scans, query)
	}
	return scan
}

// misread lists the confirmed mismatches on the hosts that it reads, may be reading, or last read.
func (c *connector) misread() []schema.Mismatch {
	if len(c.shapes.confirmed) == 0 {
		return nil
	}
	sources := c.sources()
	return slices.DeleteFunc(slices.Clone(c.shapes.confirmed), func(m schema.Mismatch) bool { return !slices.Contains(sources, m.Host) })
}

func (c *connector) silent(m schema.Mismatch) bool { return m.Silent(c.Debezium) }

// outdated lists the hosts that have an old shape, which no policy allows.
func (c *connector) outdated() (hosts []*topology.Host) {
	for _, m := range c.shapes.confirmed {
		if m.Master != nil && !slices.Contains(c.Policy.Waive, model.GateShape) {
			hosts = append(hosts, m.Host)
		}
	}
	return hosts
}
