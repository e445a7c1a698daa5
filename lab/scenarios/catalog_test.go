//go:build lab && full

package scenarios

import (
	"fmt"
	"slices"
	"testing"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
	"cdcwatch/mysql"
)

func (s *stage) hasColumns(what string, catalog model.Catalog, table string, want int) {
	s.Helper()
	if shape := catalog.Tables[inShop(table)]; len(shape) != want {
		s.Errorf("%s: %s has %v, want %d columns", what, table, shape, want)
	}
}

func TestCataloguerFollowsStatements(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	s.do(s.a, "CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)")
	s.check(s.Sync(s.ctx))
	master, replica := s.cataloguer(s.a, monitorLogin()), s.cataloguer(s.b, monitorLogin())
	first := master()
	if len(first.Tables) != 2 || !first.Grants.Binlog || !first.After.Same(s.mark(s.a)) || !first.Calm.Same(first.Before) {
		t.Errorf("the first reading is %+v", first)
	}
	s.do(s.a, "ALTER TABLE t COMMENT 'the same shape'", "ALTER TABLE lab.journal ADD other INT")
	if again := master(); again.Edition != first.Edition {
		t.Errorf("the edition changed, and the tables are %v", again.Tables)
	}

	replica()
	s.do(s.a, "ALTER TABLE t ADD a INT")
	s.check(s.Sync(s.ctx))
	s.hasColumns("replicated", replica(), "t", 2)
	for i, statements := range [][]string{
		{"ALTER TABLE u ADD b INT"},
		{"PREPARE p FROM 'ALTER TABLE u ADD c INT'", "EXECUTE p"},
		{"RENAME TABLE u TO old, next TO u"},
	} {
		s.check(s.a.Unlogged(s.ctx, "USE shop", "CREATE TABLE IF NOT EXISTS u (a INT)", "CREATE TABLE IF NOT EXISTS next (a INT, b INT, c INT, d INT)"))
		before := master()
		s.check(s.a.Unlogged(s.ctx, append([]string{"USE shop"}, statements...)...))
		after := master()
		if s.hasColumns(statements[0], after, "u", i+2); after.Edition == before.Edition {
			t.Errorf("%s: the edition stayed", statements[0])
		}
	}
	s.hasColumns("an earlier reading", first, "t", 1)

	// The history has a logged DROP and CREATE at once, so the old shape would be a false difference.
	s.do(s.a, "CREATE TABLE remade (a INT)", "ALTER TABLE remade COMMENT 'seen'")
	s.hasColumns("made", master(), "remade", 1)
	s.do(s.a, "DROP TABLE remade", "CREATE TABLE remade (a INT, b INT)")
	s.hasColumns("made anew", master(), "remade", 2)

	s.check(s.Sync(s.ctx))
	s.listsWhileBlocked(s.a, master, "ALTER TABLE t ADD b INT", 3)
	s.check(s.Sync(s.ctx))
	s.listsWhileBlocked(s.b, replica, "alter /* replicated */ table `shop`.`t` add c int", 4)
}

// listsWhileBlocked runs a statement on a, and holds it up on host with an open transaction.
func (s *stage) listsWhileBlocked(host *lab.Host, read func() model.Catalog, statement string, columns int) {
	calm := read()
	release := must(host.Hold(s.ctx, "BEGIN", "SELECT * FROM shop.t"))(s)
	defer release()
	done := make(chan error, 1)
	go func() { done <- s.a.Exec(s.ctx, "USE shop", statement) }()
	s.until("the statement to wait", func() (bool, error) {
		n, err := host.Value(s.ctx, "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE STATE = 'Waiting for table metadata lock'")
		return n == "1", err
	})
	for i := range 2 {
		s.check(host.Exec(s.ctx, fmt.Sprintf("INSERT INTO lab.journal (id) VALUES (%d)", columns*10+i)))
		catalog := read()
		if s.hasColumns("meanwhile", catalog, "t", columns-1); !slices.Equal(catalog.Altering, []model.Table{inShop("t")}) || !catalog.Calm.Same(calm.Before) {
			s.Errorf("%s: altering %v, calm at %s, want %s", statement, catalog.Altering, catalog.Calm, calm.Before)
		}
	}
	release()
	s.check(<-done)
	s.until("the statement to end", func() (bool, error) { return len(read().Altering) == 0, nil })
	s.hasColumns("afterwards", read(), "t", columns)
}

// account makes a user on a that has the least grants, and then runs the statements.
func (s *stage) account(user string, statements ...string) mysql.Login {
	s.Helper()
	s.do(s.a, append([]string{"CREATE USER " + user + " IDENTIFIED BY 'p'", "GRANT PROCESS, REPLICATION CLIENT ON *.* TO " + user}, statements...)...)
	return mysql.Login{User: user, Password: "p"}
}

func TestCataloguerKnowsWhatItMaySee(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{Hosts: 1})
	// An open session goes on seeing one column, while SHOW GRANTS already has the wider grant.
	late := s.cataloguer(s.a, s.account("late", "GRANT REPLICATION SLAVE ON *.* TO late", "GRANT SELECT (id) ON shop.ledger TO late"))
	late()
	s.do(s.a, "GRANT REFERENCES ON *.* TO late")
	// Without the grant for the binlog it logs in again now and then.
	content := s.cataloguer(s.a, s.account("content", "GRANT REFERENCES ON *.* TO content"))
	edition := content().Edition

	type test struct {
		user   string
		sees   bool
		grants []string
	}
	tests := []test{
		{"bare", false, nil},
		{"everywhere", true, []string{"GRANT REFERENCES ON *.* TO everywhere"}},
		{"ondatabase", true, []string{"GRANT REFERENCES ON shop.* TO ondatabase"}},
		{"onpattern", true, []string{"GRANT SELECT ON `sh_%`.* TO onpattern"}},
		{"elsewhere", false, []string{"GRANT REFERENCES ON lab.* TO elsewhere"}},
		{"ontable", true, []string{"GRANT REFERENCES ON shop.ledger TO ontable"}},
		{"oncolumn", false, []string{"GRANT SELECT (value), REFERENCES (value) ON shop.ledger TO oncolumn"}},
	}
	if onMySQL8() || onMariaDB() {
		to := map[bool]string{true: "FOR", false: "TO"}[onMariaDB()]
		tests = append(tests,
			test{"byrole", true, []string{"CREATE ROLE looker", "GRANT REFERENCES ON *.* TO looker", "GRANT looker TO byrole", "SET DEFAULT ROLE looker " + to + " byrole"}},
			test{"idlerole", false, []string{"GRANT looker TO idlerole"}})
	}
	if onMySQL8() {
		tests = append(tests, test{"revoked", false, []string{"SET GLOBAL partial_revokes=ON", "GRANT REFERENCES ON *.* TO revoked", "REVOKE REFERENCES ON shop.* FROM revoked"}})
	}
	for _, test := range tests {
		catalog := s.cataloguer(s.a, s.account(test.user, test.grants...))()
		if catalog.Grants.Show(inShop("ledger")) != test.sees || catalog.Grants.Binlog {
			t.Errorf("%s: the grants are %+v", test.user, catalog.Grants)
		}
		s.hasColumns(test.user, catalog, "ledger", map[bool]int{true: 2}[test.sees])
	}

	sessions := func() string {
		return must(s.a.Value(s.ctx, "SELECT MAX(ID) FROM information_schema.PROCESSLIST WHERE USER = 'content'"))(s)
	}
	firstSession := sessions()
	s.until("the grant to be noticed, and a new login", func() (bool, error) {
		if content().Edition != edition {
			t.Fatal("a new login changed the edition")
		}
		now := sessions()
		return late().Grants.Show(inShop("ledger")) && now != firstSession && now != "", nil
	})
	s.hasColumns("after a grant", late(), "ledger", 2)
}
