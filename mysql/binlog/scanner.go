package binlog

import (
	"encoding/binary"
	"fmt"
	"hash"
	"hash/crc64"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"cdcwatch/monitor/model"
)

// maxFindings bounds the runs and statements of one scan, and the table ids that it remembers.
const maxFindings = 100_000

// scanner sums up events. It decodes no row, but those of the one event that an offset lies in.
type scanner struct {
	model.Scan
	parser   *replication.BinlogParser
	captures func(model.Table) bool

	// header is that of the event in hand, which ends at here. done is the end of the last whole transaction.
	header     replication.EventHeader
	here, done place
	// arrived is set once the events before the query's position have gone by.
	arrived bool
	open    *transaction
	began   time.Time

	// byID holds nil for a table that is not captured.
	byID    map[uint64]*run
	byTable map[model.Table][]*run
	runs    []*run
	ddls    []ddl
}

type run struct {
	model.Run
	first, last place
}

type ddl struct {
	model.DDL
	end place
}

type transaction struct {
	// print is nil until it has rows or a statement. It covers what replication keeps: origin, time and row bytes.
	print hash.Hash64
	time  time.Time
	// events counts from its BEGIN, as an offset does. counted is set when that is the offset's own BEGIN.
	events  uint64
	counted bool
	// owed is set when the connector has yet to read any of it.
	owed bool
	runs []*run
	ddls []model.DDL
}

func newScanner(query model.ScanQuery, flavor string, captures func(model.Table) bool) *scanner {
	s := &scanner{
		Scan: model.Scan{Query: query}, parser: replication.NewBinlogParser(), captures: captures,
		byID: map[uint64]*run{}, byTable: map[model.Table][]*run{},
		done: place{position: query.From.Position}, arrived: !query.From.Executed.Empty(),
	}
	s.parser.SetFlavor(flavor)
	s.parser.SetPayloadDecoderConcurrency(1)
	s.parser.SetRowsEventDecodeFunc(s.takeRows)
	return s
}

func (s *scanner) full() bool { return len(s.runs)+len(s.ddls) > maxFindings }

func (s *scanner) start() model.Position {
	return model.Position{File: s.here.position.File, Pos: uint64(s.header.LogPos - s.header.EventSize)}
}

func (s *scanner) parse(raw []byte) error {
	if err := s.header.Decode(raw); err != nil {
		return err
	}
	switch kind, from := s.header.EventType, s.Query.From.Position; {
	case kind == replication.HEARTBEAT_EVENT || kind == replication.HEARTBEAT_LOG_EVENT_V2:
		return nil
	case kind == replication.FORMAT_DESCRIPTION_EVENT || len(s.byID) > maxFindings:
		clear(s.byID) // a restarted server gives the ids out anew
	case kind == replication.TRANSACTION_PAYLOAD_EVENT && unpackedSize(raw[replication.EventHeaderSize:]) > maxEvent:
		return errLargeEvent
	case s.arrived || kind == replication.ROTATE_EVENT:
	case s.here.position.File == from.File && uint64(s.header.LogPos) <= from.Pos:
		return nil
	case s.here.position.File == from.File && s.start() != from:
		s.Astray, s.Complete = true, true
		return nil
	default:
		s.arrived = true
	}
	if s.header.EventType == replication.TRANSACTION_PAYLOAD_EVENT && s.open != nil {
		s.open.counted = false
	}
	event, err := s.parser.Parse(raw)
	if err == nil {
		s.take(event.Event)
	}
	return err
}

func (s *scanner) take(event replication.Event) {
	switch e := event.(type) {
	case *replication.RotateEvent:
		if s.endTransaction(); !s.Complete {
			s.here.position = model.Position{File: string(e.NextLogName), Pos: e.Position}
		}
		return
	case *replication.FormatDescriptionEvent:
		return
	case *replication.GTIDEvent:
		s.beginTransaction(mysqlGTID(e))
	case *replication.GtidTaggedLogEvent:
		s.beginTransaction(mysqlGTID(&e.GTIDEvent))
	case *replication.MariadbGTIDEvent:
		s.beginTransaction(gtid{fmt.Sprintf("%d-%d-", e.GTID.DomainID, e.GTID.ServerID), int64(e.GTID.SequenceNumber)})
	case *replication.QueryEvent:
		s.takeStatement(string(e.Query), string(e.Schema))
	}
	if s.open != nil {
		s.open.events++
	}
	if s.header.LogPos > 0 {
		s.here.position.Pos = uint64(s.header.LogPos)
	}
}

func (s *scanner) beginTransaction(id gtid) {
	if s.endTransaction(); !s.Complete {
		s.open, s.here = &transaction{}, s.here.with(id)
	}
}

// sign returns the open transaction, with its fingerprint begun. One that the scan entered past its GTID opens here.
func (s *scanner) sign() *transaction {
	if s.open == nil {
		s.open = &transaction{}
	}
	if t := s.open; t.print == nil {
		t.print, t.time = crc64.New(crc64.MakeTable(crc64.ECMA)), time.Unix(int64(s.header.Timestamp), 0)
		t.print.Write(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, s.header.ServerID), s.header.Timestamp))
	}
	return s.open
}

func (s *scanner) takeStatement(statement, database string) {
	switch {
	case statement == "BEGIN":
		if s.open == nil {
			s.open = &transaction{}
		}
		s.open.events, s.open.counted = 0, s.start() == s.Query.From.Position
	case statement == "COMMIT" || strings.HasPrefix(statement, "SAVEPOINT "):
	default:
		// A history also needs the DDL of tables that are not captured: they may be renamed.
		t := s.sign()
		t.owed = true
		t.print.Write([]byte(statement))
		for _, table := range Reshapes(statement, database) {
			if s.captures(table) {
				t.ddls = append(t.ddls, model.DDL{Table: table, Time: time.Unix(int64(s.header.Timestamp), 0)})
			}
		}
	}
}

func (s *scanner) takeRows(event *replication.RowsEvent, data []byte) error {
	rowsAt, err := event.DecodeHeader(data)
	if err != nil {
		return err
	}
	t, r := s.sign(), s.runOf(event.Table)
	if s.Query.Kind != model.ScanShapes {
		t.print.Write(data[rowsAt:])
	}
	if r == nil {
		return nil
	}
	if !slices.Contains(t.runs, r) {
		t.runs = append(t.runs, r)
	}
	switch {
	case !t.counted || t.events > s.Query.Events:
		t.owed = true
	case t.events == s.Query.Events:
		images := uint64(1)
		if event.Type() == replication.EnumRowsEventTypeUpdate {
			images = 2
		}
		t.owed = t.owed || event.DecodeData(rowsAt, data) != nil || uint64(len(event.Rows)) != s.Query.Rows*images
	}
	return nil
}

func (s *scanner) runOf(event *replication.TableMapEvent) *run {
	if r, known := s.byID[event.TableID]; known {
		return r
	}
	table := model.Table{Database: string(event.Schema), Name: string(event.Table)}
	if s.byID[event.TableID] = nil; !s.captures(table) {
		return nil
	}
	shape := shapeOf(event)
	at := slices.IndexFunc(s.byTable[table], func(r *run) bool { return reflect.DeepEqual(r.Shape, shape) })
	if at < 0 {
		at, s.byTable[table] = len(s.byTable[table]), append(s.byTable[table], &run{Run: model.Run{Table: table, Shape: shape}})
	}
	s.byID[event.TableID] = s.byTable[table][at]
	return s.byID[event.TableID]
}

// endTransaction completes the scan, in front of the transaction, if that is the one that it looks for.
func (s *scanner) endTransaction() {
	t := s.open
	if s.open = nil; t == nil {
		return
	}
	var fingerprint uint64
	if t.print != nil {
		fingerprint = t.print.Sum64()
	}
	if s.began.IsZero() && t.print != nil {
		s.First, s.began = fingerprint, t.time
	}
	if s.Query.Kind == model.ScanAhead && t.owed || s.Query.Kind == model.ScanSeek && fingerprint == s.Query.Fingerprint {
		s.Complete, s.Next, s.Span = true, fingerprint, t.time.Sub(s.began)
		return
	}
	s.done = s.here
	for _, r := range t.runs {
		if r.Began.IsZero() {
			r.Began, r.first, s.runs = t.time, s.done, append(s.runs, r)
		}
		r.last = s.done
	}
	for _, statement := range t.ddls {
		s.ddls = append(s.ddls, ddl{statement, s.done})
	}
}

func (s *scanner) finish() (model.Scan, error) {
	var failure error
	mark := func(p place) model.Mark {
		m, err := p.mark(s.Query.From)
		if err != nil {
			failure = err
		}
		return m
	}
	s.End = mark(s.done)
	for _, r := range s.runs {
		r.First, r.Last = mark(r.first), mark(r.last)
		s.Runs = append(s.Runs, r.Run)
	}
	for _, statement := range s.ddls {
		statement.End = mark(statement.end)
		s.DDLs = append(s.DDLs, statement.DDL)
	}
	return s.Scan, failure
}

// mysqlGTID is empty for the anonymous event that a server without GTID logs.
func mysqlGTID(e *replication.GTIDEvent) gtid {
	if e.GNO == 0 {
		return gtid{}
	}
	origin := fmt.Sprintf("%x-%x-%x-%x-%x:", e.SID[:4], e.SID[4:6], e.SID[6:8], e.SID[8:10], e.SID[10:])
	if e.Tag != mysql.NewTag("") {
		origin += e.Tag.String() + ":"
	}
	return gtid{origin + "1-", e.GNO}
}
