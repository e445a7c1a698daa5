package model

import (
	"time"
)

// Kept is cdcwatch's own copy of what Connect stores of a connector. It holds no secret.
type Kept struct {
	ID     ConnectorID       `json:"id"`
	Name   string            `json:"name"`
	Config map[string]string `json:"config"`
	// Offset is the last one that is known to skip nothing, read at ReadAt.
	Offset Offset    `json:"offset,omitzero"`
	ReadAt time.Time `json:"read_at,omitzero"`
	// Lost says what has happened to Connect's own copy of the offset, if anything has.
	Lost string `json:"lost,omitempty"`
	// Gone is set when Connect no longer lists the connector.
	Gone bool `json:"gone,omitempty"`
}

// Emits says which changes of a captured table are certain to make a record.
type Emits int

// A transform or an option may drop some.
const (
	EmitsAll Emits = iota
	EmitsInserts
	EmitsUnknown
)

// Lag is how far a connector's committed offset was behind the master. The connector itself is up to one flush further.
type Lag struct {
	// Transactions is null without GTID, and Seconds when the offset is older than cdcwatch's readings and has no time.
	Transactions *int64   `json:"transactions"`
	Seconds      *float64 `json:"seconds"`
	// AsOf is when the offset was read. It had been committed up to SlackSeconds before, so both figures may be that much too high.
	AsOf         time.Time `json:"as_of"`
	SlackSeconds float64   `json:"slack_seconds"`
}
