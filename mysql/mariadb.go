package mysql

import (
	"context"
	"strings"
	"time"

	"cdcwatch/monitor/model"
)

// purgedCache holds where a MariaDB's binlogs begin. No variable says so.
type purgedCache struct {
	set model.GTIDSet
	// file is the oldest binlog, once set is known for it.
	file string
	at   time.Time
}

// readMariaDBPurged also counts what the server applied without logging it, as MySQL does.
func (s *session) readMariaDBPurged(ctx context.Context, variables row, server *model.Server) error {
	if server.Binlog.Enabled && (time.Since(s.purged.at) > time.Second || s.purged.file == "") {
		if err := s.findBinlogStart(ctx); err != nil {
			return err
		}
	}
	server.Purged = s.purged.set
	if server.Binlog.LogsReplicated && !server.Executed.Empty() {
		return nil
	}
	applied, err := model.ParseGTIDSet(variables.text("applied"))
	server.Executed, server.Purged = server.Executed.Union(applied), server.Purged.Union(applied)
	return err
}

// findBinlogStart goes by the first transaction that is logged. A replica made from a backup has no record
// of what came before that, and sends a client that asks for it the later transactions without a word.
func (s *session) findBinlogStart(ctx context.Context) error {
	answers, err := s.query(ctx, "SHOW BINARY LOGS")
	logs := answers.at(0)
	s.purged.at = time.Now()
	if err != nil || logs.first().text("Log_name") == s.purged.file {
		return err
	}
	s.purged.set, s.purged.file = model.GTIDSet{}, ""
	for _, log := range logs {
		const header = 8 // more events than precede a file's first transaction
		events, err := s.events(ctx, model.Position{File: log.text("Log_name"), Pos: model.FirstEvent}, header)
		if err != nil {
			return err
		}
		for _, event := range events {
			if event.text("Event_type") == "Gtid_list" {
				list, err := model.ParseGTIDSet(strings.Trim(event.text("Info"), "[]"))
				if s.purged.set = list; err != nil || !list.Empty() {
					s.purged.file = logs.first().text("Log_name")
					return err
				}
			} else if gtid := gtidOf(event); !gtid.Empty() {
				s.purged.set, s.purged.file = gtid.Previous(), logs.first().text("Log_name")
				return nil
			}
		}
	}
	return nil
}
