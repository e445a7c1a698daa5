package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"cdcwatch/monitor/model"
)

// labels holds the marks by which a dump thread shows its client. They never change,
// so they are read only while a thread is new. Both need grants that are optional.
type labels struct {
	host    model.HostID
	started time.Time
	threads map[uint64]label
}

type label struct {
	clientID  uint32
	heartbeat time.Duration
	asked     int
}

// askings allows for a thread that shows in the process list just before its note is in the error log.
const askings = 2

func (l *labels) apply(ctx context.Context, s *session, server *model.Server, users []string) {
	if l.host != server.ID || server.Started.Sub(l.started).Abs() > 2*time.Second {
		*l = labels{host: server.ID, started: server.Started}
	}
	threads, due := map[uint64]label{}, false
	for _, t := range server.Threads {
		if _, watched := slices.BinarySearch(users, t.User); watched {
			mark := l.threads[t.ID]
			due = due || mark.asked < askings
			mark.asked++
			threads[t.ID] = mark
		}
	}
	l.threads = threads
	if due {
		l.readHeartbeats(ctx, s)
		l.readErrorLog(ctx, s, time.Since(server.Started))
		if ctx.Err() != nil {
			defer clear(l.threads) // the questions were cut short, so the next reading asks them again
		}
	}
	for i := range server.Threads {
		t := &server.Threads[i]
		t.ClientID, t.Heartbeat = l.threads[t.ID].clientID, l.threads[t.ID].heartbeat
	}
}

func (l *labels) readHeartbeats(ctx context.Context, s *session) {
	answers, _ := s.query(ctx, `SELECT t.PROCESSLIST_ID AS id, v.VARIABLE_VALUE AS period
		FROM performance_schema.user_variables_by_thread v JOIN performance_schema.threads t USING (THREAD_ID)
		WHERE v.VARIABLE_NAME IN ('master_heartbeat_period', 'source_heartbeat_period')`)
	for _, r := range answers.at(0) {
		if mark, found := l.threads[r.number("id")]; found {
			mark.heartbeat = time.Duration(r.number("period"))
			l.threads[r.number("id")] = mark
		}
	}
}

// readErrorLog skips the notes of earlier runs, which the table is filled with at start-up: thread ids repeat.
func (l *labels) readErrorLog(ctx context.Context, s *session, uptime time.Duration) {
	answers, _ := s.query(ctx, fmt.Sprintf(`SELECT DATA AS note FROM performance_schema.error_log
		WHERE ERROR_CODE = 'MY-010462' AND LOGGED >= NOW() - INTERVAL %d SECOND ORDER BY LOGGED`, int64(uptime.Seconds())))
	for _, r := range answers.at(0) {
		// Start binlog_dump to source_thread_id(292) replica_server(5401), pos(, 4)
		var thread uint64
		var client uint32
		parts := strings.Split(r.text("note"), "(")
		if len(parts) < 3 {
			continue
		}
		_, threadErr := fmt.Sscanf(parts[1], "%d)", &thread)
		_, clientErr := fmt.Sscanf(parts[2], "%d)", &client)
		if mark, found := l.threads[thread]; found && threadErr == nil && clientErr == nil {
			mark.clientID = client
			l.threads[thread] = mark
		}
	}
}
