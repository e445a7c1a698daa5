package model

import (
	"strings"
	"time"
)

// Duty is what one of several daemons does about a cluster, or about anything else that has a loop.
type Duty int

// The duties. A daemon without ha is the owner of everything.
const (
	// Owner looks, alerts and acts.
	Owner Duty = iota
	// Follower shows what the owner says.
	Follower
	// StandIn has lost the group. It looks and alerts, and does not act.
	StandIn
)

// Tenure is a daemon's duty for one loop.
type Tenure struct {
	Duty       Duty
	Generation int64
	// Revision changes when the loop's memory has been replaced, and must be loaded anew.
	Revision int
}

// Update is what a loop stores after a decision.
type Update struct {
	Memory any
	// View is what other daemons show in its place.
	View    any
	Notices []Notice
	Records []Record
}

// Wellbeing is what a daemon says of itself to the others.
type Wellbeing struct {
	// LookedAt is when the slowest of its loops last turned.
	LookedAt time.Time `json:"looked_at"`
	// Reload says why its config could not be replaced, and Unwritable why its state cannot be saved.
	Reload     string           `json:"reload_failed,omitempty"`
	Unwritable string           `json:"state_unwritable,omitempty"`
	Receivers  []ReceiverReport `json:"receivers,omitempty"`
	// Config outlines what all daemons should agree on, such as mode/heal and receiver/ops.
	Config []string `json:"config,omitempty"`
	// Rivalry is set while another daemon has its connectors under another cluster's name.
	Rivalry string `json:"rivalry,omitempty"`
}

// DaemonReport describes one of several daemons.
type DaemonReport struct {
	Name string `json:"name"`
	Self bool   `json:"self,omitempty"`
	Down bool   `json:"down,omitempty"`
	// Twin is set while two daemons go by this name.
	Twin bool `json:"twin,omitempty"`
	// Owns lists its loops, such as cluster/orders.
	Owns []string `json:"owns"`
	// ClockBehindSeconds compares its clock with that of the daemon that reports.
	ClockBehindSeconds float64 `json:"clock_behind_seconds"`
	Wellbeing
}

// TeamReport describes the daemons that share the work.
type TeamReport struct {
	Group string `json:"group"`
	// Problem says why the daemon that reports is on its own. Daemons are then as it last knew them.
	Problem string         `json:"problem,omitempty"`
	Daemons []DaemonReport `json:"daemons"`
}

// InWords says how a daemon is, and names its MySQL clusters and Redis names, and whether it keeps the holds or sends the alerts.
func (t TeamReport) InWords(d DaemonReport) (state, owns string) {
	switch {
	case t.Problem != "" && d.Self:
		return "on its own", "watches everything, moves nothing"
	case t.Problem != "":
		return "unknown", ""
	case d.Down:
		state = "down"
	default:
		state = "up"
	}
	var words []string
	for _, key := range d.Owns {
		switch kind, name, _ := strings.Cut(key, "/"); kind {
		case "cluster", "redis":
			words = append(words, name)
		case "self":
			words = append(words, "the holds")
		case "outbox":
			words = append(words, "the alerts")
		}
	}
	return state, strings.Join(words, ", ")
}
