package rules

import (
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/move"
	"cdcwatch/monitor/rules/schema"
)

// ConnectorMemory is what the rules remember of one connector.
type ConnectorMemory struct {
	Subject string    `json:"subject"`
	Absent  time.Time `json:"absent,omitzero"`

	// Streamed is set once it has been seen with a dump thread.
	Streamed bool `json:"streamed,omitempty"`
	// Host is the last host that it was known to read.
	Host model.HostID `json:"host,omitempty"`
	// Threadless is since when it has run without a thread, and Lost since when no start explains that.
	Threadless time.Time `json:"threadless,omitzero"`
	Lost       time.Time `json:"lost,omitzero"`
	// Dormant is the last time that its task was not running, unless it has had a thread since.
	Dormant time.Time `json:"dormant,omitzero"`
	// Sessions holds its user's newest session on each host while it streamed. A newer one is a task starting.
	Sessions   map[model.HostID]uint64 `json:"sessions"`
	WorkerSeen string                  `json:"worker_seen,omitempty"`

	// Committed is its last offset from before any change of host, and Advanced when that last changed.
	Committed model.Offset `json:"committed,omitzero"`
	Advanced  time.Time    `json:"advanced,omitzero"`
	Arrival   *arrival     `json:"arrival,omitempty"`

	// Phantom is what it emitted that died with a master. Acknowledged is the part that people know of.
	Phantom      model.GTIDSet `json:"phantom,omitzero"`
	Acknowledged model.GTIDSet `json:"acknowledged,omitzero"`
	// PhantomEpisodes counts the masters under which Phantom has grown since the last ack, and PhantomTerm is the latest.
	PhantomEpisodes int `json:"phantom_episodes,omitempty"`
	PhantomTerm     int `json:"phantom_term,omitempty"`
	// Skipped says how it may have skipped rows, and Rewind is an offset from before that.
	Skipped string        `json:"skipped,omitempty"`
	Rewind  *model.Offset `json:"rewind,omitempty"`
	// Unfit is a host that it reconnected to by itself and that drops rows.
	Unfit model.HostID `json:"unfit,omitempty"`

	// Overrun says that, without GTID, it read a dead master further than its replicas did: up to OverrunAt.
	Overrun   string          `json:"overrun,omitempty"`
	OverrunAt model.Position  `json:"overrun_at,omitzero"`
	Anchorage Anchorage       `json:"anchorage,omitzero"`
	Sound     soundness       `json:"sound,omitzero"`
	Taint     *taint          `json:"taint,omitempty"`
	Unlogged  schema.Unlogged `json:"unlogged,omitempty"`

	Keep keeping `json:"keep,omitzero"`

	// ByGTID and Parked are for another binlog reader: how it asks for the binlog, and whether it left for no known reason.
	ByGTID bool `json:"by_gtid,omitempty"`
	Parked bool `json:"parked,omitempty"`

	// Turn is set while it counts against its Connect cluster's limit of moves.
	Turn     bool              `json:"turn,omitempty"`
	Hooks    hooks             `json:"hooks,omitzero"`
	Move     *move.Move        `json:"move,omitempty"`
	Pace     move.Pace         `json:"pace,omitzero"`
	Order    *order            `json:"order,omitempty"`
	Stray    *stray            `json:"stray,omitempty"`
	LastMove *model.MoveResult `json:"last_move,omitempty"`
	// Abandoned says why a move ended, at AbandonedAt, with our stop still in effect.
	Abandoned   string    `json:"abandoned,omitempty"`
	AbandonedAt time.Time `json:"abandoned_at,omitzero"`

	// The rest is not stored.
	verdicts     model.Verdicts
	forecast     *model.Finding
	forecastAt   time.Time
	changed      time.Time
	state        model.State
	needSince    time.Time
	wellSince    time.Time
	suspectSince time.Time
	// queued is set while it waits for a turn, and commanded once an operator has asked this process about it.
	queued, commanded bool
	lastNote          string
	comparisons       schema.Comparisons
	doubtedSince      time.Time
	// historyEnd is where its history ended when that was last seen to grow.
	historyEnd  int64
	historyGrew time.Time
	// offsetMoved is when its present offset was first read.
	offsetSeen  model.Offset
	offsetMoved time.Time
	rehearsal   *order
	unsent      *unsent
	// lag is the last figure, and lagRead the time of the last offset that was weighed for one.
	lag     *model.Lag
	lagRead time.Time
}
