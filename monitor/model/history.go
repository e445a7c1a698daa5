package model

import (
	"cmp"
	"maps"
	"reflect"
	"strings"
	"time"
)

// History is a connector's schema history, folded. It is not changed once it is a fact.
type History struct {
	Topic string
	// Next is the offset of the first record that is not in the fold, and Seal a hash of the one before.
	Next int64
	Seal uint64
	// Capture is that of the connector when Tables was chosen.
	Capture string

	// Tables holds the captured tables.
	Tables map[Table]Recorded
	// First is its first record, and Latest its last thousand that differ in position.
	First  HistoryRecord
	Latest []HistoryRecord
	// Furthest holds the records that sort last by file and position: one for each log name, streamed or not.
	Furthest []HistoryRecord
	// Altered is the time of the last streamed statement about a captured table.
	Altered time.Time
}

// Recorded is a table's last shape in a history, and the time of the statement that gave it.
type Recorded struct {
	Shape Shape
	Time  time.Time
	// Streamed is set when the statement came from the binlog, and not from a snapshot.
	Streamed bool
	// Key lists the positions of the primary key's columns.
	Key []int
}

// Share drops the history's own copy of each shape that a host has too. Earlier copies of h stay as they are.
func (h *History) Share(host map[Table]Shape) {
	var shared map[Table]Recorded
	for table, recorded := range h.Tables {
		if shape := host[table]; len(shape) > 0 && len(recorded.Shape) > 0 && &shape[0] != &recorded.Shape[0] && reflect.DeepEqual(shape, recorded.Shape) {
			if recorded.Shape = shape; shared == nil {
				shared = maps.Clone(h.Tables)
			}
			shared[table] = recorded
		}
	}
	if shared != nil {
		h.Tables = shared
	}
}

// Has reports whether the history holds the statement, or a later one about its table.
func (h *History) Has(ddl DDL) bool {
	recorded, found := h.Tables[ddl.Table]
	return found && !recorded.Time.Before(ddl.Time)
}

// HistoryRecord is where in the stream a record of the schema history was written.
type HistoryRecord struct {
	Position Position
	GTIDs    GTIDSet
	Snapshot bool
	// Streamed is set when it carries a server id, as those from the binlog do.
	Streamed bool
}

// HistorySettings are the values in a connector's config that a repair changes. An empty one is not set.
type HistorySettings struct {
	Topic        string `json:"topic"`
	SnapshotMode string `json:"snapshot_mode,omitempty"`
	LockingMode  string `json:"locking_mode,omitempty"`
	// These three decide how many records a task that fails has yet to hand over.
	QueueSize    string `json:"queue_size,omitempty"`
	BatchSize    string `json:"batch_size,omitempty"`
	PollInterval string `json:"poll_interval,omitempty"`
}

// Keys returns the settings by their keys in a config whose history topic has that key.
func (s *HistorySettings) Keys(topicKey string) map[string]*string {
	return map[string]*string{
		topicKey: &s.Topic, "snapshot.mode": &s.SnapshotMode, "snapshot.locking.mode": &s.LockingMode,
		"max.queue.size": &s.QueueSize, "max.batch.size": &s.BatchSize, "poll.interval.ms": &s.PollInterval,
	}
}

// Mode is the snapshot mode that is in effect.
func (s HistorySettings) Mode() string {
	return strings.ToLower(cmp.Or(strings.TrimSpace(s.SnapshotMode), "initial"))
}
