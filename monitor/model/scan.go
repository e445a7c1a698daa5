package model

import (
	"cmp"
	"slices"
	"time"
)

// Mark is a point between two transactions in one host's binlog. With GTIDs it has a meaning on other hosts too.
type Mark struct {
	Host     HostID   `json:"host,omitempty"`
	Position Position `json:"position,omitzero"`
	Executed GTIDSet  `json:"executed,omitzero"`
}

// Exists reports whether the mark is set.
func (m Mark) Exists() bool { return m.Position.File != "" || !m.Executed.Empty() }

// Covers reports whether all that precedes o precedes m too. Without GTIDs both must be of one host.
func (m Mark) Covers(o Mark) bool {
	if !m.Executed.Empty() {
		return o.Executed.After(m.Executed).Empty()
	}
	return m.Host == o.Host && m.Position.Compare(o.Position) >= 0
}

// Same reports whether both marks are one point.
func (m Mark) Same(o Mark) bool {
	return m.Executed.Equal(o.Executed) && (!m.Executed.Empty() || m.Host == o.Host && m.Position == o.Position)
}

func (m Mark) String() string { return cmp.Or(m.Executed.String(), m.Position.String()) }

// ScanKind is what a scan looks for.
type ScanKind string

// The kinds of scan.
const (
	// ScanShapes lists the captured tables' shapes and DDL, up to the binlog's end.
	ScanShapes ScanKind = "shapes"
	// ScanWrites is a short ScanShapes: any change that it finds will do.
	ScanWrites ScanKind = "writes"
	// ScanAhead begins at an offset on its own host, and ends at the first transaction that is still to be emitted.
	ScanAhead ScanKind = "ahead"
	// ScanSeek ends at the first transaction that has a fingerprint.
	ScanSeek ScanKind = "seek"
)

// ScanQuery asks for a bounded read of one host's binlog. From.Host is that host.
type ScanQuery struct {
	Kind    ScanKind
	Address string
	From    Mark
	// Lead is where the read begins without GTID: a position at or before From, in its file, that is known to start an event.
	Lead uint64
	// Events and Rows are the offset's skip counts, for ScanAhead.
	Events, Rows uint64
	// Annotated is set when Events counts the statements' texts, which MariaDB sends only to those who ask.
	Annotated bool
	// Keys gives the tables' keys, for ScanAhead.
	Keys map[Table]Recorded
	// Fingerprint is what ScanSeek looks for.
	Fingerprint uint64
}

// Same reports whether both ask the same.
func (q ScanQuery) Same(o ScanQuery) bool {
	return q.Kind == o.Kind && q.From.Host == o.From.Host && q.From.Same(o.From) && q.Events == o.Events && q.Rows == o.Rows &&
		q.Annotated == o.Annotated && q.Fingerprint == o.Fingerprint
}

// Scan is the answer to a query.
type Scan struct {
	Query ScanQuery
	// End is how far it read. Complete is false when a limit ended it first.
	End      Mark
	Complete bool
	// First is the fingerprint of the first transaction with rows or a statement, and Next that of the one at End. Zero is none.
	First, Next uint64
	// Span is the time from the first transaction to the one at End.
	Span time.Duration
	// Astray is set when no event starts at From.
	Astray bool
	Runs   []Run
	DDLs   []DDL
}

// Run is all of one table's rows that were logged in one shape.
type Run struct {
	Table Table
	// Shape is as much as the binlog tells.
	Shape Shape
	// First and Last are the ends of its first and last transactions, and Began the time of the first.
	First, Last Mark
	Began       time.Time
	// Inserts is set when any of them was inserted.
	Inserts bool
}

// DDL is a logged statement that may change a captured table's shape.
type DDL struct {
	Table Table
	End   Mark
	// Time is when the statement began.
	Time time.Time
}

// Scans are a connector's latest, each with its query also when it failed.
type Scans []Fact[Scan]

// With adds newer scans, and keeps a few of the others.
func (s Scans) With(newer Scans) Scans {
	const kept = 8
	older := slices.DeleteFunc(slices.Clone(s), func(scan Fact[Scan]) bool { return !newer.of(scan.Value.Query).At.IsZero() })
	return slices.Concat(newer, older[:min(len(older), kept)])
}

// Since returns the answer to a query that was sent at since or later, or else the zero fact, and whether to ask now.
func (s Scans) Since(query ScanQuery, since, now time.Time) (scan Fact[Scan], due bool) {
	const retry = 5 * time.Second
	if scan = s.of(query); scan.At.IsZero() || scan.At.Before(since) {
		return Fact[Scan]{}, true
	}
	return scan, scan.Fault != nil && now.Sub(scan.Arrived()) > retry
}

func (s Scans) of(query ScanQuery) Fact[Scan] {
	for _, scan := range s {
		if scan.Value.Query.Same(query) {
			return scan
		}
	}
	return Fact[Scan]{}
}
