package model

import (
	"fmt"
	"strings"
	"time"

	"cdcwatch/retry"
)

// Mode is how much cdcwatch may do to a connector by itself.
type Mode string

// The modes. Each may do all that the one before it may.
const (
	Observe Mode = "observe"
	Heal    Mode = "heal"
	Repair  Mode = "repair"
)

// Heals reports whether cdcwatch may move connectors.
func (m Mode) Heals() bool { return m == Heal || m == Repair }

// UnmarshalText reads a mode in any letter case.
func (m *Mode) UnmarshalText(text []byte) error {
	switch *m = Mode(strings.ToLower(string(text))); *m {
	case Observe, Heal, Repair:
		return nil
	}
	return fmt.Errorf("%q is not a mode: use observe, heal or repair", text)
}

// Attach says which hosts a connector belongs on.
type Attach string

// The placement policies.
const (
	AttachMaster           Attach = "master"
	AttachMasterPreferred  Attach = "master_preferred"
	AttachReplica          Attach = "replica"
	AttachReplicaPreferred Attach = "replica_preferred"
	AttachAnyReplica       Attach = "any_replica"
	AttachAny              Attach = "any"
)

// UnmarshalText reads a policy under any of its spellings, in any letter case.
func (a *Attach) UnmarshalText(text []byte) error {
	switch strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(string(text))) {
	case "master", "upstream":
		*a = AttachMaster
	case "masterpreferred", "upstreampreferred":
		*a = AttachMasterPreferred
	case "replica":
		*a = AttachReplica
	case "replicapreferred", "slave", "slavepreferred":
		*a = AttachReplicaPreferred
	case "anyreplica":
		*a = AttachAnyReplica
	case "any", "masterslave", "nearest":
		*a = AttachAny
	default:
		return fmt.Errorf("%q is not a placement policy: use master, master_preferred, replica, replica_preferred, any_replica or any", text)
	}
	return nil
}

// ClusterPolicy is what the config says about one MySQL cluster. Names carry their ports.
type ClusterPolicy struct {
	Name    string
	Master  string
	Replica string
	Hosts   []string
	MaxLag  time.Duration

	// Budget is how many moves a connector may have within BudgetWindow.
	Budget       int
	BudgetWindow time.Duration
	Retry        retry.Policy
	// BeforeMove and AfterMove are set where that hook is configured.
	BeforeMove, AfterMove bool

	// OneLook is set when there will be no later look, so nothing can wait to be confirmed.
	OneLook bool
}

// Names lists the master name and, if there is one, the replica name.
func (p ClusterPolicy) Names() []string {
	if p.Replica == "" {
		return []string{p.Master}
	}
	return []string{p.Master, p.Replica}
}

// ConnectorPolicy is what the config says about one connector.
type ConnectorPolicy struct {
	Mode Mode
	// Attach is empty when the name that the connector dials decides.
	Attach Attach
	// Managed is set when something else owns the connector's state and would undo a stop.
	Managed bool
	// WatchOnly is set for another binlog reader that has no restart command.
	WatchOnly bool
	Waive     []Gate
	// NameCache is how long its workers keep a name.
	NameCache time.Duration
}
