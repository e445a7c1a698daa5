package rules_test

import (
	"maps"
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

// topic is a schema history.
type topic struct {
	records []historyRecord
	// cut is how many records Kafka has deleted from its head.
	cut      int
	missing  bool
	expiring string
}

type historyRecord struct {
	model.HistoryRecord
	statement
	at time.Time
	// result is Debezium's tables after the statement.
	result tables
}

func (c *connector) history() *topic { return c.topic(c.HistoryTopic) }

func (c *connector) topic(name string) *topic {
	if c.topics[name] == nil {
		c.topics[name] = &topic{missing: true}
	}
	return c.topics[name]
}

func (c *connector) record(s statement, where model.HistoryRecord, at time.Time) {
	t := c.history()
	c.tables, t.missing = s.on(c.tables), false
	t.records = append(t.records, historyRecord{where, s, at.Truncate(time.Second), c.tables})
}

// recordLive takes a host's tables as they are now, and files them under a place in the stream.
func (c *connector) recordLive(h *host, position model.Position) {
	live, where := h.tables, model.HistoryRecord{Position: position, GTIDs: c.w.visible(c.read), Snapshot: true}
	c.record(statement{edit: func(t tables) { clear(t) }}, where, c.w.now)
	c.record(statement{touches: slices.Collect(maps.Keys(live)), edit: func(t tables) { maps.Copy(t, live) }}, where, c.w.now)
}

func (c *connector) recovers() bool {
	return c.SnapshotMode == "schema_only_recovery" || c.SnapshotMode == "recovery" && !c.Debezium.Before(2, 6)
}

// replay runs the records that seem to precede the offset. Without GTID it compares positions, whichever hosts they are of.
func (c *connector) replay() {
	t := c.history()
	c.tables = nil
	for _, r := range t.records[t.cut:] {
		precedes := r.GTIDs.After(c.read).Empty()
		if c.w.positional {
			precedes = r.Position.Compare(c.committed.Position) <= 0 || r.Streamed && !c.Debezium.Before(2, 7) && c.Debezium.Before(3, 7)
		}
		if precedes {
			c.tables = r.on(c.tables)
		}
	}
}

func (t *topic) state() model.TopicState {
	return model.TopicState{Missing: t.missing, First: int64(t.cut), End: int64(len(t.records)), Expiring: t.expiring}
}

func (c *connector) fold(name string) model.History {
	t := c.topic(name)
	history := model.History{Topic: name, Next: int64(len(t.records)), Tables: map[model.Table]model.Recorded{}}
	for _, r := range t.records[t.cut:] {
		history.Latest = append(history.Latest, r.HistoryRecord)
		history.First = history.Latest[0]
		if at := slices.IndexFunc(history.Furthest, func(o model.HistoryRecord) bool { return o.Streamed == r.Streamed }); at < 0 {
			history.Furthest = append(history.Furthest, r.HistoryRecord)
		} else if history.Furthest[at].Position.Compare(r.Position) < 0 {
			history.Furthest[at] = r.HistoryRecord
		}
		for _, table := range r.touches {
			if history.Tables[table] = (model.Recorded{Shape: r.result[table], Time: r.at, Streamed: r.Streamed}); r.result[table] == nil || !c.Captures(table) {
				delete(history.Tables, table)
			}
		}
		if r.Streamed {
			history.Altered = r.at
		}
	}
	return history
}
