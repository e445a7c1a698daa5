package binlog

import (
	"encoding/binary"
	"hash/crc64"
	"reflect"
	"slices"
	"strings"
	"time"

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

	// header is that of the event in hand, which begins at start. A compressed transaction's events all have its start.
	header replication.EventHeader
	start  model.Position
	// rows holds the row bytes of the events that are parsed and not yet taken.
	rows [][]byte
	// here is the end of the last event, and done the last point between transactions.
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

func newScanner(query model.ScanQuery, flavor string, captures func(model.Table) bool) *scanner {
	s := &scanner{
		Scan: model.Scan{Query: query}, parser: replication.NewBinlogParser(), captures: captures,
		byID: map[uint64]*run{}, byTable: map[model.Table][]*run{},
		done: place{position: query.From.Position}, arrived: !query.From.Executed.Empty(),
	}
	s.parser.SetFlavor(flavor)
	s.parser.SetPayloadDecoderConcurrency(1)
	s.parser.SetRowsEventDecodeFunc(func(event *replication.RowsEvent, data []byte) error {
		at, err := event.DecodeHeader(data)
		s.rows = append(s.rows, data[at:])
		return err
	})
	return s
}

func (s *scanner) full() bool { return len(s.runs)+len(s.ddls) > maxFindings }

func (s *scanner) parse(raw []byte) (err error) {
	// go-mysql trusts an event's lengths, and a binlog that was reset may have anything at a known position.
	defer func() {
		if recover() != nil {
			err = &replication.EventError{Header: &s.header}
		}
	}()
	if err := s.header.Decode(raw); err != nil {
		return err
	}
	kind, end := s.header.EventType, uint64(s.header.LogPos)
	s.start = model.Position{File: s.here.position.File, Pos: end - uint64(s.header.EventSize)}
	switch {
	case kind == replication.HEARTBEAT_EVENT || kind == replication.HEARTBEAT_LOG_EVENT_V2 || !s.arrived && s.precedes():
		return nil
	case kind == replication.TRANSACTION_PAYLOAD_EVENT && unpackedSize(raw[replication.EventHeaderSize:]) > maxEvent:
		return errLargeEvent
	case kind == replication.FORMAT_DESCRIPTION_EVENT || len(s.byID) > maxFindings:
		clear(s.byID) // a restarted server gives the ids out anew
	}
	event, err := s.parser.Parse(raw)
	if err != nil {
		return err
	}
	if s.take(event.Event); end > 0 && kind != replication.ROTATE_EVENT {
		s.here.position.Pos = end
	}
	if s.open == nil && s.arrived && !s.Complete {
		s.done = s.here
	}
	return nil
}

// precedes reports whether the event in hand is to be left out, on the way to the query's position.
func (s *scanner) precedes() bool {
	switch from, end := s.Query.From.Position, uint64(s.header.LogPos); {
	case s.here.position.File == "" || s.header.EventType == replication.FORMAT_DESCRIPTION_EVENT && end <= from.Pos:
		return false // the events that open a dump
	case end > 0 && end <= from.Pos:
		s.here.position.Pos = end
		return true
	}
	s.arrive()
	return s.Astray
}

// arrive is called where the events that end at or before the query's position run out.
func (s *scanner) arrive() {
	s.arrived, s.Astray = true, s.here.position != s.Query.From.Position
	s.Complete = s.Astray
}

// end takes the server's word that the binlog ends here, if that is as far as it was known to go.
func (s *scanner) end(known model.Mark) error {
	reached, err := s.here.mark(s.Query.From)
	if err != nil {
		return err
	} else if !reached.Covers(known) {
		return errEndedEarly
	}
	if !s.arrived {
		s.arrive()
	}
	s.endTransaction()
	s.Complete = true
	return nil
}

func (s *scanner) take(event replication.Event) {
	switch e := event.(type) {
	case *replication.RotateEvent:
		s.endTransaction()
		s.here.position = model.Position{File: string(e.NextLogName), Pos: e.Position}
	case *replication.TransactionPayloadEvent:
		for _, inner := range e.Events {
			s.header = *inner.Header
			s.take(inner.Event)
		}
		return
	case *replication.GTIDEvent:
		s.beginTransaction(span{origin{uuid: [16]byte(e.SID)}, e.GNO, e.GNO})
	case *replication.GtidTaggedLogEvent:
		s.beginTransaction(span{origin{uuid: [16]byte(e.SID), tag: e.Tag}, e.GNO, e.GNO})
	case *replication.MariadbGTIDEvent:
		s.beginTransaction(span{origin{mariaDB: true, domain: e.GTID.DomainID, server: e.GTID.ServerID}, 1, int64(e.GTID.SequenceNumber)})
		s.takeStatement("BEGIN", "") // MariaDB logs none
	case *replication.QueryEvent:
		s.takeStatement(string(e.Query), string(e.Schema))
	case *replication.RowsEvent:
		s.takeRows(e, s.rows[0])
		s.rows = s.rows[1:]
	}
	if s.open != nil && (s.Query.Annotated || s.header.EventType != replication.MARIADB_ANNOTATE_ROWS_EVENT) {
		s.open.events++
	}
}

func (s *scanner) beginTransaction(id span) {
	// A dump by GTID leaves transactions out, so this one may not begin where the last event ended.
	s.here.position = s.start
	if s.endTransaction(); !s.Complete {
		s.open, s.done, s.here = &transaction{}, s.here, s.here.with(id)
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
		s.open.begin(s.Query.Kind == model.ScanAhead && s.start == s.Query.From.Position)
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

func (s *scanner) takeRows(event *replication.RowsEvent, rows []byte) {
	t := s.sign()
	if s.Query.Kind == model.ScanAhead || s.Query.Kind == model.ScanSeek {
		t.print.Write(rows)
	}
	if r := s.runOf(event.Table); r != nil {
		r.Inserts = r.Inserts || event.Type() == replication.EnumRowsEventTypeInsert
		t.takeCaptured(r, s.Query, func() bool { return s.endsAtOffset(event, rows, r.Table) })
	}
}

// endsAtOffset reports whether the offset, which lies in this event, is that of its very last record.
func (s *scanner) endsAtOffset(event *replication.RowsEvent, rows []byte, table model.Table) bool {
	if event.DecodeData(0, rows) != nil {
		return false
	}
	images := uint64(len(event.Rows))
	if event.ColumnBitmap2 == nil {
		return images == s.Query.Rows
	}
	// An update has two images of each row. One that changes the key makes a delete and an insert with one offset.
	recorded, known := s.Query.Keys[table]
	return known && images == 2*s.Query.Rows && !slices.ContainsFunc(recorded.Key, func(column int) bool {
		before, after := event.Rows[images-2], event.Rows[images-1]
		return column >= min(len(before), len(after)) || !reflect.DeepEqual(before[column], after[column])
	})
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
	fingerprint := t.fingerprint()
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
