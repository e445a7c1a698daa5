package rules_test

import (
	"maps"
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

func shop(name string) model.Table { return model.Table{Database: "shop", Name: name} }
func orders() model.Table          { return shop("orders") }
func items() model.Table           { return shop("items") }

// uncaptured is written while the captured tables are quiet.
func uncaptured() model.Table { return model.Table{Database: "mysql", Name: "heartbeat"} }

func column(name, spelling string, members ...string) model.Column {
	return model.NewColumn(name, spelling, 0, members)
}

// tables is never changed in place, so it can be shared.
type tables map[model.Table]model.Shape

func firstTables() tables {
	shape := model.Shape{column("id", "int"), column("net", "int"), column("tax", "int"), column("state", "enum", "new", "paid"), column("city", "varchar")}
	return tables{orders(): shape, items(): shape[:2], uncaptured(): shape[:1]}
}

// statement is DDL. A server runs it on its tables, and Debezium on its idea of them.
type statement struct {
	touches []model.Table
	edit    func(tables)
	// takes is how long it runs on each host.
	takes time.Duration
}

func (s statement) on(before tables) tables {
	after := tables{}
	maps.Copy(after, before)
	s.edit(after)
	maps.DeleteFunc(after, func(_ model.Table, shape model.Shape) bool { return shape == nil })
	return after
}

func (s statement) taking(d time.Duration) statement {
	s.takes = d
	return s
}

// setColumn changes the column of that name, or else adds it last.
func setColumn(table model.Table, to model.Column) statement {
	return statement{touches: []model.Table{table}, edit: func(t tables) {
		shape := slices.Clone(t[table])
		if at := slices.IndexFunc(shape, func(c model.Column) bool { return c.Name == to.Name }); at >= 0 {
			shape[at] = to
		} else if shape != nil {
			shape = append(shape, to)
		}
		t[table] = shape
	}}
}

func addNote() statement       { return setColumn(orders(), column("note", "varchar")) }
func longerVarchar() statement { return setColumn(orders(), column("city", "varchar")) }

func reorder(columns ...model.Column) statement {
	return statement{touches: []model.Table{orders()}, edit: func(t tables) {
		if shape := t[orders()]; shape != nil {
			t[orders()] = slices.Concat(shape[:1], columns, shape[3:])
		}
	}}
}

func swapColumns() statement { return reorder(column("tax", "int"), column("net", "int")) }

// onlineChange is what gh-ost and pt-online-schema-change log: a copy is made, altered and swapped in.
func onlineChange(to model.Column) []statement {
	table, shadow, old := orders(), shop("_orders_new"), shop("_orders_old")
	return []statement{
		{touches: []model.Table{shadow}, edit: func(t tables) { t[shadow] = t[table] }},
		setColumn(shadow, to),
		{touches: []model.Table{table, old, shadow}, edit: func(t tables) { t[old], t[table], t[shadow] = t[table], t[shadow], nil }},
		{touches: []model.Table{old}, edit: func(t tables) { t[old] = nil }},
	}
}

// alterUnlogged runs a statement with sql_log_bin=0.
func (h *host) alterUnlogged(s statement) {
	h.w.tell("an unlogged ALTER of %v on %s", s.touches, h)
	h.await(s)
	h.tables = s.on(h.tables)
}

func (h *host) alter(s statement) entry {
	h.w.tell("a logged ALTER of %v on %s", s.touches, h)
	began := h.w.now
	h.await(s)
	return h.originate(&transaction{at: began, statement: &s})
}

func (h *host) await(s statement) {
	h.altering = s.touches
	h.w.run(s.takes)
	h.altering = nil
}

// store puts values into a shape by position, as replication and Debezium both do. A value stands for the
// column that it was written to, and fills its range. One that finds no room is lost.
func store(values, shape model.Shape) model.Shape {
	stored := slices.Clone(values[:min(len(values), len(shape))])
	for i, value := range stored {
		room := shape[i]
		alike := room.Type == value.Type && room.Sign == value.Sign && len(room.Members) >= len(value.Members)
		if !alike && (room.Type != "bigint" || value.Type != "int") {
			stored[i] = model.Column{}
		}
	}
	return stored
}

// readsRight reports whether each value that the application wrote comes out under its own name.
func (e entry) readsRight(shape model.Shape) bool {
	values := store(e.values, shape)
	for i, written := range e.written {
		if i >= len(values) || values[i].Name != written.Name || shape[i].Name != written.Name {
			return false
		}
	}
	return true
}
