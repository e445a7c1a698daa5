package model

import "fmt"

// RequestKind is something that the rules ask the monitor to do.
type RequestKind string

// Reads change nothing. Their answers come back in ConnectorFacts.
const (
	ReadStatus RequestKind = "read_status"
	// ReadOffset reads the status too, and first.
	ReadOffset  RequestKind = "read_offset"
	ReadHistory RequestKind = "read_history"
	ProbeWorker RequestKind = "probe_worker"
	WalkBinlogs RequestKind = "walk_binlogs"
	ScanBinlogs RequestKind = "scan_binlogs"
)

// Writes change a connector. They are sent only after memory has been stored.
const (
	Stop        RequestKind = "stop"
	WriteOffset RequestKind = "write_offset"
	Resume      RequestKind = "resume"
	RestartTask RequestKind = "restart_task"
	EditConfig  RequestKind = "edit_config"
)

// RunHook too is sent only after memory has been stored.
const RunHook RequestKind = "run_hook"

// Acts reports whether the request does more than read.
func (k RequestKind) Acts() bool { return k.Writes() || k == RunHook }

// Writes reports whether the request changes a connector.
func (k RequestKind) Writes() bool {
	return k == Stop || k == WriteOffset || k == Resume || k == RestartTask || k == EditConfig
}

// Request is one call on behalf of one connector.
type Request struct {
	Kind      RequestKind
	Connector ConnectorID
	// Offset is what WriteOffset writes.
	Offset Offset
	// Walks are what WalkBinlogs reads; only their questions are filled in.
	Walks []Walk
	// Scans are what ScanBinlogs reads.
	Scans []ScanQuery
	// Settings are what EditConfig sets. ReadHistory reads their topic.
	Settings HistorySettings
	// Hook is the input of RunHook, and of RestartTask for another binlog reader.
	Hook HookCall
}

// Request makes a read on the connector's behalf.
func (c *Connector) Request(kind RequestKind) Request {
	return Request{Kind: kind, Connector: c.ID, Settings: HistorySettings{Topic: c.HistoryTopic}}
}

// CommandKind is something that an operator asks for.
type CommandKind string

// The commands.
const (
	CommandMove CommandKind = "move"
	CommandAck  CommandKind = "ack"
	// CommandRestore is a move from the offset that cdcwatch has kept.
	CommandRestore CommandKind = "offsets restore"
	CommandHold    CommandKind = "hold"
	CommandRelease CommandKind = "release"
	CommandMHA     CommandKind = "mha-hook"
)

// Command is an operator's request.
type Command struct {
	Kind CommandKind `json:"kind"`
	By   string      `json:"by,omitempty"`
	// Name is how the operator knows the connector. The monitor looks up Connector by it.
	Name      string      `json:"name"`
	Connector ConnectorID `json:"-"`
	// Waive names gates to pass over, for this move only.
	Waive []Gate `json:"waive,omitempty"`
	// Repair has the move rebuild the schema history.
	Repair bool `json:"repair,omitempty"`
	// DryRun only asks the gates. The answer comes in the connector's report.
	DryRun bool `json:"dry_run,omitempty"`

	// All stands in place of a name, for a hold or a release. The rest are a hold's terms; For is a duration such as 2h.
	All      bool   `json:"all,omitempty"`
	For      string `json:"for,omitempty"`
	Reason   string `json:"reason,omitempty"`
	Silence  bool   `json:"silence,omitempty"`
	NoFences bool   `json:"no_fences,omitempty"`

	MHA MHACall `json:"mha,omitzero"`
}

func (c Command) String() string {
	text := string(c.Kind)
	if c.Repair {
		text += " with a repair"
	}
	if len(c.Waive) > 0 {
		text += fmt.Sprintf(", waiving %v", c.Waive)
	}
	return text
}
