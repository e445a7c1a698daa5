package model

import "fmt"

// RequestKind is something that the rules ask the monitor to do.
type RequestKind string

// Reads change nothing. Their answers come back in ConnectorFacts.
const (
	ReadStatus RequestKind = "read_status"
	// ReadOffset reads the status too, and first.
	ReadOffset   RequestKind = "read_offset"
	ProbeHistory RequestKind = "probe_history"
	ReadHistory  RequestKind = "read_history"
	ProbeWorker  RequestKind = "probe_worker"
	WalkBinlogs  RequestKind = "walk_binlogs"
)

// Writes change a connector. They are sent only after memory has been stored.
const (
	Stop        RequestKind = "stop"
	WriteOffset RequestKind = "write_offset"
	Resume      RequestKind = "resume"
	RestartTask RequestKind = "restart_task"
)

// Writes reports whether the request changes a connector.
func (k RequestKind) Writes() bool {
	return k == Stop || k == WriteOffset || k == Resume || k == RestartTask
}

// Request is one call on behalf of one connector.
type Request struct {
	Kind      RequestKind
	Connector ConnectorID
	// Offset is what WriteOffset writes.
	Offset Offset
	// Walks are what WalkBinlogs reads; only their questions are filled in.
	Walks []Walk
}

// CommandKind is something that an operator asks for.
type CommandKind string

// The commands.
const (
	CommandMove CommandKind = "move"
	CommandAck  CommandKind = "ack"
)

// Command is an operator's request about one connector.
type Command struct {
	Kind CommandKind `json:"kind"`
	// Name is how the operator knows the connector. The monitor looks up Connector by it.
	Name      string      `json:"name"`
	Connector ConnectorID `json:"-"`
	// Waive names gates to pass over, for this move only.
	Waive []Gate `json:"waive,omitempty"`
}

func (c Command) String() string {
	if len(c.Waive) == 0 {
		return string(c.Kind)
	}
	return fmt.Sprintf("%s, waiving %v", c.Kind, c.Waive)
}
