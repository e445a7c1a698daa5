package debezium

import (
	"maps"

	"cdcwatch/monitor/model"
)

func (c Config) historyKey() string {
	const key, before2 = "schema.history.internal.kafka.topic", "database.history.kafka.topic"
	if c.get(key) == "" && c.get(before2) != "" {
		return before2
	}
	return key
}

// Settings returns what a repair changes, as it is written.
func (c Config) Settings() (settings model.HistorySettings) {
	for key, value := range settings.Keys(c.historyKey()) {
		*value = c[key]
	}
	return settings
}

// With returns a copy that has those settings.
func (c Config) With(settings model.HistorySettings) Config {
	edited := maps.Clone(c)
	for key, value := range settings.Keys(c.historyKey()) {
		if edited[key] = *value; *value == "" {
			delete(edited, key)
		}
	}
	return edited
}

// RestDigest covers all that a repair leaves alone.
func (c Config) RestDigest() string { return c.With(model.HistorySettings{}).digest() }
