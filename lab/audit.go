package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// Audit compares a connector's data topic with the present master. Changes are named by their
// Number, which for an insert is the row's id.
type Audit struct {
	// Written counts the changes that the master has and the connector owes. It does not owe those
	// that were overwritten before its first snapshot.
	Written int
	// InKafka counts those of them that are in Kafka.
	InKafka int
	// Repeats counts the records that say again what an earlier one said.
	Repeats int
	// Lost lists the owed changes that Kafka lacks, also those that were overwritten later.
	Lost []int64
	// Wrong lists the rows whose value or note differs from the master's once the topic is replayed,
	// other than through a phantom.
	Wrong []int64
	// Phantom lists the changes in Kafka that the master never had.
	Phantom []int64
}

// String sums the audit up in one line.
func (a Audit) String() string {
	return fmt.Sprintf("%d written, %d in Kafka, %d lost, %d wrong, %d phantom, %d repeats",
		a.Written, a.InKafka, len(a.Lost), len(a.Wrong), len(a.Phantom), a.Repeats)
}

// Audit looks once, so changes that are still on their way count as lost.
func (c *Connector) Audit(ctx context.Context) (Audit, error) { return c.audit(ctx, math.MaxInt64) }

// WaitDelivered waits until none of the changes made before the call is lost. It returns the last
// audit, also with an error.
func (c *Connector) WaitDelivered(ctx context.Context) (Audit, error) {
	upTo := c.cluster.Ledger.lastNumber.Load()
	var last Audit
	err := Until(ctx, c.Name+" to deliver", func() (bool, error) {
		audit, err := c.audit(ctx, upTo)
		if err != nil {
			return false, err
		}
		if last = audit; len(audit.Lost) > 0 {
			return false, fmt.Errorf("%s; the first lost is %d", audit, audit.Lost[0])
		}
		return true, nil
	})
	if err != nil {
		return last, c.withStatus(ctx, err)
	}
	return last, nil
}

// WaitRow waits until Kafka has a record of the row with this id.
func (c *Connector) WaitRow(ctx context.Context, id int64) error {
	err := Until(ctx, fmt.Sprintf("row %d to reach %s", id, c.Topic), func() (bool, error) {
		records, err := c.topic.read(ctx)
		return slices.ContainsFunc(records, func(r record) bool { return r.row() == id }), err
	})
	if err != nil {
		return c.withStatus(ctx, err)
	}
	return nil
}

// anyRecord is a change to a table of any shape.
type anyRecord struct{ After map[string]any }

func (c *Connector) topicOf(table string) *topicReader[anyRecord] {
	return &topicReader[anyRecord]{client: c.topic.client, name: strings.TrimSuffix(c.Topic, "ledger") + table}
}

// WaitRecords waits until Kafka has n records of a table of the database shop.
func (c *Connector) WaitRecords(ctx context.Context, table string, n int) error {
	topic := c.topicOf(table)
	return Until(ctx, fmt.Sprintf("%d records in %s", n, topic.name), func() (bool, error) {
		records, err := topic.read(ctx)
		return len(records) >= n, err
	})
}

// Records returns the after images that Kafka has now of a table of the database shop, oldest first.
// That of a delete is nil. Numbers are float64.
func (c *Connector) Records(ctx context.Context, table string) ([]map[string]any, error) {
	records, err := c.topicOf(table).read(ctx)
	var images []map[string]any
	for _, r := range records {
		images = append(images, r.After)
	}
	return images, err
}

// evidence is what an audit is worked out from.
type evidence struct {
	records      []record
	transactions []Transaction
	// journal holds the transactions that the master has, and table its rows by id.
	journal map[int64]bool
	table   map[int64]image
	// Only changes numbered after since, and up to upTo, can be owed.
	since, upTo int64
}

func (c *Connector) audit(ctx context.Context, upTo int64) (_ Audit, err error) {
	c.mu.Lock()
	e := evidence{journal: map[int64]bool{}, table: map[int64]image{}, since: c.since, upTo: upTo}
	c.mu.Unlock()
	// Against the flow of the data, so that a change made meanwhile is not taken for a phantom.
	if e.records, err = c.topic.read(ctx); err != nil {
		return Audit{}, err
	}
	if err := c.cluster.Master().asRoot(ctx, func(s *session) error { return e.readTables(ctx, s) }); err != nil {
		return Audit{}, err
	}
	e.transactions = c.cluster.Ledger.Transactions()
	return e.audit(), nil
}

func (e evidence) readTables(ctx context.Context, s *session) error {
	noted, err := s.hasColumn(ctx, "SELECT * FROM shop.ledger LIMIT 0", "note")
	if err != nil {
		return err
	}
	note := "NULL AS note"
	if noted {
		note = "note"
	}
	// One statement sees both tables at one moment. No row has the value 0.
	rows, err := s.rows(ctx, "SELECT id, value, "+note+" FROM shop.ledger UNION ALL SELECT id, 0, NULL FROM lab.journal")
	for _, r := range rows {
		if id, value := r.number("id"), r.number("value"); value != 0 {
			e.table[id] = image{id, value, json.Number(r["note"])}
		} else {
			e.journal[id] = true
		}
	}
	return err
}

// effect is what a change leaves of a row. It tells the change, as a row is deleted only once.
type effect struct{ row, value int64 }

func (c Change) effect() effect {
	if c.Operation == Delete {
		return effect{row: c.Row}
	}
	return effect{c.Row, c.Number}
}

func (e evidence) audit() Audit {
	var audit Audit
	delivered, replayed := map[effect]bool{}, map[int64]image{}
	for _, r := range e.records {
		left := effect{r.row(), r.After.Value}
		if delivered[left] {
			audit.Repeats++
		}
		delivered[left], replayed[left.row] = true, r.After
	}

	var survivors []Change
	unjudged := map[int64]bool{} // rows whose last value says nothing against the connector
	for _, transaction := range e.transactions {
		for _, change := range transaction.Changes {
			switch left := change.effect(); {
			case e.journal[transaction.ID]:
				survivors = append(survivors, change)
			case delivered[left]:
				audit.Phantom = append(audit.Phantom, change.Number)
				unjudged[left.row] = replayed[left.row].Value == left.value
			}
		}
	}
	for _, change := range e.owed(survivors) {
		audit.Written++
		if delivered[change.effect()] {
			audit.InKafka++
		} else {
			audit.Lost = append(audit.Lost, change.Number)
		}
	}
	for _, change := range survivors {
		_, seen := replayed[change.Row]
		if change.Number > e.upTo || !seen && e.table[change.Row].Value <= e.since {
			unjudged[change.Row] = true
		}
	}
	rows := maps.Clone(replayed)
	maps.Copy(rows, e.table)
	for _, row := range slices.Sorted(maps.Keys(rows)) {
		if !unjudged[row] && replayed[row] != e.table[row] {
			audit.Wrong = append(audit.Wrong, row)
		}
	}
	return audit
}

// owed leaves out the changes that the first snapshot could not show. Every transaction ends with
// an insert, so the highest value in that snapshot marks the moment at which it was taken.
func (e evidence) owed(changes []Change) []Change {
	var snapshotAt int64
	for _, r := range e.records {
		if !r.snapshot() {
			break
		}
		snapshotAt = max(snapshotAt, r.After.Value)
	}
	lastBefore := map[int64]int64{}
	for _, change := range changes {
		if change.Number <= snapshotAt {
			lastBefore[change.Row] = change.Number
		}
	}
	return slices.DeleteFunc(slices.Clone(changes), func(c Change) bool {
		hidden := c.Number <= snapshotAt && (c.Operation == Delete || c.Number != lastBefore[c.Row])
		return hidden || c.Number <= e.since || c.Number > e.upTo
	})
}
