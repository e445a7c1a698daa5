package model

// Code names a kind of finding or event.
type Code string

// About a MySQL cluster, a Connect cluster or cdcwatch itself.
const (
	Failover            Code = "failover"
	Switchover          Code = "switchover"
	CannotObserve       Code = "cannot_observe"
	HostUnreachable     Code = "host_unreachable"
	UnlistedReplica     Code = "unlisted_replica"
	MissingGrant        Code = "missing_grant"
	MasterDown          Code = "master_down"
	SplitBrain          Code = "split_brain"
	NameMismatch        Code = "name_mismatch"
	ReplicaNameOnMaster Code = "replica_name_on_master"
	MHANotWatching      Code = "mha_not_watching"
	GroupDetached       Code = "group_detached"
	GroupDrift          Code = "group_drift"
	WorkerDown          Code = "worker_down"
	StateUnwritable     Code = "state_unwritable"
	ReceiverFailing     Code = "receiver_failing"
	ReloadFailed        Code = "reload_failed"
	HAUnavailable       Code = "ha_unavailable"
	HAMismatch          Code = "ha_mismatch"
	DaemonDown          Code = "daemon_down"
	ClockSkew           Code = "clock_skew"
	Held                Code = "held"
	Released            Code = "released"
)

// About a connector.
const (
	ConnectorMoved      Code = "connector_moved"
	Restarted           Code = "restarted"
	RestartFailed       Code = "restart_failed"
	SnapshotInterrupted Code = "snapshot_interrupted"
	Fenced              Code = "fenced"
	Drift               Code = "drift"
	Detached            Code = "detached"
	Unassigned          Code = "unassigned"
	SlowStart           Code = "slow_start"
	HistoryDamaged      Code = "history_damaged"
	OffsetLost          Code = "offset_lost"
	Stalled             Code = "stalled"
	HistoryRebuilt      Code = "history_rebuilt"
	SchemaMismatch      Code = "schema_mismatch"
	WrongValues         Code = "wrong_values"
	TaskFailed          Code = "task_failed"
	SourceStale         Code = "source_stale"
	RestartBlocked      Code = "restart_blocked"
	LeftStopped         Code = "left_stopped"
	PhantomEvents       Code = "phantom_events"
	RowsAtRisk          Code = "rows_at_risk"
	UnsafeReconnect     Code = "unsafe_reconnect"
	AttachmentUnknown   Code = "attachment_unknown"
	UnmatchedConnector  Code = "unmatched_connector"
	ConfigPlaceholder   Code = "config_placeholder"
	HealUnavailable     Code = "heal_unavailable"
	FailoverUnsafe      Code = "failover_unsafe"
	OffsetExpiring      Code = "offset_expiring"
	HookFailed          Code = "hook_failed"
)

// About Kafka's brokers and topics.
const (
	TopicReset           Code = "topic_reset"
	TopicSuspect         Code = "topic_suspect"
	ConnectTopicsUnknown Code = "connect_topics_unknown"
	BrokerDown           Code = "broker_down"
	TopicsUnwatched      Code = "topics_unwatched"
)

// NeedsAck reports whether the finding is about past loss, and stays until someone acknowledges it.
func (c Code) NeedsAck() bool {
	return c == TopicReset || c == PhantomEvents || c == UnsafeReconnect || c == WrongValues || c == OffsetLost
}

// Entry describes one code.
type Entry struct {
	Code     Code
	Severity Severity
	// Event is set for what has no duration.
	Event    bool
	Meaning  string
	NextStep string
}

// Entry looks the code up in the catalogue.
func (c Code) Entry() Entry {
	for _, entry := range Catalogue() {
		if entry.Code == c {
			return entry
		}
	}
	return Entry{Code: c, Severity: Warning}
}

// Catalogue lists every code. Logs, alerts and the runbook all draw on it.
func Catalogue() []Entry {
	return append([]Entry{
		{MasterDown, Critical, false,
			"The master does not answer and its replicas have lost it too, or no host is writable.",
			"Check MHA's manager log. Connectors can follow once a new master is writable and the names have moved."},
		{SplitBrain, Critical, false,
			"A host other than the master is writable and replicates from nobody.",
			"Set read_only on the host that is not the master, then compare its gtid_executed with the master's before it rejoins."},
		{NameMismatch, Critical, false,
			"The master name has led elsewhere than the master for longer than its TTL.",
			"Point the master name at the master. Check the hook that moves it."},
		{Detached, Critical, false,
			"Connect says RUNNING, but no host has a dump thread for the connector.",
			"Heal mode moves it once that is safe. Otherwise run cdcwatch move; a plain task restart can lose rows."},
		{GroupDetached, Critical, false,
			"Connectors that share a MySQL user have fewer dump threads than running tasks, and it is not known which lack one.",
			"Heal mode moves them one at a time until none is missing. Otherwise run cdcwatch move on each."},
		{TaskFailed, Critical, false,
			"The connector's task has failed. Connect never restarts it.",
			"Read the cause. Heal mode moves it if that can help; otherwise fix the cause and run cdcwatch move."},
		{SourceStale, Critical, false,
			"The host that the connector reads no longer gets the master's changes.",
			"Repair replication on that host, or point the connector's name at a healthy one."},
		{LeftStopped, Critical, false,
			"cdcwatch stopped the connector, and it is not safe to resume.",
			"Clear the cause; the move then goes on by itself."},
		{PhantomEvents, Critical, false,
			"The connector emitted transactions that died with an old master. Kafka holds rows that the database does not.",
			"Read those transactions in the old master's binlog, correct the consumers, then run cdcwatch ack."},
		{RowsAtRisk, Critical, false,
			"The connector is losing rows where it reads, or will when Debezium reconnects by itself.",
			"Stop the connector, clear the cause, then run cdcwatch move. Heal mode stops it for you."},
		{UnsafeReconnect, Critical, false,
			"The connector changed host in a way that may have skipped rows.",
			"Compare Kafka with the database from the offset given, snapshot the tables again if rows are missing, then run cdcwatch ack."},
		{OffsetLost, Critical, false,
			"The connector's offset has vanished, has gone back without a move, or lives only in the worker's memory. It blocks moves.",
			"Do not restart the worker. Run cdcwatch offsets restore, or cdcwatch ack if this was meant."},
		{Stalled, Critical, false,
			"The connector is attached and RUNNING, and captured tables have changed on its host, but nothing reaches Kafka.",
			"Heal mode moves it once that is safe. Otherwise run cdcwatch move. Check the link between the worker and that host."},
		{WorkerDown, Critical, false,
			"A Connect worker that has answered before is down or frozen. Connect goes on saying that its tasks are RUNNING, and no move can help them.",
			"Start the worker. Otherwise Connect gives its tasks to another after scheduled.rebalance.max.delay.ms, 5 minutes by default."},
		{WrongValues, Critical, false,
			"The connector emitted rows while a table did not match its schema history, and they have not been sent again.",
			"Snapshot that table again, then run cdcwatch ack."},
		{TopicReset, Critical, false,
			"A watched topic has lost its records, or no longer exists. Producers, consumers and Connect carry on without an error.",
			"If Connect's own topics or a schema history are among them, do not restart the worker. Follow the finding's steps, then run cdcwatch ack."},
		{BrokerDown, Critical, false,
			"A Kafka broker that has answered before is down or frozen. Info when other brokers hold every watched partition.",
			"Bring the broker back with its log directory. Do not restart connectors or workers: they go on by themselves."},
		{StateUnwritable, Critical, false,
			"cdcwatch cannot save its state. Alerts still go out, but no move takes its next step.",
			"Free space in state_dir, or fix its permissions."},
		{HAUnavailable, Critical, false,
			"A daemon cannot use its group's topic in Kafka. It watches everything and alerts, but makes no move and takes no command.",
			"Mend what the finding names, which is mostly the brokers under ha. To act without them, stop all daemons but one, and restart that without ha."},
		{HAMismatch, Warning, false,
			"Two daemons have the same name, or have differed for 5 minutes in mode, clusters or receivers. It is critical while they know one cluster by two names: neither then acts on it.",
			"Give all daemons the same config, each with an ha.name of its own, and reload them."},
		{DaemonDown, Warning, false,
			"One of several daemons has gone silent without a shutdown. The others have taken its work over.",
			"Start it again. If it is gone for good, run cdcwatch ack with its name."},
		{ClockSkew, Warning, false,
			"The clocks of two daemons differ by over 2 s. A successor would time a move's waits wrongly by that much.",
			"Check NTP on both hosts."},
		{Fenced, Critical, true,
			"cdcwatch stopped a connector that would have lost rows by itself.",
			"Do not resume it by hand. cdcwatch resumes it when that is safe, and raises left_stopped until then."},

		{Drift, Warning, false,
			"The connector's name now leads to a better host than it reads, or it reads a host that its policy does not allow.",
			"Heal mode moves it once that is safe. Otherwise run cdcwatch move; a plain task restart can lose rows."},
		{GroupDrift, Warning, false,
			"Of connectors that share a MySQL user, some read a host that is wrong for all of them, and it is not known which.",
			"Heal mode moves them one at a time until none is left there. Otherwise run cdcwatch move on each."},
		{RestartBlocked, Warning, false,
			"The connector needs a move, and cdcwatch will not make it.",
			"Clear the cause; the move then starts by itself."},
		{Unassigned, Warning, false,
			"The connector is meant to run, but for over a minute no worker has run its task.",
			"Read the workers' logs. After a worker has left its group, also only for a broker's outage, Connect waits for scheduled.rebalance.max.delay.ms, 5 minutes by default."},
		{SlowStart, Warning, false,
			"The task has been starting for over a minute. After ten it counts as detached.",
			"Read the worker's log. A long schema history takes a while to replay, and a restart only begins that again."},
		{HistoryDamaged, Warning, false,
			"The connector's schema history topic is missing, empty or cut, or its retention will cut it. A running task never reads it, so only the next start fails.",
			"Do not restart the task or its worker. Run cdcwatch move --repair."},
		{SchemaMismatch, Warning, false,
			"A captured table differs from the connector's schema history, as after an ALTER with sql_log_bin=0. Critical on the host that it reads, or when that host lacks the master's shape. Info on a host that is neither the master nor behind its name.",
			"Keep the connector on a host of the old shape until the master has the new one. Then run cdcwatch move --repair; repair mode does that for you."},
		{CannotObserve, Warning, false,
			"cdcwatch cannot see a MySQL cluster, its master, one of its names, or a Connect cluster. It does not act on what it cannot see.",
			"Check the network, DNS and login from the host that runs cdcwatch."},
		{TopicsUnwatched, Warning, false,
			"cdcwatch cannot read some or all of the topics that it should watch. Critical when a partition has no leader although its broker answers. Info when the config names no broker and none has ever answered, or names a topic that Kafka does not show.",
			"Check kafka.brokers, its login and its ACLs, from the host that runs cdcwatch."},
		{HostUnreachable, Warning, false,
			"A host other than the master does not answer. Info when no name leads to it and the config does not list it.",
			"Bring the host back. If it is gone for good, take it out of DNS and hosts; it is forgotten after a day."},
		{MissingGrant, Warning, false,
			"cdcwatch's MySQL user lacks PROCESS, so it cannot see dump threads.",
			"Run the GRANT on the master."},
		{AttachmentUnknown, Warning, false,
			"The evidence leaves more than one answer to which host the connector reads. Info when every candidate is right for it.",
			"Give each connector its own MySQL user, or set heartbeat.interval.ms. cdcwatch move also settles it."},
		{UnmatchedConnector, Warning, false,
			"A Debezium connector dials a host that belongs to no configured cluster, so it is not watched.",
			"Add its cluster or host to the config, or set ignore: true for it under connectors."},
		{ConfigPlaceholder, Warning, false,
			"The connector's host, port or user is a placeholder that only the worker can resolve, so it is not watched.",
			"Set hostname, port or user for it under connectors."},
		{HealUnavailable, Warning, false,
			"Heal mode is on, but something that a move may need is missing.",
			"Provide it now, before a failover needs it."},
		{FailoverUnsafe, Warning, false,
			"The connector would not survive a failover to one of the replicas, or a restart where it is.",
			"Run cdcwatch preflight, and clear the cause."},
		{OffsetExpiring, Warning, false,
			"The connector's tables are quiet, and the binlog at its stored offset will soon expire. Its next start would then fail.",
			"Set heartbeat.interval.ms on the connector, or write to one of its tables."},
		{ReceiverFailing, Warning, false,
			"A receiver does not answer, or refuses what it is sent. Whoever relies on it is not being told.",
			"Check its URL, its key and the network, then run cdcwatch notify --test."},
		{ReloadFailed, Warning, false,
			"cdcwatch was told to reload and could not. It runs on with the config from before, and its next start may fail.",
			"Correct the config, check it with cdcwatch validate, and reload again."},
		{HookFailed, Warning, true,
			"The command under hooks.after_move failed or ran out of time. It is not run again for that move.",
			"Do by hand what it was to do."},
		{Failover, Warning, true,
			"Another host became master after the old one was lost.",
			"Check that the names have moved and the connectors have followed. Start MHA's manager again."},
		{SnapshotInterrupted, Warning, true,
			"The connector's host went down during an incremental snapshot. Debezium may then skip the rest of a table, with only a line in its log.",
			"Look for \"skipping and continuing streaming\" in the worker's log, and signal the snapshot again."},
		{HistoryRebuilt, Warning, true,
			"cdcwatch rebuilt the connector's schema history, which is now in a new topic.",
			"Put the new topic name into whatever deploys the connector's config, or the next deployment undoes the repair."},
		{RestartFailed, Warning, true,
			"A move did not end with the connector streaming from the right host, or someone else took over.",
			"Read the reason. Open findings say whether it will be tried again."},

		{Switchover, Info, true,
			"Another host became master in a planned switch.",
			"Check that the names have moved and the connectors have followed."},
		{ConnectorMoved, Info, true, "The connector reads another host than before, whoever moved it.", "None."},
		{Restarted, Info, true, "cdcwatch moved the connector, and saw it streaming from the right host.", "None."},
		{Held, Info, true, "An operator has put a hold on a connector, a cluster or everything. cdcwatch moves and resumes nothing there.", "Release it when the work is done."},
		{Released, Info, true, "A hold was released, or has run out. Moves that it kept back now go ahead.", "None."},
		{ReplicaNameOnMaster, Info, false,
			"The replica name leads to the master, although a healthy replica exists.",
			"Point the replica name at a replica, unless that replica is being drained."},
		{UnlistedReplica, Info, false,
			"More replicas are connected than cdcwatch knows hosts. A connector that reads one of those looks detached, so this is a warning while one has not been found.",
			"List every host of the cluster under hosts."},
		{ConnectTopicsUnknown, Info, false,
			"cdcwatch cannot tell which topics hold a Connect cluster's configs, offsets or statuses, so it would not see their loss.",
			"Copy their names from the worker's settings to kafka.config_topic, kafka.offset_topic and kafka.status_topic."},
		{TopicSuspect, Info, false,
			"Only from cdcwatch check: a topic that is written as soon as it is created began under a later leader. It has lost its records once, or was created ahead of its use.",
			"If it was not created ahead of its use, do not restart the worker before you have checked what the topic holds."},
		{MHANotWatching, Info, false,
			"MHA's manager was watching the master and has stopped. It exits after every failover.",
			"Start masterha_manager again, and remove its failover.complete file if another failover is to be allowed."},
	}, redisCatalogue()...)
}
