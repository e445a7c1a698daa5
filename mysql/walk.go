package mysql

import (
	"context"
	"fmt"
	"strings"

	"cdcwatch/monitor/model"
)

const (
	walkPage  = 2000
	walkPages = 50
)

// Walk lists a host's binlog from walk.From, which must start an event, up to walk.To. It needs REPLICATION SLAVE.
// Every position that it asks for is one that the server has named as a boundary.
func Walk(ctx context.Context, login Login, walk model.Walk) (model.Walk, error) {
	s, err := open(ctx, walk.Address, login)
	if err != nil {
		return walk, err
	}
	defer s.close()
	// A virtual IP may have moved, and From is a boundary on one host only.
	if server, err := s.read(ctx, Question{}); err != nil || server.ID != walk.Host {
		return walk, err
	}
	w := walker{Walk: walk, end: walk.From}
	for range walkPages {
		events, err := s.events(ctx, model.Position{File: walk.To.File, Pos: w.end}, walkPage)
		if err != nil {
			return walk, err
		}
		for _, event := range events {
			if w.step(event) {
				return w.Walk, nil
			}
		}
		if len(events) < walkPage {
			w.Done, w.Boundary, w.Before = true, w.end == walk.To.Pos, w.last
			return w.Walk, nil
		}
	}
	return walk, nil
}

// events lists a binlog from a position that must start an event.
func (s *session) events(ctx context.Context, from model.Position, limit int) (table, error) {
	// The statement takes neither a parameter nor a hexadecimal string.
	if strings.ContainsAny(from.File, `'\`) {
		return nil, fmt.Errorf("%q is not a binlog's name", from.File)
	}
	answers, err := s.query(ctx, fmt.Sprintf("SHOW BINLOG EVENTS IN '%s' FROM %d LIMIT %d", from.File, from.Pos, limit))
	return answers.at(0), err
}

type walker struct {
	model.Walk
	// end is where the next event starts.
	end uint64
	// last is the latest GTID seen. opening is set while its transaction has no other event yet.
	last    model.GTIDSet
	opening bool
}

// step takes in one event, and reports whether the walk has its answer.
func (w *walker) step(event row) bool {
	start, gtid := event.number("Pos"), gtidOf(event)
	if start >= w.To.Pos {
		w.Done, w.Boundary = true, start == w.To.Pos
		if w.opening { // on MySQL an offset inside a transaction points just past its GTID
			w.Next = w.last
		} else {
			w.Before, w.Next = w.last, gtid
		}
		return true
	}
	if w.opening = !gtid.Empty(); w.opening {
		w.Before, w.last = w.last, gtid
	}
	w.end = event.number("End_log_pos")
	return false
}

// gtidOf reads "SET @@SESSION.GTID_NEXT= 'uuid:7'", or MariaDB's "BEGIN GTID 0-1-7 cid=9".
func gtidOf(event row) model.GTIDSet {
	if !strings.HasPrefix(event.text("Event_type"), "Gtid") || event.text("Event_type") == "Gtid_list" {
		return model.GTIDSet{}
	}
	for word := range strings.FieldsSeq(event.text("Info")) {
		if gtid, err := model.ParseGTIDSet(strings.Trim(word, "'")); err == nil && !gtid.Empty() {
			return gtid
		}
	}
	return model.GTIDSet{}
}
