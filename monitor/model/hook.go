package model

// HookEvent says why a command of the operator's is run.
type HookEvent string

// The events.
const (
	BeforeMove    HookEvent = "before_move"
	AfterMove     HookEvent = "after_move"
	RestartReader HookEvent = "restart"
)

// HookCall is what such a command gets on its standard input.
type HookCall struct {
	Event     HookEvent `json:"event"`
	Connector string    `json:"connector"`
	Cluster   string    `json:"cluster"`
	Reason    string    `json:"reason"`
	// From are the hosts that it read or may have read, and To those that its name leads to.
	From []string `json:"from"`
	To   []string `json:"to"`
	// Stopped is set when the connector has been stopped already, as by a fence.
	Stopped bool `json:"stopped,omitempty"`

	Outcome      string `json:"outcome,omitempty"`
	Summary      string `json:"summary,omitempty"`
	OffsetBefore string `json:"offset_before,omitempty"`
	OffsetAfter  string `json:"offset_after,omitempty"`
}

// MHACall is what MHA has told one of its hooks. It is a reason to look, and no evidence for a move.
type MHACall struct {
	// Kind is Failover or Switchover, and empty for a call that is about neither.
	Kind Code `json:"kind,omitempty"`
	// Step is MHA's --command, or "report".
	Step string `json:"step"`
	// From and To are the old and the new master: an IP and port, or in a report only a host name.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}
