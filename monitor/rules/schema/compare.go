package schema

import (
	"fmt"
	"slices"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/topology"
)

// Mismatch is a table whose shape on a host is not the one that is wanted there.
type Mismatch struct {
	Host          *topology.Host
	Table         model.Table
	Shape, Wanted model.Shape
	// Master is set when Wanted is its shape, and not the schema history's.
	Master *topology.Host
}

func (m Mismatch) String() string {
	other := "the schema history"
	if m.Master != nil {
		other = "the master " + m.Master.Address
	}
	return fmt.Sprintf("%s on %s %s", m.Table, m.Host, m.Shape.Against(m.Wanted, other))
}

// Silent reports whether Debezium emits such rows, with wrong values. From 2.5 it fails at another number of columns.
func (m Mismatch) Silent(debezium model.Version) bool {
	return m.Master != nil || len(m.Shape) == len(m.Wanted) || !debezium.Known() || debezium.Before(2, 5)
}

// Comparison is one connector's history against one host.
type Comparison struct {
	// Mismatches are in the order of their tables. A table that the host lacks is none.
	Mismatches []Mismatch
	// Hidden is a table whose columns cdcwatch may not see, if there is one.
	Hidden *model.Table

	basis basis
}

type basis struct {
	edition, next  int64
	seal           uint64
	topic, capture string
}

// Comparisons spares a connector the comparing at every look.
type Comparisons map[model.HostID]Comparison

// Compare needs the host's catalog to be known.
func (v *View) Compare(known Comparisons, history *model.History, h *topology.Host) Comparison {
	catalog := v.catalogs[h.ID].Value
	comparison := Comparison{basis: basis{catalog.Edition, history.Next, history.Seal, history.Topic, history.Capture}}
	if before, found := known[h.ID]; found && before.basis == comparison.basis {
		return before
	}
	for table, recorded := range history.Tables {
		switch shape, exists := catalog.Tables[table]; {
		case exists && !shape.Fits(recorded.Shape):
			comparison.Mismatches = append(comparison.Mismatches, Mismatch{Host: h, Table: table, Shape: shape, Wanted: recorded.Shape})
		case !exists && !catalog.Grants.Show(table) && (comparison.Hidden == nil || table.Compare(*comparison.Hidden) < 0):
			comparison.Hidden = &table
		}
	}
	slices.SortFunc(comparison.Mismatches, func(a, b Mismatch) int { return a.Table.Compare(b.Table) })
	known[h.ID] = comparison
	return comparison
}

// Unlogged lists the tables whose mismatch with a history no statement in the host's binlog explained.
// A logged statement that follows does not explain it either, so each stays until the shapes agree.
type Unlogged map[model.HostID][]model.Table

// Has reports whether the mismatch is listed.
func (u Unlogged) Has(m Mismatch) bool { return slices.Contains(u[m.Host.ID], m.Table) }

// Add lists a mismatch.
func (u *Unlogged) Add(m Mismatch) {
	if *u == nil {
		*u = Unlogged{}
	}
	(*u)[m.Host.ID] = append((*u)[m.Host.ID], m.Table)
}

// Keep forgets those of h that are not among its mismatches now.
func (u Unlogged) Keep(h *topology.Host, mismatches []Mismatch) {
	if tables, listed := u[h.ID]; listed {
		u[h.ID] = slices.DeleteFunc(tables, func(table model.Table) bool {
			return !slices.ContainsFunc(mismatches, func(m Mismatch) bool { return m.Table == table })
		})
	}
}

// Unapplied reports whether the history may have its shape from a statement that the host has yet to replicate.
func (v *View) Unapplied(m Mismatch, history *model.History) bool {
	return history.Tables[m.Table].Streamed && v.Altering(m.Host, m.Table) || v.Behind(m.Host, m.Table) && (history.Tables[m.Table].Streamed || m.Wanted.Fits(v.catalogs[v.cluster.Primary.ID].Value.Tables[m.Table]))
}

// recording is how long a connector that streams may take from one statement to the next of the same second.
const recording = 10 * time.Second

// Logged reports whether the scan found a statement about the table that the history may have yet to get.
func (v *View) Logged(m Mismatch, history *model.History, scan model.Scan) bool {
	change := v.Since(m.Host, m.Table)
	justChanged := change.Was != nil && v.cluster.Now.Sub(change.At) < recording
	return slices.ContainsFunc(scan.DDLs, func(ddl model.DDL) bool {
		return ddl.Table.Is(m.Table) && (!history.Has(ddl) || justChanged && history.Tables[m.Table].Streamed)
	})
}
