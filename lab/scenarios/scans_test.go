//go:build lab && full

package scenarios

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
	"cdcwatch/mysql/binlog"
)

func TestScansByGTID(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	s.findsRunsAndStatements()
	s.seeksOnTheReplica()
	if !onMariaDB() {
		s.leavesGapsOpen()
	}
	s.onlyLooks()
	s.failsPlainly()
}

func TestMySQLScansByPosition(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{NoGTID: true})
	s.findsRunsAndStatements()
	s.seeksOnTheReplica()
	s.tellsAstray()
	s.onlyLooks()
	s.failsPlainly()
}

// step runs statements on a, and returns where its binlog then ends.
func (s *stage) step(statements ...string) model.Mark {
	s.Helper()
	s.do(s.a, statements...)
	return s.mark(s.a)
}

func (s *stage) findsRunsAndStatements() {
	began := time.Now().Truncate(time.Second)
	from := s.step("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (0)")
	first := s.step("INSERT INTO t VALUES (1)")
	s.check(s.a.Rotate(s.ctx, 2))
	// A flushed table gets a new id, and has the same shape.
	last := s.step("INSERT INTO lab.journal VALUES (-1)", "FLUSH LOCAL TABLES", "BEGIN", "INSERT INTO t VALUES (2)", "INSERT INTO ledger VALUES (-1, 0)", "COMMIT")
	altered := s.step("ALTER TABLE lab.journal COMMENT 'not captured'", "/* a note */ ALTER TABLE t ADD v TEXT")
	wider := s.step("UPDATE t SET v = 'x'")
	renamed := s.step("RENAME TABLE t TO lab.t")
	s.do(s.a, "INSERT INTO lab.t VALUES (3, '')")
	s.check(s.a.Rotate(s.ctx, 1))
	end := s.mark(s.a)

	describe := func(table model.Table, columns int, marks ...model.Mark) string {
		return fmt.Sprint(table, columns, marks)
	}
	want := []string{
		describe(inShop("t"), 1, first, last), describe(inShop("ledger"), 2, last, last), describe(inShop("t"), 2, wider, wider),
		describe(inShop("t"), 0, altered), describe(inShop("t"), 0, renamed),
	}
	query := queryOf(model.ScanShapes, s.a, from)
	for _, query.Lead = range []uint64{model.FirstEvent, from.Position.Pos} {
		scan, got := s.scan(query), []string{}
		times := []time.Time{}
		for _, run := range scan.Runs {
			got, times = append(got, describe(run.Table, len(run.Shape), run.First, run.Last)), append(times, run.Began)
		}
		for _, ddl := range scan.DDLs {
			got, times = append(got, describe(ddl.Table, 0, ddl.End)), append(times, ddl.Time)
		}
		if !slices.Equal(got, want) || !scan.End.Same(end) || scan.Astray {
			s.Errorf("from %d: got %v up to %s, astray %t\nwant %v up to %s", query.Lead, got, scan.End, scan.Astray, want, end)
		}
		if slices.ContainsFunc(times, func(at time.Time) bool { return at.Before(began) || at.After(time.Now()) }) {
			s.Errorf("the times are %v, and the test began at %s", times, began)
		}
	}
	if scan := s.scan(queryOf(model.ScanShapes, s.a, end)); len(scan.Runs)+len(scan.DDLs) > 0 || !scan.End.Same(end) || scan.Astray {
		s.Errorf("from the end %s: %+v", end, scan)
	}
}

// seeksOnTheReplica has transactions of one second that differ only a little, and hosts that log them differently.
func (s *stage) seeksOnTheReplica() {
	s.do(s.a, "CREATE TABLE seek (id INT PRIMARY KEY, v TEXT, n DECIMAL(9,2), at DATETIME(3), j JSON)")
	s.check(s.Sync(s.ctx))
	s.check(s.b.Rotate(s.ctx, 1))
	start := s.mark(s.b)
	transactions := [][]string{
		{"INSERT INTO seek (id) VALUES (1)"},
		{"INSERT INTO seek (id) VALUES (2)"},
		{"BEGIN", `UPDATE seek SET v = REPEAT('é', 9000), n = 1.5, at = NOW(3), j = '{"a": [1]}'`, "SAVEPOINT p", "DELETE FROM seek WHERE id = 1", "COMMIT"},
		{"ALTER TABLE seek ADD w INT"},
	}
	if onMySQL8() {
		// The replica does not compress.
		transactions = append(transactions, []string{"SET binlog_transaction_compression=ON", "BEGIN", "INSERT INTO seek (id) VALUES (3)", "DO SLEEP(1)", "COMMIT"})
	}
	if onMariaDB() {
		transactions = append(transactions, []string{"SET GLOBAL log_bin_compress=ON", "ALTER TABLE seek COMMENT '" + strings.Repeat("x", 300) + "'", "SET GLOBAL log_bin_compress=OFF"})
	}
	type point struct{ master, replica model.Mark }
	var points []point
	for _, statements := range transactions {
		s.check(s.b.Rotate(s.ctx, len(points)%2))
		points = append(points, point{s.mark(s.a), s.mark(s.b)})
		s.do(s.a, statements...)
		s.check(s.Sync(s.ctx))
	}
	seek := queryOf(model.ScanSeek, s.b, start)
	for i, p := range points {
		seek.Fingerprint = s.scan(queryOf(model.ScanAhead, s.a, p.master)).Next
		if scan := s.scan(seek); seek.Fingerprint == 0 || scan.Next != seek.Fingerprint || !scan.End.Same(p.replica) {
			s.Errorf("%.60v: found %d at %s, want %d at %s", transactions[i], scan.Next, scan.End, seek.Fingerprint, p.replica)
		}
	}
	seek.Fingerprint++
	if scan := s.scan(seek); scan.Next != 0 || !scan.End.Same(s.mark(s.b)) {
		s.Errorf("a fingerprint that no transaction has was found: %+v", scan)
	}
}

// leavesGapsOpen logs transactions out of order, as parallel replication does.
func (s *stage) leavesGapsOpen() {
	insert := func(number int, table string) model.Mark {
		return s.step(fmt.Sprintf("SET gtid_next='aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa:%d'", number), fmt.Sprintf("INSERT INTO %s VALUES (%d)", table, -100-number))
	}
	from := s.step("CREATE TABLE gaps (id INT PRIMARY KEY)")
	insert(5, "lab.journal")
	insert(1, "lab.journal")
	insert(3, "lab.journal")
	want := insert(4, "lab.journal")
	end := insert(2, "gaps")
	if !model.ParseVersion(shared.Versions.MySQL).Before(8, 4) {
		end = s.step("SET gtid_next='AUTOMATIC:tag'", "INSERT INTO gaps VALUES (1)")
	}
	if scan := s.scan(queryOf(model.ScanAhead, s.a, from)); !scan.End.Same(want) {
		s.Errorf("it stopped at %s, want %s", scan.End, want)
	}
	for _, from := range []model.Mark{from, want, end} {
		if scan := s.scan(queryOf(model.ScanShapes, s.a, from)); !scan.End.Same(end) {
			s.Errorf("from %s it ended at %s, want %s", from, scan.End, end)
		}
	}
}

func (s *stage) tellsAstray() {
	s.check(s.a.Rotate(s.ctx, 1))
	between, closed := s.step("INSERT INTO ledger VALUES (-2, 0)"), s.step("INSERT INTO ledger VALUES (-3, 0)")
	s.check(s.a.Rotate(s.ctx, 1))
	end := s.step("INSERT INTO ledger VALUES (-4, 0)")
	for _, test := range []struct {
		name   string
		from   model.Mark
		beyond uint64
	}{
		{"between transactions", between, 0},
		{"at a file's rotation", closed, 0},
		{"at the end", end, 0},
		{"inside an event", between, 1},
		{"inside a file's rotation", closed, 1},
		{"past the end of a file", closed, 9999},
		{"past the end of the last file", end, 9999},
	} {
		test.from.Position.Pos += test.beyond
		if scan := s.scan(queryOf(model.ScanAhead, s.a, test.from)); scan.Astray != (test.beyond > 0) || scan.Astray && !scan.End.Same(test.from) {
			s.Errorf("%s: astray is %t, and it ended at %s", test.name, scan.Astray, scan.End)
		}
	}
}

// onlyLooks has more to read than a socket holds, so that a scan which ends early leaves the server sending.
func (s *stage) onlyLooks() {
	from := s.step("CREATE TABLE big (v LONGBLOB)")
	s.do(s.a, slices.Repeat([]string{"INSERT INTO big VALUES (REPEAT('x', 1000000))"}, 30)...)
	s.check(s.Sync(s.ctx))
	state := func() string {
		return fmt.Sprint(s.mark(s.a), must(s.a.DumpThreads(s.ctx, "repl"))(s), must(s.a.Counter(s.ctx, "Com_kill"))(s))
	}
	before, source := state(), monitorSource()
	var announced uint64
	source.Announce = func(id uint64) { announced = id }
	for _, kind := range []model.ScanKind{model.ScanShapes, model.ScanAhead} {
		var threads []int64
		must(binlog.Scan(s.ctx, source, queryOf(kind, s.a, from), func(model.Table) bool {
			threads = must(s.a.DumpThreads(s.ctx, lab.MonitorUser))(s)
			return true
		}))(s)
		if !slices.Equal(threads, []int64{int64(announced)}) {
			s.Errorf("%s: it announced %d, and the threads are %v", kind, announced, threads)
		}
		s.until("the scan's thread to go", func() (bool, error) {
			n, err := s.a.Value(s.ctx, fmt.Sprintf("SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE USER = '%s'", lab.MonitorUser))
			return n == "0", err
		})
	}
	if after := state(); after != before {
		s.Errorf("the binlog's end, the replica's thread and the count of KILLs were %s, and are %s", before, after)
	}

	for _, kill := range []string{"KILL", "KILL QUERY"} {
		scan, err := binlog.Scan(s.ctx, source, queryOf(model.ScanShapes, s.a, from), func(model.Table) bool {
			s.do(s.a, fmt.Sprint(kill, " ", announced))
			return true
		})
		if err == nil && scan.Complete && !scan.End.Same(s.mark(s.a)) {
			s.Errorf("after %s it claims to be complete at %s", kill, scan.End)
		}
	}

	ctx, cancel := context.WithTimeout(s.ctx, 2*time.Second)
	defer cancel()
	scan, err := binlog.Scan(ctx, source, queryOf(model.ScanShapes, s.a, from), func(model.Table) bool {
		s.a.Freeze()
		return true
	})
	s.a.Thaw()
	if err != nil || scan.Complete || !scan.End.Covers(from) {
		s.Errorf("with a host that froze on the way: %+v, %v", scan, err)
	}
}

func (s *stage) failsPlainly() {
	from := s.mark(s.a)
	query := queryOf(model.ScanShapes, s.a, from)
	s.do(s.a, "INSERT INTO ledger VALUES (-9, 0)")

	stranger := query
	stranger.Address = s.b.Address()
	s.scanFails(monitorSource(), stranger, false, "another host")
	source := monitorSource()
	source.Password = "wrong"
	s.scanFails(source, query, true, "Access denied")
	s.check(s.a.Unlogged(s.ctx, "REVOKE REPLICATION SLAVE ON *.* FROM "+lab.MonitorUser))
	s.scanFails(monitorSource(), query, true, "REPLICATION SLAVE")
	s.check(s.a.Unlogged(s.ctx, "GRANT REPLICATION SLAVE ON *.* TO "+lab.MonitorUser))
	s.check(s.a.PurgeBinlogs(s.ctx))
	s.scanFails(monitorSource(), query, true, "1236")

	s.a.Freeze()
	defer s.a.Thaw()
	ctx, cancel := context.WithTimeout(s.ctx, 200*time.Millisecond)
	defer cancel()
	if _, err := binlog.Scan(ctx, monitorSource(), query, shopCapture().Captures); !errors.Is(err, context.DeadlineExceeded) {
		s.Errorf("a frozen host gave %v", err)
	}
}

func (s *stage) scanFails(source binlog.Source, query model.ScanQuery, rejected bool, mention string) {
	s.Helper()
	scan, err := binlog.Scan(s.ctx, source, query, shopCapture().Captures)
	fault, classified := errors.AsType[*model.Fault](err)
	if err == nil || !strings.Contains(err.Error(), mention) || rejected != (classified && fault.Kind == model.Rejected) || scan.Complete || !scan.Query.Same(query) {
		s.Errorf("got %+v and %#v, want an error with %q, rejected %t", scan, err, mention, rejected)
	}
}

func TestMySQL8ScanOverTLS(t *testing.T) {
	const name = "scan.lab.test"
	cert, key := certificate(t, name)
	s := newStage(t, lab.ClusterOptions{Hosts: 1, Args: map[int][]string{0: {"--ssl-ca=" + cert, "--ssl-cert=" + cert, "--ssl-key=" + key}}})
	query := queryOf(model.ScanShapes, s.a, s.mark(s.a))
	s.do(s.a, "INSERT INTO ledger VALUES (1, 1)", "ALTER USER "+lab.MonitorUser+" REQUIRE X509")
	source := monitorSource()
	s.scanFails(source, query, true, "Access denied")

	source.TLS = &tls.Config{RootCAs: x509.NewCertPool(), ServerName: name, Certificates: []tls.Certificate{must(tls.LoadX509KeyPair(cert, key))(s)}}
	s.scanFails(source, query, true, "certificate")
	source.TLS.RootCAs.AppendCertsFromPEM(must(os.ReadFile(cert))(s))
	if scan := must(binlog.Scan(s.ctx, source, query, shopCapture().Captures))(s); len(scan.Runs) != 1 || !scan.Complete {
		t.Errorf("got %+v, want one run", scan)
	}
}
