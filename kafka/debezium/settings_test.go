package debezium

import (
	"maps"
	"testing"

	"cdcwatch/monitor/model"
)

func TestSettingsAreChangedAndPutBack(t *testing.T) {
	const key, oldKey = "schema.history.internal.kafka.topic", "database.history.kafka.topic"
	const snapshotModeKey, lockingModeKey = "snapshot.mode", "snapshot.locking.mode"
	repair := model.HistorySettings{Topic: "new", SnapshotMode: "recovery", LockingMode: "none", QueueSize: "2"}
	for name, c := range map[string]struct {
		config Config
		key    string
	}{
		"defaults":                 {Config{key: "old"}, key},
		"modes as they were spelt": {Config{key: " old", snapshotModeKey: "No_Data ", lockingModeKey: "${env:LOCK}"}, key},
		"1.9":                      {Config{oldKey: "old"}, oldKey},
		"a key left from 1.9":      {Config{key: "old", oldKey: "older"}, key},
	} {
		c.config["database.password"] = "hunter2"
		before, want := maps.Clone(c.config), maps.Clone(c.config)
		want[c.key], want[snapshotModeKey], want[lockingModeKey], want["max.queue.size"] = "new", "recovery", "none", "2"
		edited := c.config.With(repair)
		equal(t, name+", edited", edited, want)
		equal(t, name+", its settings", edited.Settings(), repair)
		equal(t, name+", put back", edited.With(c.config.Settings()), before)
		equal(t, name+", the original", c.config, before)
		equal(t, name+", the rest", edited.RestDigest(), c.config.RestDigest())
		edited["table.include.list"] = "shop.a"
		equal(t, name+", another edit is seen", edited.RestDigest() != c.config.RestDigest(), true)
	}
}
