package lab

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// position is a place in one host's binlog.
type position struct {
	file   string
	offset int64
	gtids  string
}

func (p position) before(other position) bool {
	return p.file < other.file || p.file == other.file && p.offset < other.offset
}

// admin runs replication statements given in the old MASTER and SLAVE words.
func (h *Host) admin(ctx context.Context, statements ...string) error {
	var spelt []string
	for _, statement := range statements {
		spelt = append(spelt, h.dialect.spell(statement))
	}
	return h.Exec(ctx, spelt...)
}

// status returns the row of SHOW MASTER STATUS or SHOW SLAVE STATUS, or nil if there is none.
func (h *Host) status(ctx context.Context, role string) (row, error) {
	rows, err := h.rows(ctx, h.dialect.spell("SHOW "+role+" STATUS"))
	if len(rows) == 0 {
		return nil, err
	}
	return rows[0], err
}

// Executed returns the GTIDs that the host has, on one line.
func (h *Host) Executed(ctx context.Context) (string, error) {
	query := "SELECT @@global.gtid_executed"
	if h.dialect.MariaDB {
		query = "SELECT @@global.gtid_current_pos"
	}
	gtids, err := h.Value(ctx, query)
	return strings.ReplaceAll(gtids, "\n", ""), err
}

func (h *Host) position(ctx context.Context) (position, error) {
	status, err := h.status(ctx, "MASTER")
	if err != nil {
		return position{}, err
	}
	gtids, err := h.Executed(ctx)
	return position{status["File"], status.number("Position"), gtids}, err
}

// appliedPosition is how far a replica has come in its source's binlog.
func appliedPosition(status row) position {
	return position{file: status["Relay_Master_Log_File"], offset: status.number("Exec_Master_Log_Pos")}
}

// StopReplication stops both replication threads.
func (h *Host) StopReplication(ctx context.Context) error { return h.admin(ctx, "STOP SLAVE") }

// StopReceiving stops the IO thread: later transactions do not reach the host at all.
func (h *Host) StopReceiving(ctx context.Context) error { return h.admin(ctx, "STOP SLAVE IO_THREAD") }

// StopApplying stops the SQL thread: later transactions wait in the relay log.
func (h *Host) StopApplying(ctx context.Context) error { return h.admin(ctx, "STOP SLAVE SQL_THREAD") }

// StartReplication starts whichever replication threads are stopped.
func (h *Host) StartReplication(ctx context.Context) error {
	if err := h.admin(ctx, "START SLAVE"); err != nil || !h.cluster.Master().Live() {
		return err
	}
	return Until(ctx, h.IP+" to reach its source", func() (bool, error) {
		status, err := h.status(ctx, "SLAVE")
		return err == nil && (receiving(status) || status.number("Last_IO_Errno") != 0), err
	})
}

// receiving is stricter than Slave_IO_Running, which says Yes while the thread still questions its
// source. If the source freezes in that moment, STOP SLAVE hangs for up to a minute.
func receiving(status row) bool {
	state := status["Slave_IO_State"]
	return strings.HasSuffix(state, "to send event") || strings.HasPrefix(state, "Queueing")
}

// Delay keeps a replica behind its source by whole seconds. Zero ends that.
func (h *Host) Delay(ctx context.Context, delay time.Duration) error {
	if err := h.admin(ctx, "STOP SLAVE", fmt.Sprintf("CHANGE MASTER TO MASTER_DELAY=%d", delay/time.Second)); err != nil {
		return err
	}
	return h.StartReplication(ctx)
}

// Rotate starts n new binlog files, on this host only.
func (h *Host) Rotate(ctx context.Context, n int) error {
	return h.Unlogged(ctx, slices.Repeat([]string{"FLUSH BINARY LOGS"}, n)...)
}

// PurgeBinlogs starts a new binlog file and removes all older ones. A server keeps a file that a
// dump thread still reads, so this waits for those to move on.
func (h *Host) PurgeBinlogs(ctx context.Context) error {
	if err := h.Rotate(ctx, 1); err != nil {
		return err
	}
	newest, err := h.position(ctx)
	if err != nil {
		return err
	}
	return Until(ctx, "the old binlogs of "+h.IP+" to go", func() (bool, error) {
		if err := h.Exec(ctx, fmt.Sprintf("PURGE BINARY LOGS TO '%s'", newest.file)); err != nil {
			return true, err
		}
		logs, err := h.rows(ctx, "SHOW BINARY LOGS")
		return err != nil || logs[0]["Log_name"] == newest.file, err
	})
}

// follow makes the host a read-only replica of source. With GTID it needs no file and offset.
func (h *Host) follow(ctx context.Context, source *Host, from position) error {
	h.mu.Lock()
	handover := h.handover
	h.mu.Unlock()

	statements := []string{"SET GLOBAL read_only=ON", "STOP SLAVE"}
	change := fmt.Sprintf("CHANGE MASTER TO MASTER_HOST='%s', MASTER_PORT=%d, MASTER_USER='%s', MASTER_PASSWORD='%s', MASTER_CONNECT_RETRY=1",
		source.IP, h.cluster.Port, replicationUser, replicationPassword)
	switch {
	case !h.cluster.gtid:
		change += fmt.Sprintf(", MASTER_LOG_FILE='%s', MASTER_LOG_POS=%d", from.file, from.offset)
	case h.dialect.MariaDB:
		change += ", MASTER_USE_GTID=slave_pos"
		if handover != nil { // what a host wrote as the master is not in its replica position
			statements = append(statements, fmt.Sprintf("SET GLOBAL gtid_slave_pos='%s'", handover.gtids))
		}
	default:
		change += ", MASTER_AUTO_POSITION=1"
	}
	if h.dialect.modern() {
		change += ", GET_MASTER_PUBLIC_KEY=1"
	}
	if err := h.admin(ctx, append(statements, change, "START SLAVE")...); err != nil {
		return err
	}
	h.setHandover(nil)
	return h.waitReplica(ctx, "connect to "+source.IP, func(status row) (bool, error) {
		return receiving(status) && status["Slave_SQL_Running"] == "Yes", nil
	})
}

func (h *Host) setHandover(at *position) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.handover = at
}

// waitReplica polls the replica status, and gives up when an error has stopped a thread.
func (h *Host) waitReplica(ctx context.Context, what string, reached func(status row) (bool, error)) error {
	return Until(ctx, h.IP+" to "+what, func() (bool, error) {
		status, err := h.status(ctx, "SLAVE")
		if err != nil {
			return false, err
		}
		if status == nil {
			return true, errors.New("it is not a replica")
		}
		if done, err := reached(status); done || err != nil {
			return done, err
		}
		const sourceRefused = "fatal error 1236"
		if failure := status["Last_SQL_Error"]; failure != "" {
			return true, errors.New(failure)
		}
		return strings.Contains(status["Last_IO_Error"], sourceRefused), fmt.Errorf("IO thread: %s %s; SQL thread: %s",
			status["Slave_IO_Running"], status["Last_IO_Error"], status["Slave_SQL_Running"])
	})
}

func (h *Host) hasApplied(ctx context.Context, gtids string) (bool, error) {
	query := "SELECT GTID_SUBSET('%s', @@global.gtid_executed)"
	if h.dialect.MariaDB {
		query = "SELECT MASTER_GTID_WAIT('%s', 0) = 0"
	}
	answer, err := h.Value(ctx, fmt.Sprintf(query, gtids))
	return answer == "1", err
}

// catchUp waits until the host has applied all that its source has now.
func (h *Host) catchUp(ctx context.Context, source *Host) error {
	goal, err := source.position(ctx)
	if err != nil {
		return err
	}
	return h.waitReplica(ctx, "catch up with "+source.IP, func(status row) (bool, error) {
		if h.cluster.gtid {
			return h.hasApplied(ctx, goal.gtids)
		}
		return !appliedPosition(status).before(goal), nil
	})
}

// drain cuts a replica off from its source, applies every whole transaction in its relay log,
// and returns its status then.
func (h *Host) drain(ctx context.Context) (row, error) {
	// In this order, because MariaDB drops its relay log when both threads were stopped.
	if err := h.admin(ctx, "START SLAVE SQL_THREAD", "STOP SLAVE IO_THREAD"); err != nil {
		return nil, err
	}
	err := h.waitReplica(ctx, "apply its relay log", func(status row) (bool, error) {
		if h.cluster.gtid {
			return h.hasApplied(ctx, status["Retrieved_Gtid_Set"]+status["Gtid_IO_Pos"]) // each flavour has one
		}
		return strings.Contains(status["Slave_SQL_Running_State"], "has read all relay log"), nil
	})
	if err != nil {
		return nil, err
	}
	if err := h.StopReplication(ctx); err != nil {
		return nil, err
	}
	return h.status(ctx, "SLAVE")
}
