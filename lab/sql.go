package lab

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// session is one new connection. Nothing is pooled, so no setting leaks from one use to the next,
// and no idle session of the lab shows on a host.
type session struct {
	db   *sql.DB
	conn *sql.Conn
}

func (h *Host) connect(ctx context.Context, user, password string) (*session, error) {
	config := mysql.NewConfig()
	config.Net, config.Addr, config.User, config.Passwd = "tcp", h.Address(), user, password
	config.Logger = &mysql.NopLogger{} // broken connections are the lab's daily business
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &session{db, conn}, nil
}

func (s *session) close() {
	_ = s.conn.Close()
	_ = s.db.Close()
}

func (s *session) exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := s.conn.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}

// row holds values by column name, in the old MASTER and SLAVE words. NULL is empty.
type row map[string]string

// number is 0 for a column that holds none.
func (r row) number(column string) int64 {
	n, _ := strconv.ParseInt(r[column], 10, 64)
	return n
}

func (s *session) rows(ctx context.Context, query string) ([]row, error) {
	result, err := s.conn.QueryContext(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", query, err)
	}
	defer func() { _ = result.Close() }()
	columns, err := result.Columns()
	if err != nil {
		return nil, err
	}
	values, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range columns {
		columns[i], targets[i] = oldColumnName(columns[i]), &values[i]
	}
	var rows []row
	for result.Next() {
		if err := result.Scan(targets...); err != nil {
			return nil, err
		}
		next := row{}
		for i, column := range columns {
			next[column] = values[i].String
		}
		rows = append(rows, next)
	}
	return rows, result.Err()
}

// hasColumn reports whether a query's result has a column.
func (s *session) hasColumn(ctx context.Context, query, column string) (bool, error) {
	result, err := s.conn.QueryContext(ctx, query)
	if err != nil {
		return false, fmt.Errorf("%s: %w", query, err)
	}
	defer func() { _ = result.Close() }()
	columns, err := result.Columns()
	return slices.Contains(columns, column), errors.Join(err, result.Err())
}

func (h *Host) asRoot(ctx context.Context, use func(*session) error) error {
	s, err := h.connect(ctx, rootUser, rootPassword)
	if err == nil {
		defer s.close()
		err = use(s)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", h, err)
	}
	return nil
}

// Exec runs statements as root, on one new session.
func (h *Host) Exec(ctx context.Context, statements ...string) error {
	return h.asRoot(ctx, func(s *session) error { return s.exec(ctx, statements...) })
}

// Unlogged is Exec with the binlog off, so that no other host and no connector hears of it.
func (h *Host) Unlogged(ctx context.Context, statements ...string) error {
	return h.Exec(ctx, append([]string{unlogged}, statements...)...)
}

// Hold is Exec on a session that stays open, with its locks, until release is called.
func (h *Host) Hold(ctx context.Context, statements ...string) (release func(), err error) {
	s, err := h.connect(ctx, rootUser, rootPassword)
	if err != nil {
		return nil, err
	}
	if err := s.exec(ctx, statements...); err != nil {
		s.close()
		return nil, err
	}
	return s.close, nil
}

// Counter returns one of the server's status variables.
func (h *Host) Counter(ctx context.Context, name string) (int64, error) {
	rows, err := h.rows(ctx, fmt.Sprintf("SHOW GLOBAL STATUS LIKE '%s'", name))
	if len(rows) != 1 {
		return 0, errors.Join(fmt.Errorf("%s has no counter %s", h, name), err)
	}
	return rows[0].number("Value"), nil
}

// Value returns the answer to a query for one value, as root. NULL is empty.
func (h *Host) Value(ctx context.Context, query string) (string, error) {
	var value sql.NullString
	err := h.asRoot(ctx, func(s *session) error { return s.conn.QueryRowContext(ctx, query).Scan(&value) })
	return value.String, err
}

// Counters returns those of the server's status counters that it has, as one text.
func (h *Host) Counters(ctx context.Context, names ...string) (string, error) {
	rows, err := h.rows(ctx, "SHOW GLOBAL STATUS WHERE Variable_name IN ('"+strings.Join(names, "', '")+"')")
	return fmt.Sprint(rows), err
}

func (h *Host) rows(ctx context.Context, query string) (rows []row, err error) {
	err = h.asRoot(ctx, func(s *session) error {
		rows, err = s.rows(ctx, query)
		return err
	})
	return rows, err
}

// sessionIDs returns the ids of the other sessions that meet an SQL condition, oldest first.
func (h *Host) sessionIDs(ctx context.Context, condition string) ([]int64, error) {
	rows, err := h.rows(ctx,
		"SELECT ID AS id FROM information_schema.PROCESSLIST WHERE ID <> CONNECTION_ID() AND "+condition+" ORDER BY ID")
	var ids []int64
	for _, r := range rows {
		ids = append(ids, r.number("id"))
	}
	return ids, err
}

func (h *Host) killSessions(ctx context.Context, condition string) error {
	const unknownThread = 1094 // it ended by itself in the meantime
	ids, err := h.sessionIDs(ctx, condition)
	if err != nil {
		return err
	}
	for _, id := range ids {
		err := h.Exec(ctx, fmt.Sprintf("KILL %d", id))
		if err != nil && !errors.Is(err, &mysql.MySQLError{Number: unknownThread}) {
			return err
		}
	}
	return nil
}

func dumpsOf(user string) string {
	return fmt.Sprintf("USER = '%s' AND COMMAND LIKE 'Binlog Dump%%'", user)
}

// DumpThreads returns the ids of a user's binlog dump threads, oldest first.
// On an idle host a thread outlives its client.
func (h *Host) DumpThreads(ctx context.Context, user string) ([]int64, error) {
	return h.sessionIDs(ctx, dumpsOf(user))
}

// KillDumps kills a user's binlog dump threads.
func (h *Host) KillDumps(ctx context.Context, user string) error {
	return h.killSessions(ctx, dumpsOf(user))
}
