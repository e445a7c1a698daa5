package rules_test

import (
	"fmt"
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

const (
	rowsEach = 3
	// rowsEvent is the number of the event that holds a transaction's rows.
	rowsEvent = 2
	// header is where a file's first transaction starts.
	header = 157
	// transactionSize is that on the host that wrote it. A replica's GTID event is longer.
	transactionSize = 300
)

// transaction has rows of one table, or a statement.
type transaction struct {
	// gtid identifies it also where gtid_mode is OFF, but nothing outside the world sees it then.
	gtid        model.GTIDSet
	fingerprint uint64
	origin      *host
	at          time.Time
	table       model.Table
	written     model.Shape
	statement   *statement
}

// entry is a transaction as one host logged it: in that host's shape, with the values that it kept.
type entry struct {
	*transaction
	start, end    model.Position
	shape, values model.Shape
}

func binlogFile(number int) string { return fmt.Sprintf("binlog.%06d", number) }

func (h *host) commit() entry {
	w := h.w
	table := w.written[w.transactions%uint64(len(w.written))]
	return h.originate(&transaction{at: w.now, table: table, written: h.tables[table]})
}

func (h *host) originate(txn *transaction) entry {
	h.w.transactions++
	txn.gtid, txn.origin, txn.fingerprint = h.executed.Next(h.id), h, h.w.transactions
	if h.w.mariaDB {
		// A MariaDB GTID stands for all that its server wrote before it.
		txn.gtid = h.w.parseGTIDs(slices.Collect(txn.gtid.All())[0])
	}
	h.append(entry{transaction: txn, values: txn.written})
	return h.log[len(h.log)-1]
}

func (h *host) append(e entry) {
	if e.statement != nil {
		h.tables = e.statement.on(h.tables)
	}
	e.shape = h.tables[e.table]
	e.values = store(e.values, e.shape)
	h.write(e)
}

// restoreFrom makes it a replica with the source's tables and past.
func (h *host) restoreFrom(source *host) {
	for _, e := range source.log {
		h.write(e)
	}
	h.tables = source.tables
	h.follow(source)
}

func (h *host) write(e entry) {
	e.start = h.end
	if h.end.Pos += transactionSize; e.origin != h && !h.w.aligned {
		h.end.Pos += 7
	}
	e.end = h.end
	h.log, h.executed = append(h.log, e), h.executed.Union(e.gtid)
	for _, t := range h.threads {
		if !t.closed.IsZero() {
			t.writes++
		}
	}
}

// rotate is FLUSH BINARY LOGS.
func (h *host) rotate() {
	h.file++
	h.end = model.Position{File: binlogFile(h.file), Pos: header}
	h.heads = append(h.heads, h.end)
}

func (h *host) hasFile(p model.Position) bool {
	return slices.ContainsFunc(h.heads, func(head model.Position) bool { return head.File == p.File })
}

// seek returns the first entry from p on, and whether an event starts at p.
func (h *host) seek(p model.Position) (index int, boundary bool) {
	index, boundary = slices.BinarySearchFunc(h.log, p, func(e entry, p model.Position) int { return e.start.Compare(p) })
	return index, h.hasFile(p) && (boundary || p.Pos == model.FirstEvent || slices.Contains(h.heads, p) || index > 0 && h.log[index-1].end == p)
}

// visible hides GTIDs where there are none.
func (w *world) visible(set model.GTIDSet) model.GTIDSet {
	if w.positional {
		return model.GTIDSet{}
	}
	return set
}

// wantBoundary fails the test for a read that may make a server take row data for an event's length.
func (h *host) wantBoundary(file string, pos uint64) {
	p := model.Position{File: file, Pos: pos}
	if _, boundary := h.seek(p); !boundary && h.hasFile(p) {
		h.w.fatalf("%s was asked for %s, which lies inside an event", h, p)
	}
}

func (h *host) walk(walk model.Walk) model.Walk {
	h.wantBoundary(walk.To.File, walk.From)
	index, boundary := h.seek(walk.To)
	walk.Done, walk.Boundary = h.state == up, boundary
	if boundary && index > 0 {
		walk.Before = h.w.visible(h.log[index-1].gtid)
	}
	if boundary && index < len(h.log) {
		walk.Next = h.w.visible(h.log[index].gtid)
	}
	return walk
}

// dumpFrom returns what the server sends for a query.
func (h *host) dumpFrom(query model.ScanQuery) (entries []entry, astray bool, fault *model.Fault) {
	from := query.From
	switch {
	case h.state != up || h.hidden:
		return nil, false, timeout()
	case from.Executed.Empty():
		h.wantBoundary(from.Position.File, query.Lead)
		if index, boundary := h.seek(from.Position); h.hasFile(from.Position) {
			return h.log[index:], !boundary, nil
		}
	case h.purged.After(from.Executed).Empty() && h.executed.Contains(from.Executed.Of(h.id)):
		unread := h.executed.After(from.Executed)
		for i := len(h.log) - 1; i >= 0 && !unread.Empty(); i-- {
			if gtid := h.log[i].gtid.After(from.Executed); !gtid.Empty() {
				entries, unread = append(entries, h.log[i]), unread.Minus(gtid.Minus(gtid.Previous().From(func(model.HostID) bool { return h.w.mariaDB })))
			}
		}
		slices.Reverse(entries)
		return entries, false, nil
	}
	return nil, false, &model.Fault{Kind: model.Rejected, Text: "error 1236: the binlog does not have that"}
}

func (h *host) scan(query model.ScanQuery, captures func(model.Table) bool) (model.Scan, *model.Fault) {
	entries, astray, fault := h.dumpFrom(query)
	scan := model.Scan{Query: query, End: query.From, Complete: true, Astray: astray}
	if astray || len(entries) == 0 {
		return scan, fault
	}
	scan.First = entries[0].fingerprint
	for _, e := range entries {
		emitted := e.start == query.From.Position && query.Events == rowsEvent && query.Rows == rowsEach
		owed := e.statement != nil || captures(e.table) && !emitted
		if query.Kind == model.ScanAhead && owed || query.Kind == model.ScanSeek && e.fingerprint == query.Fingerprint {
			scan.Next, scan.Span = e.fingerprint, e.at.Sub(entries[0].at)
			break
		}
		if scan.End.Position = e.end; !query.From.Executed.Empty() {
			scan.End.Executed = scan.End.Executed.Union(e.gtid)
		}
		h.list(&scan, e, captures)
	}
	return scan, nil
}

func (h *host) list(scan *model.Scan, e entry, captures func(model.Table) bool) {
	at := e.at.Truncate(time.Second)
	switch {
	case e.statement != nil:
		for _, table := range e.statement.touches {
			if captures(table) {
				scan.DDLs = append(scan.DDLs, model.DDL{Table: table, End: scan.End, Time: at})
			}
		}
	case captures(e.table):
		shape := h.tableMap(e.shape)
		if i := slices.IndexFunc(scan.Runs, func(r model.Run) bool { return r.Table == e.table && sameShape(r.Shape, shape) }); i >= 0 {
			scan.Runs[i].Last = scan.End
		} else {
			scan.Runs = append(scan.Runs, model.Run{Table: e.table, Shape: shape, First: scan.End, Last: scan.End, Began: at})
		}
	}
}

// tableMap has names and members only with binlog_row_metadata=FULL.
func (h *host) tableMap(shape model.Shape) model.Shape {
	shape = slices.Clone(shape)
	for i := range shape {
		if !h.w.fullMetadata {
			shape[i].Name, shape[i].Members = "", nil
		}
	}
	return shape
}

func sameShape(a, b model.Shape) bool {
	return slices.EqualFunc(a, b, func(c, d model.Column) bool {
		return c.Name == d.Name && c.Type == d.Type && c.Sign == d.Sign && slices.Equal(c.Members, d.Members)
	})
}
