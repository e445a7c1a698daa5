package mysql

import (
	"context"
	"errors"
	"fmt"

	"cdcwatch/monitor/model"
)

func (s *session) read(ctx context.Context, q Question) (model.Server, error) {
	light := q.Routine && s.lists.mayBeLight()
	answers, err := s.query(ctx, s.dialect.reading+"; "+processList(q.Users, light))
	if light && (errorNumber(err) != 0 || err == nil && len(answers.at(3)) == 0) {
		s.lists.unavailable = true
		return s.read(ctx, q)
	} else if errorNumber(err) == errNeedsGrant {
		grants := "PROCESS, REPLICATION CLIENT"
		if s.dialect.mariaDB {
			grants += ", SLAVE MONITOR"
		}
		return model.Server{}, fmt.Errorf("%w; run on the master: GRANT %s ON *.* TO %s", err, grants, s.identity.Account)
	} else if err != nil {
		return model.Server{}, err
	}
	variables := answers.at(0).first()
	server := s.identity
	server.ID, server.ServerID = model.HostID(variables.text("id")), uint32(variables.number("server_id"))
	server.ReadOnly, server.GTID = variables.on("read_only"), variables.text("gtid_mode") == "ON"
	server.MHAWatching, server.MHASwitching = variables.on("mha_watching"), variables.on("mha_switching")
	s.signs = signs{server.ReadOnly, server.MHAWatching, server.MHASwitching}
	server.Binlog = binlogOf(variables, answers.at(1).first())
	if server.ID == "" {
		return model.Server{}, errors.New("the server gave no identity")
	}
	if err := s.readGTIDs(ctx, variables, &server); err != nil {
		return model.Server{}, err
	}
	for _, r := range answers.at(2) {
		link, err := linkOf(r)
		if err != nil {
			return model.Server{}, err
		}
		server.Links = append(server.Links, link)
	}
	server.Threads, server.Sessions = processesOf(answers.at(3))
	if !s.lists.take(light, server.Threads) {
		return s.read(ctx, Question{Users: q.Users})
	}
	return server, nil
}

func binlogOf(variables, status row) model.Binlog {
	layout := fmt.Sprintf("query text %t", variables.on("query_text"))
	if size := variables.text("event_size"); size != "" {
		layout += ", events of " + size + " bytes"
	}
	return model.Binlog{
		Enabled: variables.on("log_bin"), LogsReplicated: variables.on("logs_replicated"),
		Format: variables.text("format"), RowImage: variables.text("row_image"),
		Position: model.Position{File: status.text("File"), Pos: status.number("Position")},
		DoDB:     status.list("Binlog_Do_DB"), IgnoreDB: status.list("Binlog_Ignore_DB"),
		Expiry: variables.seconds("expiry"), Layout: layout, InOrder: variables.on("in_order"),
	}
}

func linkOf(r row) (link model.Link, err error) {
	receiver := r.text("Replica_IO_Running", "Slave_IO_Running")
	link = model.Link{
		Source:    model.Endpoint(r.text("Source_Host", "Master_Host"), r.text("Source_Port", "Master_Port")),
		User:      r.text("Source_User", "Master_User"),
		SourceID:  model.HostID(r.text("Source_UUID", "Master_UUID", "Master_Server_Id")),
		Connected: receiver == "Yes", Receiving: receiver != "No",
		Applying: r.text("Replica_SQL_Running", "Slave_SQL_Running") == "Yes",
		Lag:      r.seconds("Seconds_Behind_Source", "Seconds_Behind_Master"),
		Received: model.Position{File: r.text("Source_Log_File", "Master_Log_File"), Pos: r.number("Read_Source_Log_Pos", "Read_Master_Log_Pos")},
		Applied:  model.Position{File: r.text("Relay_Source_Log_File", "Relay_Master_Log_File"), Pos: r.number("Exec_Source_Log_Pos", "Exec_Master_Log_Pos")},
	}
	if link.SourceID == "0" {
		link.SourceID = ""
	}
	for _, rule := range []string{"Replicate_Ignore_DB", "Replicate_Ignore_Table", "Replicate_Wild_Ignore_Table"} {
		for _, value := range r.list(rule) {
			link.Filters = append(link.Filters, model.Filter{Rule: rule, Value: value})
		}
	}
	// These keep out all that they do not name, so only the whole list has a meaning.
	for _, rule := range []string{
		"Replicate_Do_DB", "Replicate_Do_Table", "Replicate_Wild_Do_Table", "Replicate_Rewrite_DB",
		"Replicate_Ignore_Server_Ids", "Replicate_Do_Domain_Ids", "Replicate_Ignore_Domain_Ids",
	} {
		if value := r.text(rule); value != "" {
			link.Filters = append(link.Filters, model.Filter{Rule: rule, Value: value})
		}
	}
	link.Retrieved, err = model.ParseGTIDSet(r.text("Retrieved_Gtid_Set", "Gtid_IO_Pos"))
	return link, err
}

func (s *session) readGTIDs(ctx context.Context, variables row, server *model.Server) (err error) {
	if server.Executed, err = model.ParseGTIDSet(variables.text("executed")); err != nil {
		return err
	}
	if !s.dialect.mariaDB {
		server.Purged, err = model.ParseGTIDSet(variables.text("purged"))
		return err
	}
	return s.readMariaDBPurged(ctx, variables, server)
}
