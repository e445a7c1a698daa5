package mysql

import (
	"context"
	"database/sql"
	"slices"
	"strconv"
	"strings"
	"time"
)

// results are the answers to a batch of statements, in order.
type results []table

type table []row

// row is read by column name, because SHOW's columns differ between versions.
type row struct {
	columns []string
	values  []sql.NullString
}

// query returns the answers that came before an error along with it.
func (s *session) query(ctx context.Context, statements string, arguments ...any) (all results, err error) {
	rows, err := s.conn.QueryContext(ctx, statements, arguments...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	for more := true; more; more = rows.NextResultSet() {
		columns, err := rows.Columns()
		if err != nil {
			return all, err
		}
		var t table
		for rows.Next() {
			r := row{columns, make([]sql.NullString, len(columns))}
			targets := make([]any, len(columns))
			for i := range targets {
				targets[i] = &r.values[i]
			}
			if err := rows.Scan(targets...); err != nil {
				return all, err
			}
			t = append(t, r)
		}
		if err := rows.Err(); err != nil {
			return all, err
		}
		all = append(all, t)
	}
	return all, rows.Err()
}

func (r results) at(i int) table {
	if i >= len(r) {
		return nil
	}
	return r[i]
}

func (t table) first() row {
	if len(t) == 0 {
		return row{}
	}
	return t[0]
}

// text returns the first of the columns that exists. NULL is empty.
func (r row) text(names ...string) string {
	for _, name := range names {
		if i := slices.Index(r.columns, name); i >= 0 {
			return r.values[i].String
		}
	}
	return ""
}

func (r row) number(names ...string) uint64 {
	n, _ := strconv.ParseUint(r.text(names...), 10, 64)
	return n
}

func (r row) seconds(names ...string) time.Duration {
	n, _ := strconv.ParseFloat(r.text(names...), 64)
	return time.Duration(max(n, 0) * float64(time.Second))
}

func (r row) on(name string) bool { return isOn(r.text(name)) }

func isOn(value string) bool { return value != "" && value != "0" && value != "OFF" }

func (r row) list(name string) []string {
	return strings.FieldsFunc(r.text(name), func(c rune) bool { return c == ',' })
}
