package lab

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// ledgerSchema has the captured table, and a journal outside the captured database. Each
// transaction adds a row to the journal, so a host can say which ones it has.
func ledgerSchema() []string {
	return []string{
		"CREATE DATABASE shop",
		"CREATE TABLE shop.ledger (id BIGINT PRIMARY KEY, value BIGINT NOT NULL)",
		"CREATE DATABASE lab",
		"CREATE TABLE lab.journal (id BIGINT PRIMARY KEY)",
	}
}

// NoteOffset is what a row's note exceeds its value by, so that one cannot pass for the other.
const NoteOffset = 1_000_000

// AddNote adds the column note to shop.ledger on one host, unlogged, as one step of a rolling ALTER.
// Inserts and updates made on that host then set it.
func (c *Cluster) AddNote(ctx context.Context, host *Host) error {
	return host.Unlogged(ctx, "ALTER TABLE shop.ledger ADD COLUMN note BIGINT NULL")
}

// Operation is what a change does to its row.
type Operation int

// The operations.
const (
	Insert Operation = iota
	Update
	Delete
)

// Change is one change to one row of shop.ledger.
type Change struct {
	// Number is unique and rises. An insert or update writes it as the row's value, and an insert
	// also as its id.
	Number    int64
	Row       int64
	Operation Operation
}

// Transaction is a transaction whose COMMIT was sent.
type Transaction struct {
	// ID is its key in the journal.
	ID      int64
	Host    *Host
	Changes []Change
	// Acknowledged is false while it is in doubt. One that is acknowledged can still die with its host.
	Acknowledged bool
}

// Ledger records every transaction that the lab writes to a cluster.
type Ledger struct {
	lastNumber   atomic.Int64
	mu           sync.Mutex
	transactions []Transaction
}

// Transactions returns all transactions so far.
func (l *Ledger) Transactions() []Transaction {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.transactions)
}

// Acknowledged returns the number of transactions that a host has confirmed.
func (l *Ledger) Acknowledged() int {
	return len(slices.DeleteFunc(l.Transactions(), func(t Transaction) bool { return !t.Acknowledged }))
}

func (l *Ledger) newChange(operation Operation, row int64) Change {
	return Change{Number: l.lastNumber.Add(1), Row: row, Operation: operation}
}

func (l *Ledger) newInserts(n int) []Change {
	inserts := make([]Change, n)
	for i := range inserts {
		inserts[i] = l.newChange(Insert, 0)
		inserts[i].Row = inserts[i].Number
	}
	return inserts
}

// write commits edits, which are updates and deletes, and then inserts, as one transaction.
// After an error the session must be closed.
func (l *Ledger) write(ctx context.Context, host *Host, s *session, edits, inserts []Change) error {
	transaction := Transaction{ID: inserts[0].Number, Host: host}
	if err := s.exec(ctx, "BEGIN"); err != nil {
		return err
	}
	// The lock keeps an ALTER out until the commit.
	noted, err := s.hasColumn(ctx, "SELECT * FROM shop.ledger LIMIT 0 FOR UPDATE", "note")
	if err != nil {
		return err
	}
	for _, edit := range edits {
		result, err := s.conn.ExecContext(ctx, editStatement(edit, noted))
		if err != nil {
			return err
		}
		// The row may have died with an earlier master.
		if affected, _ := result.RowsAffected(); affected > 0 {
			transaction.Changes = append(transaction.Changes, edit)
		}
	}
	transaction.Changes = append(transaction.Changes, inserts...)
	// The journal comes last, so that it does not shift the event counts in Debezium's offsets.
	err = s.exec(ctx, insertStatement(inserts, noted), fmt.Sprintf("INSERT INTO lab.journal (id) VALUES (%d)", transaction.ID))
	if err != nil {
		return err
	}
	return l.commit(ctx, s, transaction)
}

func editStatement(edit Change, noted bool) string {
	if edit.Operation == Delete {
		return fmt.Sprintf("DELETE FROM shop.ledger WHERE id = %d", edit.Row)
	}
	assignments := fmt.Sprintf("value = %d", edit.Number)
	if noted {
		assignments += fmt.Sprintf(", note = %d", edit.Number+NoteOffset)
	}
	return fmt.Sprintf("UPDATE shop.ledger SET %s WHERE id = %d", assignments, edit.Row)
}

func insertStatement(inserts []Change, noted bool) string {
	columns := "id, value"
	if noted {
		columns += ", note"
	}
	var rows []string
	for _, insert := range inserts {
		values := fmt.Sprintf("%d, %d", insert.Row, insert.Number)
		if noted {
			values += fmt.Sprintf(", %d", insert.Number+NoteOffset)
		}
		rows = append(rows, "("+values+")")
	}
	return fmt.Sprintf("INSERT INTO shop.ledger (%s) VALUES %s", columns, strings.Join(rows, ", "))
}

// commit records first, so that no host or topic ever has a change that the ledger lacks.
func (l *Ledger) commit(ctx context.Context, s *session, transaction Transaction) error {
	l.mu.Lock()
	index := len(l.transactions)
	l.transactions = append(l.transactions, transaction)
	l.mu.Unlock()
	if err := s.exec(ctx, "COMMIT"); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.transactions[index].Acknowledged = true
	return nil
}

// Insert writes n rows in one statement and transaction, and returns their ids. It writes as root,
// whom read_only does not stop, so on a replica it makes an errant transaction.
func (c *Cluster) Insert(ctx context.Context, host *Host, n int) ([]int64, error) {
	if n < 1 {
		return nil, fmt.Errorf("cannot insert %d rows", n)
	}
	inserts := c.Ledger.newInserts(n)
	err := host.asRoot(ctx, func(s *session) error { return c.Ledger.write(ctx, host, s, nil, inserts) })
	return rowsOf(inserts), err
}

func rowsOf(changes []Change) []int64 {
	rows := make([]int64, len(changes))
	for i, change := range changes {
		rows[i] = change.Row
	}
	return rows
}
