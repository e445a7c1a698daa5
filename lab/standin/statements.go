package standin

import (
	"fmt"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"cdcwatch/lab"
)

// table is the answer to one statement.
type table struct {
	columns []string
	rows    [][]any
}

func tableOf(columns string, rows ...[]any) table { return table{strings.Fields(columns), rows} }

// replicaColumns are those of MySQL 8.0.33. Their number is much of what a reading costs.
const replicaColumns = `Replica_IO_State Source_Host Source_User Source_Port Connect_Retry Source_Log_File Read_Source_Log_Pos
	Relay_Log_File Relay_Log_Pos Relay_Source_Log_File Replica_IO_Running Replica_SQL_Running Replicate_Do_DB Replicate_Ignore_DB
	Replicate_Do_Table Replicate_Ignore_Table Replicate_Wild_Do_Table Replicate_Wild_Ignore_Table Last_Errno Last_Error Skip_Counter
	Exec_Source_Log_Pos Relay_Log_Space Until_Condition Until_Log_File Until_Log_Pos Source_SSL_Allowed Source_SSL_CA_File
	Source_SSL_CA_Path Source_SSL_Cert Source_SSL_Cipher Source_SSL_Key Seconds_Behind_Source Source_SSL_Verify_Server_Cert
	Last_IO_Errno Last_IO_Error Last_SQL_Errno Last_SQL_Error Replicate_Ignore_Server_Ids Source_Server_Id Source_UUID
	Source_Info_File SQL_Delay SQL_Remaining_Delay Replica_SQL_Running_State Source_Retry_Count Source_Bind Last_IO_Error_Timestamp
	Last_SQL_Error_Timestamp Source_SSL_Crl Source_SSL_Crlpath Retrieved_Gtid_Set Executed_Gtid_Set Auto_Position
	Replicate_Rewrite_DB Channel_Name Source_TLS_Version Source_public_key_path Get_Source_public_key Network_Namespace`

// answer needs the cluster's lock.
func (h *Host) answer(statement string, arguments []any) (table, error) {
	c := h.cluster
	begins := func(prefix string) bool { return strings.HasPrefix(statement, prefix) }
	switch {
	case begins("SELECT ") && !strings.Contains(statement, " FROM "):
		return h.evaluate(strings.TrimPrefix(statement, "SELECT "))
	case begins("SET @master_binlog_checksum="):
		return table{}, nil
	case statement == "SHOW MASTER STATUS":
		return tableOf("File Position Binlog_Do_DB Binlog_Ignore_DB Executed_Gtid_Set", []any{binlogFile, c.position(), "", "", c.executed()}), nil
	case statement == "SHOW BINARY LOGS":
		return tableOf("Log_name File_size Encrypted", []any{binlogFile, c.position(), "No"}), nil
	case statement == "SHOW REPLICA STATUS":
		return h.replicaStatus(), nil
	case begins("SELECT ID, USER, COMMAND, TIME, STATE FROM information_schema.PROCESSLIST WHERE COMMAND LIKE 'Binlog Dump%'"):
		return h.processes(statement), nil
	case begins("SELECT ID, USER, COMMAND, TIME, STATE, ID = CONNECTION_ID() AS own FROM performance_schema.processlist WHERE COMMAND LIKE 'Binlog Dump%'"):
		list := tableOf("ID USER COMMAND TIME STATE own", []any{uint64(1), lab.MonitorUser, "Query", 0, "executing", 1})
		for _, row := range h.processes(statement).rows {
			list.rows = append(list.rows, append(row, 0))
		}
		return list, nil
	case statement == "SHOW GLOBAL STATUS LIKE 'Uptime'":
		return tableOf("Variable_name Value", []any{"Uptime", secondsSince(h.started)}), nil
	case begins("SHOW GLOBAL STATUS WHERE Variable_name IN ('Com_"):
		counters := tableOf("Variable_name Value")
		for i, name := range strings.Split(statement, "'") {
			if i%2 == 1 {
				counters.rows = append(counters.rows, []any{name, 0})
			}
		}
		return counters, nil
	case statement == "SELECT COUNT(*) FROM information_schema.INNODB_CMP":
		return tableOf("COUNT(*)", []any{5}), nil
	case statement == "SHOW GRANTS":
		return tableOf("Grants", []any{"GRANT PROCESS, REFERENCES, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO `" + lab.MonitorUser + "`@`%`"}), nil
	case begins("SELECT t.PROCESSLIST_ID AS id, v.VARIABLE_VALUE AS period FROM performance_schema."), begins("SELECT DATA AS note FROM performance_schema."):
		return table{}, mysql.NewError(mysql.ER_TABLEACCESS_DENIED_ERROR, "SELECT command denied") // that grant is optional
	case begins("SELECT DB, LEFT(INFO, 4096) AS statement FROM information_schema.PROCESSLIST"):
		return tableOf("DB statement"), nil
	case statement == "SELECT SCHEMA_NAME AS name FROM information_schema.SCHEMATA":
		databases := tableOf("name", []any{"mysql"})
		for _, k := range c.connectors {
			databases.rows = append(databases.rows, []any{k.database})
		}
		return databases, nil
	case begins("SELECT TABLE_SCHEMA AS db, TABLE_NAME AS tab, COLUMN_NAME AS name, COLUMN_TYPE AS type,") && len(arguments) == 1:
		return columnsOf(arguments[0]), nil
	}
	return table{}, c.fleet.unknown("MySQL", statement)
}

func secondsSince(t time.Time) int { return int(time.Since(t).Seconds()) }

// evaluate answers a SELECT without a table.
func (h *Host) evaluate(list string) (table, error) {
	answer := table{rows: make([][]any, 1)}
	for item := range strings.SplitSeq(list, ", ") {
		expression, name, named := strings.Cut(item, " AS ")
		value, known := h.value(strings.ReplaceAll(expression, "@@global.", "@@"))
		if !known {
			return table{}, h.cluster.fleet.unknown("MySQL", expression)
		} else if !named {
			name = expression
		}
		answer.columns, answer.rows[0] = append(answer.columns, name), append(answer.rows[0], value)
	}
	return answer, nil
}

func (h *Host) value(expression string) (value any, known bool) {
	c := h.cluster
	switch expression {
	case "@@version":
		value = mysqlVersion
	case "CURRENT_USER()":
		value = lab.MonitorUser + "@%"
	case "@@server_id":
		value = h.serverID
	case "@@server_uuid":
		value = h.uuid
	case "@@read_only":
		if value = 1; h == c.hosts[c.master] {
			value = 0
		}
	case "@@log_bin", "@@log_replica_updates", "@@replica_parallel_workers < 2 OR @@replica_preserve_commit_order":
		value = 1
	case "@@binlog_rows_query_log_events":
		value = 0
	case "@@binlog_format":
		value = "ROW"
	case "@@binlog_row_image":
		value = "FULL"
	case "@@binlog_expire_logs_seconds":
		value = 2592000
	case "@@binlog_row_event_max_size":
		value = 8192
	case "@@gtid_mode":
		value = "ON"
	case "@@gtid_executed":
		value = c.executed()
	case "@@gtid_purged":
		value = ""
	default:
		return nil, strings.HasPrefix(expression, "IS_USED_LOCK(")
	}
	return value, true
}

func (h *Host) replicaStatus() table {
	c, status := h.cluster, tableOf(replicaColumns)
	source := c.hosts[c.master]
	if source == h {
		return status
	}
	values := map[string]any{
		"Source_Host": source.ip(), "Source_Port": c.Port, "Source_User": "repl", "Source_Server_Id": source.serverID, "Source_UUID": source.uuid,
		"Replica_IO_Running": "Yes", "Replica_SQL_Running": "Yes", "Seconds_Behind_Source": 0, "Auto_Position": 1,
		"Source_Log_File": binlogFile, "Read_Source_Log_Pos": c.position(), "Relay_Source_Log_File": binlogFile, "Exec_Source_Log_Pos": c.position(),
		"Retrieved_Gtid_Set": c.executed(), "Executed_Gtid_Set": c.executed(),
	}
	if source.started.IsZero() {
		values["Replica_IO_Running"], values["Seconds_Behind_Source"] = "Connecting", nil
	}
	row := make([]any, len(status.columns))
	for i, column := range status.columns {
		if value, set := values[column]; set {
			row[i] = value
		} else {
			row[i] = ""
		}
	}
	status.rows = append(status.rows, row)
	return status
}

// processes lists the dump threads, and the idle session of each connector whose user the statement names.
func (h *Host) processes(statement string) table {
	const waiting = "Source has sent all binlog to replica; waiting for more updates"
	c, list := h.cluster, tableOf("ID USER COMMAND TIME STATE")
	if h == c.hosts[c.master] && !c.hosts[1-c.master].started.IsZero() {
		list.rows = append(list.rows, []any{uint64(0), "repl", "Binlog Dump GTID", secondsSince(h.started), waiting})
	}
	for _, k := range c.connectors {
		if t := k.thread; t.host == h && !t.began.Before(h.started) {
			list.rows = append(list.rows, []any{t.id, k.user, "Binlog Dump GTID", secondsSince(t.began), waiting})
			if strings.Contains(statement, fmt.Sprintf("X'%x'", k.user)) {
				list.rows = append(list.rows, []any{t.id - 1, k.user, "Sleep", secondsSince(t.began), ""})
			}
		}
	}
	return list
}

func columnsOf(database any) table {
	if text, typed := database.(mysql.TypedBytes); typed {
		database = text.Bytes
	}
	columns := tableOf("db tab name type scale charset")
	for _, name := range capturedTables() {
		for i := range columnsEach {
			columns.rows = append(columns.rows, []any{database, name, columnName(i), "varchar(255)", nil, "utf8mb4"})
		}
	}
	return columns
}
