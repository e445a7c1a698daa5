package model

import (
	"fmt"
	"slices"
	"strings"
)

// Gate names one question that must be answered before a move.
type Gate string

// The gates.
const (
	GateTopology       Gate = "topology"
	GateLanding        Gate = "landing"
	GateWorker         Gate = "worker"
	GateGTID           Gate = "gtid"
	GateOffset         Gate = "offset"
	GateSnapshot       Gate = "snapshot"
	GateSnapshotMode   Gate = "snapshot_mode"
	GateBinlogFormat   Gate = "binlog_format"
	GateLogsReplicated Gate = "logs_replicated"
	GateFilters        Gate = "filters"
	GateSourceFilter   Gate = "source_filter"
	GateErrant         Gate = "errant"
	GateLag            Gate = "lag"
	GatePurged         Gate = "purged"
	GateHistory        Gate = "history"
	GatePosition       Gate = "position"
	GateShape          Gate = "shape"
	GatePlainRestart   Gate = "plain_restart"
)

// What restrains a move however safe it is. Only an operator's own move can waive these.
const (
	GateHold Gate = "hold"
	GateHook Gate = "hook"
)

// Gates lists every gate of a move's safety.
func Gates() []Gate {
	return []Gate{
		GateTopology, GateLanding, GateWorker, GateGTID, GateOffset, GateSnapshot, GateSnapshotMode, GateBinlogFormat,
		GateLogsReplicated, GateFilters, GateSourceFilter, GateErrant, GateLag, GatePurged, GateHistory,
		GatePosition, GateShape, GatePlainRestart,
	}
}

// UnmarshalText reads a gate's name in any letter case.
func (g *Gate) UnmarshalText(text []byte) error {
	gates := append(Gates(), GateHold, GateHook)
	if *g = Gate(strings.ToLower(string(text))); !slices.Contains(gates, *g) {
		return fmt.Errorf("%q is not a gate: the gates are %v", text, gates)
	}
	return nil
}

// Outcome is a gate's answer. Anything but Pass and Waived blocks a move.
type Outcome string

// The outcomes.
const (
	Pass    Outcome = "pass"
	Waived  Outcome = "waived"
	Wait    Outcome = "wait"
	Unknown Outcome = "unknown"
	Refuse  Outcome = "refuse"
)

// Weight orders outcomes from Pass, which is zero, to Refuse.
func (o Outcome) Weight() int {
	return slices.Index([]Outcome{Pass, Waived, Wait, Unknown, Refuse}, o)
}

// Blocks reports whether the outcome forbids a move.
func (o Outcome) Blocks() bool { return o != Pass && o != Waived }

// Verdict is a gate's answer with its reasons.
type Verdict struct {
	Gate     Gate    `json:"gate"`
	Outcome  Outcome `json:"outcome"`
	Evidence string  `json:"evidence,omitempty"`
	NextStep string  `json:"next_step,omitempty"`
	// LosesRows is set when Debezium, left to reconnect there, would lose rows and not notice.
	LosesRows bool `json:"loses_rows,omitempty"`
}

func (v Verdict) String() string {
	return fmt.Sprintf("%s (gate %s: %s)", v.Evidence, v.Gate, v.Outcome)
}

// Verdicts are the answers of several gates.
type Verdicts []Verdict

// Blocker returns the first of the worst verdicts, if any blocks.
func (vs Verdicts) Blocker() (Verdict, bool) {
	worst := Verdict{Outcome: Pass}
	for _, v := range vs {
		if v.Outcome.Weight() > worst.Outcome.Weight() {
			worst = v
		}
	}
	return worst, worst.Outcome.Blocks()
}

// Waive returns the verdicts with those of the named gates no longer blocking.
func (vs Verdicts) Waive(gates []Gate) Verdicts {
	waived := func(v Verdict) bool { return v.Outcome.Blocks() && slices.Contains(gates, v.Gate) }
	if !slices.ContainsFunc(vs, waived) {
		return vs
	}
	vs = slices.Clone(vs)
	for i, v := range vs {
		if waived(v) {
			vs[i].Outcome = Waived
		}
	}
	return vs
}

// Loss returns the first blocking verdict that foresees silent loss.
func (vs Verdicts) Loss() (Verdict, bool) {
	for _, v := range vs {
		if v.LosesRows && v.Outcome.Blocks() {
			return v, true
		}
	}
	return Verdict{}, false
}
