package mysql

import (
	"fmt"
	"strings"
)

// mhaLocks only looks. Taking either lock would make MHA abort.
const mhaLocks = "IS_USED_LOCK('MHA_Master_High_Availability_Monitor') AS mha_watching, IS_USED_LOCK('MHA_Master_High_Availability_Failover') AS mha_switching"

// dialect holds the statements that differ between versions.
type dialect struct {
	mariaDB bool
	// reading asks for the variables, the binlog position and the replication links, in that order.
	reading string
	// marking asks only for the identity and GTIDs, and the binlog position.
	marking string
	// identifying asks only for the identity.
	identifying string
}

func dialectOf(version string) dialect {
	var major, minor, patch int
	_, _ = fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch) // what is not a number stays 0, the oldest dialect
	number := major*10000 + minor*100 + patch
	pick := func(since int, newer, older string) string {
		if number >= since {
			return newer
		}
		return older
	}
	variables := []string{
		"@@global.server_id AS server_id", "@@global.read_only AS read_only", "@@global.log_bin AS log_bin",
		"@@global.binlog_format AS format", "@@global.binlog_row_image AS row_image", mhaLocks,
	}
	if strings.Contains(version, "MariaDB") {
		const marking = "@@global.server_id AS id, 'ON' AS gtid_mode, @@global.gtid_binlog_state AS executed; SHOW MASTER STATUS"
		variables = append(variables, "@@global.gtid_slave_pos AS applied",
			"@@global.log_slave_updates AS logs_replicated", "@@global.expire_logs_days * 86400 AS expiry",
			"@@global.binlog_annotate_row_events AND @@global.replicate_annotate_row_events AS query_text", "1 AS in_order")
		return dialect{true, "SELECT " + strings.Join(variables, ", ") + ", " + marking + "; SHOW ALL SLAVES STATUS", "SELECT " + marking, "SELECT @@global.server_id AS id"}
	}
	replica := pick(80026, "replica", "slave")
	marking := "@@global.server_uuid AS id, @@global.gtid_mode AS gtid_mode, @@global.gtid_executed AS executed; " + pick(80200, "SHOW BINARY LOG STATUS", "SHOW MASTER STATUS")
	variables = append(variables, "@@global.gtid_purged AS purged",
		"@@global.log_"+replica+"_updates AS logs_replicated",
		pick(80001, "@@global.binlog_expire_logs_seconds", "@@global.expire_logs_days * 86400")+" AS expiry",
		"@@global.binlog_rows_query_log_events AS query_text",
		pick(80014, "@@global.binlog_row_event_max_size", "8192")+" AS event_size",
		fmt.Sprintf("@@global.%[1]s_parallel_workers < 2 OR @@global.%[1]s_preserve_commit_order AS in_order", replica))
	return dialect{false, fmt.Sprintf("SELECT %s, %s; %s", strings.Join(variables, ", "), marking, pick(80022, "SHOW REPLICA STATUS", "SHOW SLAVE STATUS")), "SELECT " + marking, "SELECT @@global.server_uuid AS id"}
}
