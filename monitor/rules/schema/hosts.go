// Package schema compares the shapes of captured tables: between hosts, and with a connector's schema history.
package schema

import (
	"maps"
	"slices"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/topology"
)

const (
	// changeLife outlasts a binlog's default retention, after which no offset lies before the change.
	changeLife = 35 * 24 * time.Hour
	// together is how far apart, in either order, two hosts that run one logged statement are seen to change.
	together = 5 * time.Second
)

// Memory is what is known of each host's tables.
type Memory map[model.HostID]*hostMemory

type hostMemory struct {
	// Changes holds the tables that were seen to change, to go, or to differ from a history.
	Changes map[string]*Change `json:"changes,omitempty"`
	// Steady is since where the other tables have had their shapes. It outlasts a restart of cdcwatch that finds the same Digest.
	Steady model.Mark `json:"steady,omitzero"`
	Digest uint64     `json:"digest,omitempty"`

	last model.Catalog
	// first stands in for the tables that have no change.
	first   Change
	changed time.Time
	// appeared holds since when each new table has been there.
	appeared map[model.Table]Change
	// apart lists the tables that differ from the master's, as of those two editions.
	apart    []model.Table
	editions [2]int64
}

// Change is since when a table has had its shape on one host.
type Change struct {
	Table model.Table `json:"table"`
	Shape model.Shape `json:"shape"`
	// Was is the shape before, if that was seen.
	Was model.Shape `json:"was,omitempty"`
	At  time.Time   `json:"at"`
	// The change lies after Before, if that is known, and all rows past After have Shape.
	Before model.Mark `json:"before,omitzero"`
	After  model.Mark `json:"after"`
	// Outdated is set once Shape has been seen to lose values of the master's, and WasOutdated if Was has.
	Outdated    bool `json:"outdated,omitempty"`
	WasOutdated bool `json:"was_outdated,omitempty"`
}

// View is one look at the cluster's tables.
type View struct {
	cluster  *topology.View
	memory   Memory
	catalogs map[model.HostID]model.Fact[model.Catalog]
}

// Observe brings memory up to date with a look.
func Observe(memory *Memory, cluster *topology.View, catalogs map[model.HostID]model.Fact[model.Catalog]) *View {
	if *memory == nil {
		*memory = Memory{}
	}
	maps.DeleteFunc(*memory, func(id model.HostID, _ *hostMemory) bool { return cluster.Hosts[id] == nil })
	for _, h := range cluster.All {
		if (*memory)[h.ID] == nil {
			(*memory)[h.ID] = &hostMemory{}
		}
		if catalog := catalogs[h.ID]; catalog.Known() {
			(*memory)[h.ID].record(catalog)
		}
		if master := cluster.Primary; master != nil {
			(*memory)[h.ID].forgetOutdated(catalogs[master.ID].Value)
		}
	}
	return &View{cluster, *memory, catalogs}
}

func (m *hostMemory) record(fact model.Fact[model.Catalog]) {
	last, catalog, now := m.last, fact.Value, fact.Arrived()
	if m.last = catalog; !m.changed.IsZero() && last.Edition == catalog.Edition {
		return
	}
	if m.changed = now; last.Tables == nil || last.Scope != catalog.Scope {
		m.first, m.appeared = Change{At: now, After: catalog.After}, map[model.Table]Change{}
		if m.Digest != catalog.Digest || !catalog.After.Covers(m.Steady) || !m.Steady.Exists() {
			m.Steady = catalog.After
		}
	} else {
		for table := range catalog.Tables {
			if last.Tables[table] == nil {
				m.appeared[table] = Change{At: now, After: catalog.After}
			}
		}
	}
	m.Digest = catalog.Digest
	maps.DeleteFunc(m.appeared, func(table model.Table, _ Change) bool { return catalog.Tables[table] == nil })
	maps.DeleteFunc(m.Changes, func(_ string, c *Change) bool { return now.Sub(c.At) > changeLife })
	for table, shape := range last.Tables {
		if !shape.Fits(catalog.Tables[table]) {
			m.note(table, shape)
		}
	}
	for _, change := range m.Changes {
		if shape, exists := catalog.Tables[change.Table]; exists && !shape.Fits(change.Shape) {
			*change = Change{Table: change.Table, Shape: shape, Was: change.Shape, WasOutdated: change.Outdated, At: now, After: catalog.After}
			if last.Tables[change.Table] != nil {
				change.Before = last.Calm
			}
		}
	}
}

// forgetOutdated clears the shapes that the master has again, as when an ALTER is taken back.
func (m *hostMemory) forgetOutdated(master model.Catalog) {
	for _, change := range m.Changes {
		change.Outdated = change.Outdated && !change.Shape.Fits(master.Tables[change.Table])
	}
}

func key(table model.Table) string { return table.Database + "\x00" + table.Name }

func (m *hostMemory) note(table model.Table, shape model.Shape) {
	if m.Changes == nil {
		m.Changes = map[string]*Change{}
	}
	if m.Changes[key(table)] == nil {
		m.Changes[key(table)] = &Change{Table: table, Shape: shape, At: m.first.At, After: m.first.After}
	}
}

// Remember has a mismatched shape stored, so that a change is noticed also after a restart of cdcwatch.
func (v *View) Remember(m Mismatch) {
	memory := v.memory[m.Host.ID]
	if memory.note(m.Table, m.Shape); m.Master != nil {
		memory.Changes[key(m.Table)].Outdated = true
	}
}

// Catalog is h's last check.
func (v *View) Catalog(h *topology.Host) model.Fact[model.Catalog] { return v.catalogs[h.ID] }

// Changed is when any of h's tables was last seen to change. A scan from after that has seen every shape.
func (v *View) Changed(h *topology.Host) time.Time { return v.memory[h.ID].changed }

// Since says since when the table has had its shape on h.
func (v *View) Since(h *topology.Host, table model.Table) Change {
	if change := v.memory[h.ID].Changes[key(table)]; change != nil {
		return *change
	}
	return v.memory[h.ID].first
}

// Steady returns a point past which all rows of the table on h have its present shape.
func (v *View) Steady(h *topology.Host, table model.Table) model.Mark {
	if change := v.memory[h.ID].Changes[key(table)]; change != nil {
		return change.After
	}
	return v.memory[h.ID].Steady
}

// ChangedAfter reports whether a table that passes the test was seen to change on h past the mark.
func (v *View) ChangedAfter(h *topology.Host, mark model.Mark, test func(model.Table) bool) bool {
	return v.anyChange(h, func(c *Change) bool { return test(c.Table) && !mark.Covers(c.After) })
}

// CutAfter lists the tables whose rows h is known to have logged without some values, past the mark.
func (v *View) CutAfter(h *topology.Host, mark model.Mark) (tables []model.Table) {
	for _, c := range v.memory[h.ID].Changes {
		if c.Outdated || c.WasOutdated && !mark.Covers(c.After) {
			tables = append(tables, c.Table)
		}
	}
	slices.SortFunc(tables, model.Table.Compare)
	return tables
}

// Reshaped reports whether a table that passes the test was seen to change on h after a time.
func (v *View) Reshaped(h *topology.Host, after time.Time, test func(model.Table) bool) bool {
	return v.anyChange(h, func(c *Change) bool { return c.At.After(after) && test(c.Table) })
}

func (v *View) anyChange(h *topology.Host, test func(*Change) bool) bool {
	for _, change := range v.memory[h.ID].Changes {
		if change.Was != nil && test(change) {
			return true
		}
	}
	return false
}

// Altering reports whether a statement may be changing the table on h, or may just have.
func (v *View) Altering(h *topology.Host, table model.Table) bool {
	return v.catalogs[h.ID].Value.Deferred || slices.ContainsFunc(v.catalogs[h.ID].Value.Altering, table.Is)
}

// Behind reports whether h, as of its last check, may have yet to apply the statement that gave the master's table its shape.
func (v *View) Behind(h *topology.Host, table model.Table) bool {
	master := v.cluster.Primary
	if master == nil || h == master {
		return false
	}
	change, _ := v.latest(master, table)
	if first := v.memory[master.ID].first; first.At.After(change.At) {
		change = first // while nobody looked, it may have changed and changed back
	}
	return !v.cluster.Covers(v.catalogs[h.ID].Value.Before, change.After)
}

// latest is when the table last changed or appeared on h, and whether that was seen.
func (v *View) latest(h *topology.Host, table model.Table) (Change, bool) {
	change := v.Since(h, table)
	if appeared, isNew := v.memory[h.ID].appeared[table]; isNew && appeared.At.After(change.At) {
		return appeared, true
	}
	return change, change.Was != nil
}

// AlteredLate reports whether a master may have written rows of the table's present shape while h still had
// an earlier one. h has then logged those rows in its own shape, without some of their values.
func (v *View) AlteredLate(h *topology.Host, table model.Table) bool {
	master, mine := v.cluster.Primary, v.Since(h, table)
	if mine.WasOutdated || master == nil || h == master {
		return mine.WasOutdated
	}
	theirs := v.Since(master, table)
	masterLacks := mine.Was != nil && mine.Was.Fits(v.catalogs[master.ID].Value.Tables[table])
	return !masterLacks && !mine.At.Before(v.cluster.Changed) && (theirs.Was == nil || theirs.At.Sub(mine.At) <= together)
}

// apart lists the tables that h and the master both have, in different shapes.
func (v *View) apart(h, master *topology.Host) []model.Table {
	m, mine, theirs := v.memory[h.ID], v.catalogs[h.ID].Value, v.catalogs[master.ID].Value
	if editions := [2]int64{mine.Edition, theirs.Edition}; m.editions != editions {
		m.apart, m.editions = nil, editions
		for table, shape := range mine.Tables {
			if other, exists := theirs.Tables[table]; exists && !shape.Fits(other) {
				m.apart = append(m.apart, table)
			}
		}
		slices.SortFunc(m.apart, model.Table.Compare)
	}
	return m.apart
}

// Outdated lists the captured tables that have an old shape on h, and a new one on the master.
// h then logs the master's rows without some of their values. certain is false while more may turn out so.
func (v *View) Outdated(h *topology.Host, capture model.Capture) (mismatches []Mismatch, certain bool) {
	master := v.cluster.Primary
	if master == nil || h == master || !v.catalogs[h.ID].Known() || !v.catalogs[master.ID].Known() {
		return nil, h == master
	}
	certain = true
	for _, table := range v.apart(h, master) {
		shape, wanted := v.catalogs[h.ID].Value.Tables[table], v.catalogs[master.ID].Value.Tables[table]
		latest, seen := v.latest(h, table)
		switch mine, theirs := v.Since(h, table), v.Since(master, table); {
		case !capture.Captures(table):
		case v.Behind(h, table) || v.Altering(master, table) || seen && !v.catalogs[master.ID].At.After(latest.At):
			certain = false
		case !shape.Holds(wanted) || theirs.Was != nil && (mine.Was == nil || theirs.At.Sub(mine.At) > together):
			mismatches = append(mismatches, Mismatch{Host: h, Table: table, Shape: shape, Wanted: wanted, Master: master})
		}
	}
	return mismatches, certain
}
