//go:build lab && full

package scenarios

import (
	"fmt"
	"strings"
	"testing"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
	"cdcwatch/mysql/binlog"
)

func TestScanAheadFromRealOffsets(t *testing.T) {
	for name, options := range map[string]lab.ClusterOptions{"GTID": {Hosts: 1}, "position": {Hosts: 1, NoGTID: true}} {
		if options.NoGTID && onMariaDB() {
			continue // it always has GTIDs
		}
		t.Run(name, func(t *testing.T) { briskStage(t, options).scanAhead() })
	}
}

// values gives rows of shop.t that are 300 bytes each, so that a hundred take several events.
func values(first, n int) string {
	rows := make([]string, n)
	for i := range rows {
		rows[i] = fmt.Sprintf("(%d, REPEAT('x', 300))", first+i)
	}
	return "INSERT INTO t VALUES " + strings.Join(rows, ", ")
}

func (s *stage) scanAhead() {
	s.do(s.a, "CREATE TABLE t (id INT PRIMARY KEY, v TEXT)")
	// On MariaDB the one that includes the query is sent more events, and counts them.
	var connectors []*lab.Connector
	for _, include := range map[bool][]string{false: {""}, true: {"", "true"}}[onMariaDB()] {
		config := map[string]string{"tombstones.on.delete": "false", "poll.interval.ms": "20", "include.query": include}
		connectors = append(connectors, s.connect(s.a, lab.ConnectorOptions{Config: config}))
	}
	type transaction struct {
		name, setting string
		records       int
		statements    []string
	}
	transactions := []transaction{
		{"one row", "DO 0", 1, []string{values(1, 1)}},
		{"a big insert", "DO 0", 100, []string{values(100, 100)}},
		{"a big update", "DO 0", 101, []string{"UPDATE t SET v = REPEAT('y', 300)"}},
		{"several statements", "DO 0", 8, []string{values(2, 2), "INSERT INTO lab.journal VALUES (-1)", "SAVEPOINT p", values(4, 3), "DELETE FROM t WHERE id IN (2, 3, 4)"}},
		{"rows of one size", "DO 0", 4, []string{values(10, 1), values(11, 1), values(12, 1), values(13, 1)}},
	}
	if !onMariaDB() {
		transactions = append(transactions, transaction{"query text", "SET binlog_rows_query_log_events=ON", 4, []string{values(20, 2), "UPDATE t SET v = 'z' WHERE id IN (20, 21)"}})
	}
	if onMySQL8() {
		transactions = append(transactions, transaction{"compressed", "SET binlog_transaction_compression=ON", 102, []string{values(30, 2), values(300, 100)}})
	}
	records := 0
	for i, tx := range transactions {
		before := s.mark(s.a)
		s.do(s.a, append(append([]string{tx.setting, "BEGIN"}, tx.statements...), fmt.Sprintf("INSERT INTO lab.journal VALUES (%d)", i), "COMMIT")...)
		after := s.mark(s.a)
		records += tx.records
		for _, connector := range connectors {
			s.check(connector.WaitRecords(s.ctx, "t", records))
			s.passesOnlyWhatWasEmitted(tx.name, connector, before, after)
		}
	}

	// The offset of a changed key's delete is that of its insert too, which a stop may have dropped.
	before := s.mark(s.a)
	s.do(s.a, "UPDATE t SET id = 9 WHERE id = 1")
	s.until("the offset of the update", func() (bool, error) { return s.offsetOf(connectors[0]).Position.Compare(before.Position) >= 0, nil })
	if query := s.aheadOf(s.offsetOf(connectors[0])); !s.scan(query).End.Same(query.From) {
		s.Error("a scan passed an update of a key")
	}
	before = s.mark(s.a)
	s.do(s.a, values(39, 1))
	s.until("the offset of the insert", func() (bool, error) { return s.offsetOf(connectors[0]).Position.Compare(before.Position) >= 0, nil })

	// What is not captured is passed too, up to the next captured row.
	s.check(connectors[0].Stop(s.ctx))
	s.do(s.a, "INSERT INTO lab.journal VALUES (-2)")
	s.check(s.a.Rotate(s.ctx, 2))
	want := s.mark(s.a)
	s.do(s.a, values(40, 1), "INSERT INTO lab.journal VALUES (-3)")
	if scan := s.scan(s.aheadOf(s.offsetOf(connectors[0]))); !scan.End.Same(want) || scan.Next == 0 || scan.Next == scan.First {
		s.Errorf("it ended at %s with the fingerprints %d and %d, want %s and two that differ", scan.End, scan.First, scan.Next, want)
	}
}

func (s *stage) aheadOf(offset model.Offset) model.ScanQuery {
	query := queryOf(model.ScanAhead, s.a, offset.Mark())
	query.Events, query.Rows = offset.Events, offset.Rows
	query.Keys = map[model.Table]model.Recorded{{Database: "shop", Name: "t"}: {Key: []int{0}}}
	return query
}

// passesOnlyWhatWasEmitted takes a connector that has emitted the last transaction, which lies between the marks.
func (s *stage) passesOnlyWhatWasEmitted(name string, connector *lab.Connector, before, after model.Mark) {
	var query model.ScanQuery
	annotated := must(connector.Config(s.ctx))(s)["include.query"] != ""
	// A flush may catch an offset of an earlier row, but the last one stays.
	s.until(name+": a scan to pass the committed offset's transaction", func() (bool, error) {
		offset := s.offsetOf(connector)
		if !offset.Exists() || offset.Position.Compare(before.Position) < 0 || offset.Rows == 0 {
			return false, fmt.Errorf("the offset is %s", offset)
		}
		query = s.aheadOf(offset)
		query.Annotated = annotated
		scan := s.scan(query)
		if !scan.End.Same(after) || scan.Astray {
			return false, fmt.Errorf("from %+v it ends at %s, want %s", query, scan.End, after)
		}
		return true, nil
	})
	stops := func(what string, query model.ScanQuery, captures func(model.Table) bool) {
		if scan := must(binlog.Scan(s.ctx, monitorSource(), query, captures))(s); !scan.End.Same(query.From) || scan.Next == 0 || scan.Next != scan.First {
			s.Errorf("%s: with %s, the scan from %+v ended at %s, with the fingerprints %d and %d", name, what, query, scan.End, scan.First, scan.Next)
		}
	}
	stops("a later row of another table", query, func(model.Table) bool { return true })
	earlier := query
	earlier.Rows--
	stops("one row to go", earlier, shopCapture().Captures)
	for earlier = query; earlier.Events > 0; {
		earlier.Events--
		stops("an earlier event", earlier, shopCapture().Captures)
	}
}
