package rules

import (
	"slices"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/topology"
)

const (
	// writesEvery paces the binlog reads that tell a quiet connector from a stuck one.
	writesEvery = 20 * time.Second
	// deliveryPatience is how long a row may take to show in a topic that is watched, and
	// commitPatience, which outlasts two of Connect's default flushes, how long to show in the offset.
	deliveryPatience = 15 * time.Second
	commitPatience   = 150 * time.Second
	// backlogPatience is for a connector that is still being sent a backlog, which may hold none of its rows for long.
	backlogPatience = 10 * time.Minute
)

// unsent is a change of a captured table that was logged after from, and found at seen.
type unsent struct {
	host       model.HostID
	table      model.Table
	from, seen time.Time
	overdue    bool
}

// window is a stretch of one host's binlog that is being searched for changes.
type window struct {
	query model.ScanQuery
	// from is a time before its start was logged, and asked when the search began.
	from, asked time.Time
}

// watched reports whether every record of the connector would be seen in Kafka. A transform may send one to a topic that is not known yet.
func (c *connector) watched() bool { return c.Delivery.Known() && (c.Heartbeats || !c.Transforms) }

// progress is when the connector was last seen to deliver, or to begin anew.
func (c *connector) progress() time.Time {
	at := model.Later(model.Later(c.Delivery.Value.Data, c.Delivery.Value.Heartbeat), c.answer.Since)
	if !c.watched() {
		return model.Later(at, c.offsetMoved)
	}
	return at
}

// watchDelivery looks for rows that the connector's host has logged and Kafka has not got.
func (c *connector) watchDelivery() {
	h := c.answer.Host
	if h == nil || !c.Status.Value.Running() || c.Move != nil || c.outage() != "" || c.view.Policy.OneLook || c.Emits == model.EmitsUnknown && !c.Heartbeats {
		c.unsent = nil
		return
	}
	progress := model.Later(c.progress(), c.Delivery.Value.Watched)
	if u := c.unsent; u != nil && (u.host != h.ID || progress.After(u.from)) {
		c.unsent = nil
	}
	if c.unsent == nil && c.view.Lasted(progress, deliveryPatience) {
		c.unsent = c.findUnsent(h, progress)
	}
	if c.unsent == nil {
		return
	}
	patience, checked := deliveryPatience, c.Delivery.At
	if !c.watched() {
		patience, checked, c.eager = commitPatience, c.Offset.At, true
	}
	if !c.Heartbeats && slices.ContainsFunc(h.Server.Threads, func(t model.Thread) bool { return t.User == c.User && t.Sending }) {
		patience = backlogPatience
	}
	c.unsent.overdue = c.unsent.overdue || checked.Sub(c.unsent.seen) >= patience && c.Offset.Known()
	if c.stalled() {
		c.raise(model.Stalled.About(c.Name, "it is attached to %s and RUNNING, and %s has changed there since %s, but nothing has reached Kafka",
			h, c.unsent.table, c.unsent.from.UTC().Format(time.RFC3339)).Then(c.advice(model.Stalled)))
	}
}

func (c *connector) stalled() bool { return c.unsent != nil && c.unsent.overdue }

func (c *connector) findUnsent(h *topology.Host, progress time.Time) *unsent {
	w, scan := c.writesOn(h, progress)
	if !scan.Known() || w.from.Before(progress) {
		return nil
	}
	for _, run := range scan.Value.Runs {
		// A table that the history lacks may be left out in a way that cdcwatch cannot evaluate.
		_, recorded := c.History.Value.Tables[run.Table]
		if recorded && !c.Databases.Opaque && !c.Tables.Opaque && run.Table.String() != c.Signals && (run.Inserts || c.Emits == model.EmitsAll || c.Heartbeats) {
			return &unsent{host: h.ID, table: run.Table, from: w.from, seen: scan.Arrived()}
		}
	}
	return nil
}

// writesOn returns the latest search of h's binlog, which all its silent connectors share, and begins the next when that is due.
func (l *look) writesOn(h *topology.Host, silentSince time.Time) (window, model.Fact[model.Scan]) {
	if l.memory.windows == nil {
		l.memory.windows = map[model.HostID]window{}
	}
	w, scan := l.memory.windows[h.ID], l.facts.Writes[h.ID]
	if !scan.Value.Query.Same(w.query) {
		scan = model.Fact[model.Scan]{}
	}
	if l.view.Now.Sub(w.asked) < writesEvery || !l.tables.Catalog(h).Value.Grants.Binlog {
		return w, scan
	}
	// The windows overlap by a sample, so that nothing falls between them.
	begin := model.Later(model.Later(w.asked.Add(-2*time.Second), l.view.Now.Add(-2*writesEvery)), silentSince)
	if at := slices.IndexFunc(h.Samples, func(s topology.Sample) bool { return !s.At.Before(begin) }); at >= 0 && h.Samples[at].Position != h.Server.Binlog.Position {
		next := window{h.Query(model.ScanWrites, model.Mark{Position: h.Samples[at].Position}), h.Samples[at].At, l.view.Now}
		l.memory.windows[h.ID], l.Searches = next, append(l.Searches, next.query)
	}
	return w, scan
}
