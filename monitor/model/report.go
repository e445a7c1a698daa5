package model

import "time"

// Report is the status document of the API, status --json and check --json.
type Report struct {
	Time       time.Time         `json:"time"`
	Clusters   []ClusterReport   `json:"clusters"`
	Connectors []ConnectorReport `json:"connectors"`
	Redis      []RedisReport     `json:"redis,omitempty"`
	Kafka      []KafkaReport     `json:"kafka,omitempty"`
	Findings   []Finding         `json:"findings"`
	Holds      Holds             `json:"holds,omitempty"`
	Receivers  []ReceiverReport  `json:"receivers,omitempty"`
	HA         *TeamReport       `json:"ha,omitempty"`
}

// ReceiverReport describes the delivery to one receiver. The counts are since the start or the last reload.
type ReceiverReport struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// Queued counts the messages that wait, the oldest since Oldest.
	Queued int       `json:"queued"`
	Oldest time.Time `json:"oldest,omitzero"`
	Sent   uint64    `json:"sent"`
	// Failures counts attempts, and Dropped the messages that were given up.
	Failures uint64 `json:"failures"`
	Dropped  uint64 `json:"dropped"`
	// Problem says why it counts as failing, and is empty while it does not.
	Problem string `json:"problem,omitempty"`
}

// Role is what a host is to its cluster.
type Role string

// The roles.
const (
	RoleMaster  Role = "master"
	RoleReplica Role = "replica"
	// RoleStale is a host that answers but does not get the master's changes.
	RoleStale   Role = "stale"
	RoleUnknown Role = "unknown"
)

// ClusterReport describes one MySQL cluster.
type ClusterReport struct {
	Name   string       `json:"name"`
	Master *string      `json:"master"`
	Hosts  []HostReport `json:"hosts"`
	// MasterName and ReplicaName are the names that move.
	MasterName  string    `json:"master_name"`
	ReplicaName string    `json:"replica_name,omitempty"`
	LookedAt    time.Time `json:"looked_at"`
}

// HostReport describes one host.
type HostReport struct {
	Address   string `json:"address"`
	Role      Role   `json:"role"`
	ID        HostID `json:"id,omitempty"`
	Version   string `json:"version,omitempty"`
	Reachable bool   `json:"reachable"`
	Healthy   bool   `json:"healthy"`
	// Names are those of the cluster's names that lead here.
	Names   []string `json:"names,omitempty"`
	Problem string   `json:"problem,omitempty"`
	// Sources are its replication links, as it last showed them.
	Sources []SourceReport `json:"sources,omitempty"`
}

// SourceReport describes one replication link.
type SourceReport struct {
	// Address is that of a known host, or else the name that the replica dials.
	Address    string  `json:"address"`
	Working    bool    `json:"working"`
	LagSeconds float64 `json:"lag_seconds"`
}

// Stream is what is known of a connector's binlog connection.
type Stream string

// The states of a stream.
const (
	StreamAttached Stream = "attached"
	StreamDetached Stream = "detached"
	StreamStarting Stream = "starting"
	StreamSnapshot Stream = "snapshot"
	// StreamNone is for a connector that is not running, and so needs no stream.
	StreamNone    Stream = "none"
	StreamUnknown Stream = "unknown"
)

// ConnectorReport describes one connector.
type ConnectorReport struct {
	ID           ConnectorID `json:"id"`
	Name         string      `json:"name"`
	Cluster      string      `json:"cluster"`
	Attached     *string     `json:"attached"`
	AttachedRole Role        `json:"attached_role"`
	// Evidence says how Attached is known.
	Evidence string `json:"evidence,omitempty"`
	// Candidates are the hosts that it may be reading, when that is not known.
	Candidates []string `json:"candidates,omitempty"`
	State      State    `json:"state"`
	Stream     Stream   `json:"stream"`
	Dials      string   `json:"dials"`
	// Landing is where a move would send it now.
	Landing []string `json:"landing,omitempty"`
	Policy  Attach   `json:"policy,omitempty"`
	Mode    Mode     `json:"mode"`
	Offset  string   `json:"offset,omitempty"`
	Lag     *Lag     `json:"lag,omitempty"`
	// Gates answer "would a move be safe now?".
	Gates  Verdicts   `json:"gates,omitempty"`
	DryRun *Rehearsal `json:"dry_run,omitempty"`
	// Move is the step of the move under way.
	Move     string      `json:"move,omitempty"`
	LastMove *MoveResult `json:"last_move,omitempty"`
	// Restraint is the hold or the hook that would keep a move from being made, however safe.
	Restraint *Verdict `json:"restraint,omitempty"`
}

// Rehearsal is the answer to a dry run.
type Rehearsal struct {
	Asked time.Time `json:"asked"`
	Gates Verdicts  `json:"gates"`
	// Repair says why the move would rebuild the schema history, if it would.
	Repair string `json:"repair,omitempty"`
}

// The steps that the status shows besides a move's own.
const (
	// MoveHeld is shown while a gate, a hold or a hook keeps a connector stopped.
	MoveHeld = "held"
	// MoveQueued is shown while its Connect cluster has as many moves under way as it may.
	MoveQueued = "queued"
)

// MoveResult is how a move, or a request for one, ended.
type MoveResult struct {
	Time    time.Time `json:"time"`
	OK      bool      `json:"ok"`
	Summary string    `json:"summary"`
	// Changed says which key of the connector's config the move has changed, if it has.
	Changed string `json:"changed,omitempty"`
}

// Level is that of the most urgent finding.
func (r Report) Level() (level int) {
	for _, f := range r.Findings {
		level = max(level, f.Severity.Level())
	}
	return level
}

// Forecast answers whether one connector would survive one event.
type Forecast struct {
	Connector string `json:"connector"`
	// Host is the new master, or for a restart the landing host.
	Host  string   `json:"host"`
	Gates Verdicts `json:"gates"`
}
