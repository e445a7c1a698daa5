package main

import (
	"fmt"
	"strings"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/attach"
)

// whereabouts says which host a connector reads, and why that is believed.
func whereabouts(c model.ConnectorReport) string {
	switch {
	case c.Attached != nil:
		return fmt.Sprintf("It reads %s (%s). That is known by %s: %s.", *c.Attached, c.AttachedRole, c.Evidence, evidenceMeaning(attach.Evidence(c.Evidence)))
	case len(c.Candidates) > 0:
		return fmt.Sprintf("It may be reading %s. Nothing settles it yet: either its user has several dump threads, or not every host shows them.", strings.Join(c.Candidates, " or "))
	}
	if why, found := map[model.Stream]string{
		model.StreamDetached: "it should be streaming, but no host has a dump thread for it",
		model.StreamStarting: "it is starting, and has no dump thread yet",
		model.StreamSnapshot: "it is taking a snapshot, and gets its dump thread after that",
		model.StreamNone:     "it is not running",
	}[c.Stream]; found {
		return "It reads no binlog: " + why + "."
	}
	return "It is not known which host it reads: no dump thread of its user is in sight, but not everything can be seen."
}

func evidenceMeaning(evidence attach.Evidence) string {
	return map[attach.Evidence]string{
		attach.OwnUser:     "no other connector has its MySQL user, and that user's youngest binlog dump thread is on this host",
		attach.ErrorLog:    "this host's error log ties a dump thread to its database.server.id",
		attach.Keepalive:   "a dump thread here has asked for a heartbeat period that no other connector of its user has",
		attach.OwnMove:     "cdcwatch started its task, and the one new dump thread of its user began here",
		attach.NameHistory: "cdcwatch saw the dump threads of its user begin, and where its name led at those times leaves only this host",
		attach.Fingerprint: "its committed offset fits this host's binlog and no other's",
		attach.Counting:    "it shares its MySQL user, and the dump threads that the others leave for it are all on this host",
	}[evidence]
}

func policyMeaning(policy model.Attach) string {
	return map[model.Attach]string{
		model.AttachMaster:           "the master",
		model.AttachMasterPreferred:  "the master, or else a healthy replica",
		model.AttachReplica:          "a healthy replica, best the one behind its name",
		model.AttachReplicaPreferred: "the host behind its name, or else a healthy replica, or else the master",
		model.AttachAnyReplica:       "any healthy replica",
		model.AttachAny:              "any healthy host",
	}[policy]
}

// gateMeaning is what a gate asks.
func gateMeaning(gate model.Gate) string {
	return map[model.Gate]string{
		model.GateTopology:       "Is there one master, and no failover under way?",
		model.GateLanding:        "Does its name lead to a healthy host that its policy allows?",
		model.GateWorker:         "Do its worker and the brokers answer?",
		model.GateGTID:           "Do GTID settings agree between it and that host?",
		model.GateOffset:         "Can its offset be read?",
		model.GateSnapshot:       "Would no snapshot be cut short?",
		model.GateSnapshotMode:   "Would a start go on streaming, by its snapshot.mode?",
		model.GateBinlogFormat:   "Does that host log full rows?",
		model.GateLogsReplicated: "Does that host log the replicated rows that it needs?",
		model.GateFilters:        "Do that host's filters spare its tables?",
		model.GateSourceFilter:   "Do its own GTID filters let the master's rows through?",
		model.GateErrant:         "Has it read nothing that only a replica has?",
		model.GateLag:            "Has that host caught up with what it has read?",
		model.GatePurged:         "Does that host still have the binlogs that it needs?",
		model.GateHistory:        "Is its schema history fit for a start?",
		model.GatePosition:       "Is nothing known against starting there from its offset?",
		model.GateShape:          "Is no table there known to differ from its schema history?",
		model.GatePlainRestart:   "Is a task restart safe, with the offset as it stands?",
	}[gate]
}
