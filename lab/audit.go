package lab

import (
	"context"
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
	// Wrong lists the rows that differ from the master's once the topic is replayed, other than
	// through a phantom.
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
		return slices.ContainsFunc(records, func(r record) bool { return r.row == id }), err
	})
	if err != nil {
		return c.withStatus(ctx, err)
	}
	return nil
}

// WaitRecords waits until Kafka has n records of another table of the database shop.
func (c *Connector) WaitRecords(ctx context.Context, table string, n int) error {
	topic := topicReader{client: c.topic.client, name: strings.TrimSuffix(c.Topic, "ledger") + table}
	return Until(ctx, fmt.Sprintf("%d records in %s", n, topic.name), func() (bool, error) {
		records, err := topic.read(ctx)
		return len(records) >= n, err
	})
}

// evidence is what an audit is worked out from.
type evidence struct {
	records      []record
	transactions []Transaction
	// journal holds the transactions that the master has, and table its values by row.
	journal map[int64]bool
	table   map[int64]int64
	// Only changes numbered after since, and up to upTo, can be owed.
	since, upTo int64
}

func (c *Connector) audit(ctx context.Context, upTo int64) (_ Audit, err error) {
	c.mu.Lock()
	e := evidence{journal: map[int64]bool{}, table: map[int64]int64{}, since: c.since, upTo: upTo}
	c.mu.Unlock()
	// Against the flow of the data, so that a change made meanwhile is not taken for a phantom.
	if e.records, err = c.topic.read(ctx); err != nil {
		return Audit{}, err
	}
	// One statement sees both tables at one moment. No row has the value 0.
	rows, err := c.cluster.Master().rows(ctx, "SELECT id, value FROM shop.ledger UNION ALL SELECT id, 0 FROM lab.journal")
	if err != nil {
		return Audit{}, err
	}
	for _, r := range rows {
		if value := r.number("value"); value != 0 {
			e.table[r.number("id")] = value
		} else {
			e.journal[r.number("id")] = true
		}
	}
	e.transactions = c.cluster.Ledger.Transactions()
	return e.audit(), nil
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
	delivered, replayed := map[effect]bool{}, map[int64]int64{}
	for _, r := range e.records {
		if delivered[effect{r.row, r.value}] {
			audit.Repeats++
		}
		delivered[effect{r.row, r.value}], replayed[r.row] = true, r.value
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
				unjudged[left.row] = replayed[left.row] == left.value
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
		if change.Number > e.upTo || !seen && e.table[change.Row] <= e.since {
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
		if !r.snapshot {
			break
		}
		snapshotAt = max(snapshotAt, r.value)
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
