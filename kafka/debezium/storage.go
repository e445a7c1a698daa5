package debezium

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"

	"cdcwatch/monitor/model"
)

// StorageOf tells by a record's key which of Connect's own topics it would be from, if any.
func StorageOf(key []byte) model.Storage {
	for storage, prefixes := range map[model.Storage][]string{
		model.StatusStorage: {"status-connector-", "status-task-", "status-topic-"},
		model.ConfigStorage: {"connector-", "task-", "tasks-fencing-", "commit-", "target-state-", "restart-connector-", "logger-cluster-", "session-key"},
	} {
		for _, prefix := range prefixes {
			if bytes.HasPrefix(key, []byte(prefix)) {
				return storage
			}
		}
	}
	if offsetOwner(key) != "" {
		return model.OffsetStorage
	}
	return ""
}

// offsetOwner reads the connector's name from a key such as ["orders",{"server":"shop"}].
func offsetOwner(key []byte) (name string) {
	var parts []json.RawMessage
	if json.Unmarshal(key, &parts) == nil && len(parts) == 2 && bytes.HasPrefix(parts[1], []byte("{")) {
		_ = json.Unmarshal(parts[0], &name) // anything but a string names no connector
	}
	return name
}

// Portrait is what Connect's REST API says of one connector. Two Connect clusters
// may have connectors of one name, so their topics are told apart by these.
type Portrait struct {
	Digest, Worker string
	// Offset is nil where it has not been asked for.
	Offset json.RawMessage
}

// Likeness counts the connectors that a topic describes as their portraits do. It keeps nothing of a record.
type Likeness struct {
	Portraits map[string]Portrait
	matches   map[string]bool
}

// Count is the number of connectors that match.
func (l *Likeness) Count() (n int) {
	for _, matches := range l.matches {
		if matches {
			n++
		}
	}
	return n
}

// Add takes a partition's records in their order. One that does not parse, as a deletion, matches nothing.
func (l *Likeness) Add(key, value []byte) {
	if l.matches == nil {
		l.matches = map[string]bool{}
	}
	var record struct {
		Properties Config
		Worker     string `json:"worker_id"`
	}
	if name, isConfig := strings.CutPrefix(string(key), "connector-"); isConfig {
		l.matches[name] = json.Unmarshal(value, &record) == nil && record.Properties.digest() == l.Portraits[name].Digest
	} else if name, isStatus := strings.CutPrefix(string(key), "status-connector-"); isStatus {
		l.matches[name] = json.Unmarshal(value, &record) == nil && record.Worker != "" && record.Worker == l.Portraits[name].Worker
	} else if name := offsetOwner(key); l.Portraits[name].Offset != nil {
		// A later offset may have been committed since, so any of them counts.
		var stored, shown any
		l.matches[name] = l.matches[name] || json.Unmarshal(value, &stored) == nil && json.Unmarshal(l.Portraits[name].Offset, &shown) == nil && reflect.DeepEqual(stored, shown)
	}
}

// OwnOffsetsTopic is where the connector keeps a second copy of its offsets, if it does.
func (c Config) OwnOffsetsTopic() string { return c.get("offsets.storage.topic") }
