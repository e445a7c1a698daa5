// Package model holds what cdcwatch knows and says: facts, GTID sets, policies
// and the catalogue of findings. It does no I/O.
package model

import "time"

// Fact is one answer from the outside world, or the reason there is none.
// The zero Fact has never been asked for.
type Fact[T any] struct {
	Value T
	// At is when the question was sent, so Value is at least this new.
	At time.Time
	// Took is how long the answer took.
	Took  time.Duration
	Fault *Fault
}

// Arrived is when the answer came. Age counts from there, or a slow server's answers would never be recent.
func (f Fact[T]) Arrived() time.Time { return f.At.Add(f.Took) }

// Known reports whether Value holds an answer.
func (f Fact[T]) Known() bool { return !f.At.IsZero() && f.Fault == nil }

// KnownSince reports whether Value answers a question sent at t or later.
func (f Fact[T]) KnownSince(t time.Time) bool { return f.Known() && !f.At.Before(t) }

// Why says why the fact is not known.
func (f Fact[T]) Why() string {
	if f.Fault != nil {
		return f.Fault.Text
	}
	return "not read yet"
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// Resolution is where a name leads.
type Resolution struct {
	// Addresses are sorted, each an IP and a port.
	Addresses []string
	// Aliases are the names that its CNAME records led through.
	Aliases []string
	TTL     time.Duration
}

// Facts is one look at a cluster and its connectors.
type Facts struct {
	// Names is keyed by name and port.
	Names map[string]Fact[Resolution]
	// Servers is keyed by IP and port.
	Servers  map[string]Fact[Server]
	Catalogs map[HostID]Fact[Catalog]
	// Rested is for how long after the last look pulses went on asking the names and hosts.
	Rested time.Duration
	// Writes holds the last search of each host's binlog for changes of captured tables.
	Writes     map[HostID]Fact[Scan]
	Connectors []ConnectorFacts
	// Unlisted names the Connect clusters whose list of connectors is not known.
	Unlisted map[string]bool
	Commands []Command
	Holds    Holds
	// Turns says how many of each Connect cluster's connectors may be on the move here. One that is absent has no limit.
	Turns map[string]int
	// Supposed is the move that a dry run asks about.
	Supposed *Command
	// StoreFault is why memory cannot be saved. A step that cannot be stored is not taken.
	StoreFault *Fault
	// Draining is set while the daemon shuts down: moves finish, and none begins.
	Draining bool
	// OrdersOnly is set when only the moves that an operator asks for may begin.
	OrdersOnly bool
}

// ConnectorFacts is all that has been read about one connector.
type ConnectorFacts struct {
	Connector
	Policy ConnectorPolicy
	Status Fact[Status]
	Offset Fact[Offset]
	// HistoryState describes the schema history topic, and History is what it holds.
	HistoryState Fact[TopicState]
	History      Fact[History]
	// Delivery keeps its value also with a fault.
	Delivery Fact[Delivery]
	// Worker is the outcome of a dial to the worker that runs the task. Its value is that worker's id.
	Worker Fact[string]
	Walks  Fact[[]Walk]
	Scans  Scans
	// Listed is when its config was asked for.
	Listed time.Time
	Halt   Halt
	// Writing is set while a request that changes the connector is under way.
	Writing bool
	// Reply is the outcome of the last such request.
	Reply Fact[struct{}]
	// Hook is the outcome of the last hook.
	Hook Fact[HookEvent]
}

// Halt brackets a connector's last stop by Connect's lists, which a daemon reads also while another is in charge.
type Halt struct {
	// After is when it was last listed with a task config, and By when it was first listed as halted since.
	After, By time.Time
}
