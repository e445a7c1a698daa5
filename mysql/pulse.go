package mysql

import (
	"context"
	"database/sql"
	"time"
)

const pulseStatement = "SELECT @@global.read_only AS read_only, " + mhaLocks

// signs are what a pulse asks for.
type signs struct{ readOnly, watching, switching bool }

// Unchanged is the cheapest question that shows a crash or a switch. It reports whether the server still answers
// on the held connection, with the read_only and MHA's locks of the last reading. It never logs in.
func (c *Client) Unchanged(patience time.Duration) bool {
	s := c.session
	if s == nil {
		return false
	}
	// A deadline on the socket wakes no other goroutine, as one in a context does.
	var readOnly, watcher, switcher sql.NullString
	err := s.socket.SetDeadline(time.Now().Add(patience))
	if err == nil {
		err = s.feel(context.Background()).Scan(&readOnly, &watcher, &switcher)
	}
	if err != nil || s.socket.SetDeadline(time.Time{}) != nil {
		c.Close()
		return false
	}
	return s.signs == signs{isOn(readOnly.String), isOn(watcher.String), isOn(switcher.String)}
}

// feel prepares its statement, which saves the server a third of the work. One that has no room for it gets the text.
func (s *session) feel(ctx context.Context) *sql.Row {
	if !s.prepared {
		s.prepared = true
		s.pulse, _ = s.conn.PrepareContext(ctx, pulseStatement)
	}
	if s.pulse == nil {
		return s.conn.QueryRowContext(ctx, pulseStatement)
	}
	return s.pulse.QueryRowContext(ctx)
}
