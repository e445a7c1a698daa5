package model

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ConnectorID is "connect/name": names are unique only within one Connect cluster.
type ConnectorID string

// NewConnectorID joins a Connect cluster's name, which holds no slash, and a connector's.
func NewConnectorID(connect, name string) ConnectorID { return ConnectorID(connect + "/" + name) }

// Split is the inverse of NewConnectorID.
func (id ConnectorID) Split() (connect, name string) {
	connect, name, _ = strings.Cut(string(id), "/")
	return connect, name
}

// Names lists those by which a hold may cover the connector, but for its MySQL cluster's.
func (id ConnectorID) Names() []string {
	connect, name := id.Split()
	return []string{string(id), connect, name}
}

// Foreign reports that it is another binlog reader, which no Connect cluster runs.
func (id ConnectorID) Foreign() bool { return strings.HasPrefix(string(id), "/") }

// Connector is what a Debezium connector's config says. It holds no secret.
type Connector struct {
	ID ConnectorID
	// Name is how people know it: the plain name, or the ID where two Connect clusters share the name.
	Name string
	// Dials is database.hostname and database.port.
	Dials string
	// Via is the cluster's master or replica name when Dials is that name or an alias of it.
	Via      string
	User     string
	ServerID uint32
	MariaDB  bool
	// Hidden names the keys whose values are placeholders that only the worker can resolve.
	Hidden []string
	// Digest changes when the config is edited, and RestDigest when anything but its Settings is.
	Digest, RestDigest string
	Settings           HistorySettings
	// Public is its config without secrets. It is shared, and never changed.
	Public map[string]string

	Debezium, Connect Version

	Prefix       string
	SnapshotMode string
	// ServerHeartbeat is the period that it asks MySQL for.
	ServerHeartbeat time.Duration
	// Redial is the least time from a cut stream until it dials again by itself, or zero if that is not known.
	Redial time.Duration
	// StartDelay is how long it is told to wait before it streams.
	StartDelay time.Duration
	// Heartbeats is set when it writes heartbeat records, which keep its offset fresh.
	Heartbeats bool
	Emits      Emits
	// OwnKeys is set when any column may be part of a record's key.
	OwnKeys bool
	// IncludesQuery is set unless include.query is known to be off.
	IncludesQuery bool
	// Transforms is set when records may go to other topics than Debezium names.
	Transforms bool
	// Sources is gtid.source.includes or excludes.
	Sources NameFilter
	Capture
	IgnoresGTID bool
	// SkipsNewSources is gtid.new.channel.position=latest.
	SkipsNewSources bool

	HistoryTopic   string
	HistoryBrokers []string
	// HistoryKey is the config key of HistoryTopic.
	HistoryKey string
}

// Capture is which tables a connector reads.
type Capture struct {
	Databases, Tables NameFilter
	// Signals is the table that it takes signals from, whatever the lists say.
	Signals string
	// CaptureKey is the same for connectors with the same lists.
	CaptureKey string
}

// ReadsDatabase reports whether a table of that database may be captured. Debezium leaves the server's own out by default.
func (c Capture) ReadsDatabase(name string) bool {
	return strings.HasPrefix(c.Signals, name+".") ||
		!c.Databases.Drops(name) && !slices.Contains([]string{"mysql", "sys", "performance_schema", "information_schema"}, name)
}

// Captures reports whether the table may be captured.
func (c Capture) Captures(t Table) bool {
	return c.ReadsDatabase(t.Database) && !c.Tables.Drops(t.String()) || c.Signals == t.String()
}

// NameFilter is one of Debezium's pairs of include and exclude lists. The zero value lets all pass.
type NameFilter struct {
	// Key is the config key that is set, if any.
	Key      string
	Exclude  bool
	Patterns []Pattern
	// Opaque is set when the list cannot be evaluated outside the worker.
	Opaque bool
}

// Drops reports whether the name is certainly left out.
func (f NameFilter) Drops(name string) bool {
	if f.Key == "" || f.Opaque {
		return false
	}
	return slices.ContainsFunc(f.Patterns, func(p Pattern) bool { return p.MatchString(name) }) == f.Exclude
}

// Version is a major and minor version. The zero value is unknown.
type Version struct{ Major, Minor int }

// ParseVersion reads the start of "3.7.1.Final" or "8.0.33-log".
func ParseVersion(text string) Version {
	parts := strings.SplitN(text, ".", 3)
	if len(parts) < 2 {
		return Version{}
	}
	major, _ := strconv.Atoi(parts[0])
	minor, _ := strconv.Atoi(parts[1])
	return Version{major, minor}
}

// Known reports whether the version could be read.
func (v Version) Known() bool { return v.Major > 0 }

// Before reports whether the version is known, and older than major.minor.
func (v Version) Before(major, minor int) bool {
	return v.Known() && cmp.Or(cmp.Compare(v.Major, major), cmp.Compare(v.Minor, minor)) < 0
}

func (v Version) String() string {
	if !v.Known() {
		return "unknown"
	}
	return strconv.Itoa(v.Major) + "." + strconv.Itoa(v.Minor)
}

// State is the state of a connector or task, in Connect's words.
type State string

// The states that the rules tell apart. Any other is a connector in transit.
const (
	Running State = "RUNNING"
	Paused  State = "PAUSED"
	Stopped State = "STOPPED"
	Failed  State = "FAILED"
)

// External stands in for the state of another binlog reader, which nobody reports.
const External State = "EXTERNAL"

// Worker names a worker of a Connect cluster.
type Worker struct{ Connect, ID string }

// Status is what Connect says about a connector and its only task.
type Status struct {
	Connector State
	// Task is empty when there is no task.
	Task   State
	Worker string
	// Cause is the innermost error of a failure's trace, without secrets.
	Cause string
	// Incurable says why no move can cure that failure, where the trace tells.
	Incurable string
	// BadHistory is set when a new schema history would cure it.
	BadHistory bool
}

// Halted reports a stop that has taken effect. The task outlives its connector by a moment.
func (s Status) Halted() bool { return s.Connector == Stopped && s.Task == "" }

// Idle reports that the connector is meant not to run.
func (s Status) Idle() bool { return s.Connector == Stopped || s.Connector == Paused }

// Active reports that the connector is meant to run. In a rebalance it is neither that nor idle.
func (s Status) Active() bool { return s.Connector == Running || s.Connector == Failed }

// Failed reports a failure of the task or of the connector.
func (s Status) Failed() bool { return !s.Idle() && (s.Task == Failed || s.Connector == Failed) }

// Running reports that Connect believes that the task runs.
func (s Status) Running() bool { return s.Connector == Running && s.Task == Running }

// Summary is the one state that people care about.
func (s Status) Summary() State {
	if s.Connector != Running {
		return s.Connector
	}
	return cmp.Or(s.Task, "UNASSIGNED")
}

// Offset is a connector's committed position. The zero value means that none is committed.
type Offset struct {
	Position Position `json:"position"`
	// Host is whose binlog Position lies in. Debezium does not record that: it is set where cdcwatch knows it.
	Host HostID `json:"host,omitempty"`
	// GTIDs holds finished transactions only.
	GTIDs GTIDSet `json:"gtids"`
	// Events and Rows are skipped from whichever transaction arrives first at the next start.
	Events   uint64 `json:"events,omitempty"`
	Rows     uint64 `json:"rows,omitempty"`
	ServerID uint32 `json:"server_id,omitempty"`
	// Time is that of the last row or DDL.
	Time                time.Time `json:"time,omitzero"`
	InSnapshot          bool      `json:"in_snapshot,omitempty"`
	IncrementalSnapshot bool      `json:"incremental_snapshot,omitempty"`

	// Partition and Rest are written back as they were read. Rest lacks the GTIDs and skip counts, and its position is replaced.
	Partition json.RawMessage `json:"partition,omitempty"`
	Rest      json.RawMessage `json:"rest,omitempty"`
}

// Exists reports whether an offset has been committed.
func (o Offset) Exists() bool { return o.Position.File != "" }

// Skips reports whether a start from this offset skips part of a transaction.
func (o Offset) Skips() bool { return o.Events > 0 || o.Rows > 0 }

// Same reports whether both offsets start a connector at the same place.
func (o Offset) Same(p Offset) bool {
	return o.Position == p.Position && o.Events == p.Events && o.Rows == p.Rows && o.GTIDs.Equal(p.GTIDs)
}

// Mark is the point from which a start reads, but for the skip counts.
func (o Offset) Mark() Mark { return Mark{Host: o.Host, Position: o.Position, Executed: o.GTIDs} }

// At returns the offset moved to a mark, without skip counts.
func (o Offset) At(mark Mark) Offset {
	if o.Events, o.Rows, o.GTIDs = 0, 0, mark.Executed; o.GTIDs.Empty() {
		o.Host, o.Position = mark.Host, mark.Position
	}
	return o
}

// Rewound returns the offset without its skip counts and without the given transactions.
func (o Offset) Rewound(without GTIDSet) Offset {
	o.Events, o.Rows, o.GTIDs = 0, 0, o.GTIDs.Minus(without)
	return o
}

func (o Offset) String() string {
	if !o.Exists() {
		return "none"
	}
	text := cmp.Or(o.GTIDs.String(), o.Position.String())
	if o.Skips() {
		text += " skipping " + strconv.FormatUint(o.Events, 10) + " events and " + strconv.FormatUint(o.Rows, 10) + " rows"
	}
	return text
}
