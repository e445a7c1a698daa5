package model

import (
	"fmt"
	"hash/fnv"
	"slices"
)

// Catalog is the captured tables of one host, as of one check.
type Catalog struct {
	// Tables is shared between checks, and never changed. Edition changes when it is replaced by one that differs.
	Tables  map[Table]Shape
	Edition int64
	// Digest sums up Tables, and is the same in every run.
	Digest uint64
	// Scope changes with the connectors' filters, which decide what Tables holds.
	Scope string
	// Before and After are where the binlog stood around the check.
	Before, After Mark
	// Calm lies before every statement whose effect Tables does not show yet.
	Calm Mark
	// Altering lists the tables that a running statement is changing.
	Altering []Table
	// Deferred is set when a table may have been dropped and made anew since Tables was read.
	Deferred bool
	// Oldest is the first binlog file. It is read only where GTID is off.
	Oldest string
	Grants Grants
}

// DigestOf does not depend on the order of the tables.
func DigestOf(tables map[Table]Shape) (digest uint64) {
	for table, shape := range tables {
		hash := fnv.New64a()
		_, _ = fmt.Fprintf(hash, "%q %v", table, shape) // a hash cannot fail
		digest += hash.Sum64()
	}
	return digest
}

// Grants is what cdcwatch's account may see. A server hides columns from it without an error.
type Grants struct {
	Binlog bool
	// Columns lists where it sees all columns, and Revoked the databases that are taken out of that.
	Columns []GrantScope
	Revoked []string
}

// GrantScope is what follows ON in a grant. A nil Database is every one, and an empty Table too.
type GrantScope struct {
	Database func(string) bool
	Table    string
}

// Show reports whether all of a table's columns are visible.
func (g Grants) Show(t Table) bool {
	return slices.ContainsFunc(g.Columns, func(scope GrantScope) bool {
		if scope.Database == nil {
			return !slices.Contains(g.Revoked, t.Database)
		}
		return scope.Database(t.Database) && (scope.Table == "" || scope.Table == t.Name)
	})
}
