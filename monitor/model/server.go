package model

import (
	"cmp"
	"strconv"
	"strings"
	"time"
)

// HostID is a server's identity: its server_uuid, or its server_id on MariaDB.
type HostID string

// Server is one reading of one MySQL or MariaDB server.
type Server struct {
	ID       HostID    `json:"id"`
	ServerID uint32    `json:"server_id"`
	Version  string    `json:"version"`
	MariaDB  bool      `json:"mariadb,omitempty"`
	Started  time.Time `json:"started"`
	ReadOnly bool      `json:"read_only"`

	// Account is who cdcwatch is logged in as, quoted for a GRANT.
	Account string `json:"account"`
	// SeesThreads is false without the PROCESS grant. Threads is then meaningless.
	SeesThreads bool `json:"sees_threads"`

	GTID     bool    `json:"gtid"`
	Executed GTIDSet `json:"executed"`
	Purged   GTIDSet `json:"purged"`
	Binlog   Binlog  `json:"binlog"`
	Links    []Link  `json:"links,omitempty"`

	// MHAWatching and MHASwitching are MHA's two advisory locks.
	MHAWatching  bool `json:"-"`
	MHASwitching bool `json:"-"`

	Threads  []Thread  `json:"-"`
	Sessions []Session `json:"-"`
}

// Mark is where its binlog ends.
func (s Server) Mark() Mark {
	mark := Mark{Host: s.ID, Position: s.Binlog.Position}
	if s.GTID {
		mark.Executed = s.Executed
	}
	return mark
}

// Binlog is what a server logs, and how far it has got.
type Binlog struct {
	Enabled        bool     `json:"enabled"`
	LogsReplicated bool     `json:"logs_replicated"`
	Format         string   `json:"format"`
	RowImage       string   `json:"row_image"`
	Position       Position `json:"position"`
	DoDB           []string `json:"do_db,omitempty"`
	IgnoreDB       []string `json:"ignore_db,omitempty"`
	// Expiry is zero when binlogs are kept for ever.
	Expiry time.Duration `json:"expiry"`
	// Layout sums up the settings that decide how a transaction is cut into events.
	Layout string `json:"layout"`
	// InOrder is set when replicated transactions are logged in their source's order.
	InOrder bool `json:"in_order"`
}

// Position is a place in one host's binlog. It means nothing on another host.
type Position struct {
	File string `json:"file"`
	Pos  uint64 `json:"pos"`
}

// FirstEvent is where the first event of every binlog file starts.
const FirstEvent = 4

// Compare orders two positions of one host. File numbers grow past six digits.
func (p Position) Compare(q Position) int {
	return cmp.Or(cmp.Compare(len(p.File), len(q.File)), cmp.Compare(p.File, q.File), cmp.Compare(p.Pos, q.Pos))
}

// SameLog reports whether both files carry one base name, so that they can be compared.
func (p Position) SameLog(q Position) bool {
	return strings.TrimRight(p.File, "0123456789") == strings.TrimRight(q.File, "0123456789")
}

func (p Position) String() string { return p.File + ":" + strconv.FormatUint(p.Pos, 10) }

// Link is one row of SHOW REPLICA STATUS.
type Link struct {
	// Source is the name and port that the replica dials.
	Source string `json:"source"`
	User   string `json:"user"`
	// SourceID is the last source that it reached, which may not be the one it dials now.
	SourceID HostID `json:"source_id"`
	// Connected means that the receiver has a connection; Receiving, that it runs at all.
	Connected bool          `json:"connected"`
	Receiving bool          `json:"receiving"`
	Applying  bool          `json:"applying"`
	Lag       time.Duration `json:"lag"`
	Retrieved GTIDSet       `json:"retrieved"`
	Filters   []Filter      `json:"filters,omitempty"`
	// Received and Applied are positions in the source's binlog. Applied lies between two transactions.
	Received Position `json:"received,omitzero"`
	Applied  Position `json:"applied,omitzero"`
}

// Filter is one replicate-* rule, such as Replicate_Ignore_DB and a database.
type Filter struct {
	Rule  string `json:"rule"`
	Value string `json:"value"`
}

func (f Filter) String() string { return f.Rule + "=" + f.Value }

// Thread is a binlog dump thread.
type Thread struct {
	ID   uint64
	User string
	// Age is right to within a second.
	Age time.Duration
	// Sending is set while the server has more for it.
	Sending bool
	// ByGTID is set when the client asked by GTID. MariaDB does not tell.
	ByGTID bool
	// ClientID is the client's server id, where the error log tells it.
	ClientID uint32
	// Heartbeat is the period that the client asked for, where it can be read.
	Heartbeat time.Duration
}

// Session is any other connection of a connector's user.
type Session struct {
	ID     uint64
	User   string
	Active bool
	Idle   time.Duration
}

// Walk is a bounded read of one host's binlog, from a known event boundary up to an offset's position.
type Walk struct {
	Host    HostID
	Address string
	From    uint64
	To      Position

	// Done is false when the walk gave no answer. Then it rules nothing out.
	Done bool
	// Boundary is set when an event starts exactly at To.
	Boundary bool
	// Before is the last transaction that ends before To, and Next the one that begins there, if seen.
	Before, Next GTIDSet
}
