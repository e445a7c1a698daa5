package model

import "time"

// Action is the status of a record of something that cdcwatch or an operator did.
const Action NoticeStatus = "action"

// Record is one line of the history: a notice, or an action.
type Record struct {
	Time   time.Time    `json:"time"`
	Status NoticeStatus `json:"status"`
	// Code is a finding's code, or the name of an action.
	Code     string   `json:"code"`
	Severity Severity `json:"severity,omitempty"`
	Subject  string   `json:"subject"`
	Cluster  string   `json:"cluster,omitempty"`
	Summary  string   `json:"summary"`
	// By is the operator who asked.
	By string `json:"by,omitempty"`
	// Gates are the verdicts on which the action was taken.
	Gates        Verdicts `json:"gates,omitempty"`
	OffsetBefore string   `json:"offset_before,omitempty"`
	OffsetAfter  string   `json:"offset_after,omitempty"`
}

// Record is the notice as the history keeps it.
func (n Notice) Record() Record {
	return Record{Time: n.Time, Status: n.Status, Code: string(n.Code), Severity: n.Severity, Subject: n.Subject, Cluster: n.Cluster, Summary: n.Summary}
}

// RecordFilter selects the newest Limit records from Since on. Name, if set, is their subject or their cluster.
type RecordFilter struct {
	Name  string
	Since time.Time
	Limit int
}

// Tally is what records are counted by.
type Tally struct {
	Status  NoticeStatus
	Code    string
	Cluster string
}

// Record is the command as the history keeps it.
func (c Command) Record(cluster string, now time.Time) Record {
	return Record{Time: now, Status: Action, Code: "command", Subject: c.Name, Cluster: cluster, By: c.By, Summary: c.By + " gave the command " + c.String()}
}
