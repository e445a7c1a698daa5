package debezium

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"strings"
	"time"

	"cdcwatch/monitor/model"
)

type historyColumn struct {
	Name, TypeName string
	Length, Scale  int
	EnumValues     []string
}

// fold is a history in the making.
type fold struct {
	model.History
	connector model.Connector
	trail     trail
	// source is the last one that was found to be the connector's own, as it is written.
	source []byte
	// changed holds the last change of each id that this fold has met, or nil if that table is not captured.
	changed map[string]*tableChange
}

type tableChange struct {
	table model.Table
	// description is decoded only at the end. A dropped table has none.
	description []byte
	time        time.Time
	streamed    bool
}

var errReplaced = errors.New("the topic has other records than before")

// FoldHistory brings an earlier fold up to date, or starts over where that no longer matches the topic.
// read passes the topic's records from an offset on.
func FoldHistory(last model.History, connector model.Connector, state model.TopicState, read func(from int64, visit func(int64, []byte) error) error) (model.History, error) {
	if last.Topic == connector.HistoryTopic && last.Capture == connector.CaptureKey && state.First < last.Next && last.Next <= state.End {
		f := newFold(last, connector)
		if err := read(last.Next-1, f.add); !errors.Is(err, errReplaced) {
			return f.finish(err)
		}
	}
	f := newFold(model.History{Topic: connector.HistoryTopic, Capture: connector.CaptureKey}, connector)
	return f.finish(read(state.First, f.add))
}

func newFold(last model.History, connector model.Connector) *fold {
	return &fold{History: last, connector: connector, trail: trailOf(last), changed: map[string]*tableChange{}}
}

func (f *fold) add(offset int64, value []byte) error {
	// The seal covers the prefix too, which decides whose records count.
	seal := uint64(crc32.ChecksumIEEE([]byte(f.connector.Prefix)))<<32 | uint64(crc32.ChecksumIEEE(value))
	if offset < f.Next {
		if seal != f.Seal {
			return errReplaced
		}
		return nil
	}
	f.Next, f.Seal = offset+1, seal
	fields, whole := pick(value, [4]string{`"source"`, `"position"`, `"tableChanges"`})
	source, place, changes := fields[0], fields[1], fields[2]
	if !whole || place == nil || !f.owns(source) {
		return nil // Debezium skips it too
	}
	w, err := newWaypoint(offset, place)
	if err != nil {
		return err
	}
	eachPart(changes, '[', func(change []byte) {
		fields, _ := pick(change, [4]string{`"type"`, `"id"`, `"previousId"`, `"table"`})
		kind, id, previous, description := fields[0], fields[1], fields[2], fields[3]
		if string(kind) == `"DROP"` {
			description = nil
		}
		f.change(previous, nil, w)
		f.change(id, description, w)
	})
	return f.trail.add(w)
}

func (f *fold) owns(source []byte) bool {
	if source != nil && bytes.Equal(source, f.source) {
		return true
	}
	var partition struct{ Server string }
	if json.Unmarshal(source, &partition) != nil || partition.Server != f.connector.Prefix && !placeholder(f.connector.Prefix) {
		return false
	}
	f.source = bytes.Clone(source)
	return true
}

func (f *fold) change(id, description []byte, w *waypoint) {
	change, met := f.changed[string(id)]
	if !met {
		var text string
		if json.Unmarshal(id, &text) == nil && f.connector.Captures(tableOf(text)) {
			change = &tableChange{table: tableOf(text)}
		}
		f.changed[string(id)] = change
	}
	if change == nil {
		return
	}
	change.description, change.time, change.streamed = append(change.description[:0], description...), w.time, w.Streamed
	if w.Streamed && w.time.After(f.Altered) {
		f.Altered = w.time
	}
}

// tableOf reads "database"."name", where a quote inside either is doubled.
func tableOf(id string) model.Table {
	database, name, _ := strings.Cut(strings.TrimSuffix(strings.TrimPrefix(id, `"`), `"`), `"."`)
	return model.Table{Database: strings.ReplaceAll(database, `""`, `"`), Name: strings.ReplaceAll(name, `""`, `"`)}
}

func (f *fold) finish(err error) (model.History, error) {
	if err == nil {
		err = f.trail.store(&f.History)
	}
	maps.DeleteFunc(f.changed, func(_ string, change *tableChange) bool { return change == nil })
	if err != nil || len(f.changed) == 0 {
		return f.History, err
	}
	tables := make(map[model.Table]model.Recorded, len(f.Tables)+len(f.changed))
	maps.Copy(tables, f.Tables)
	for _, change := range f.changed {
		var described struct{ Columns []historyColumn }
		if err := json.Unmarshal(change.description, &described); err != nil && len(change.description) > 0 {
			return model.History{}, fmt.Errorf("its description of %s is not one of Debezium's: %w", change.table, err)
		}
		shape := make(model.Shape, len(described.Columns))
		for i, column := range described.Columns {
			shape[i] = column.read(f.connector.MariaDB, change.streamed)
		}
		if tables[change.table] = (model.Recorded{Shape: shape, Time: change.time, Streamed: change.streamed}); len(shape) == 0 {
			delete(tables, change.table)
		}
	}
	f.Tables = tables
	return f.History, nil
}

func (c historyColumn) read(mariaDB, streamed bool) model.Column {
	column := model.NewColumn(c.Name, c.TypeName, c.Length, members(c.EnumValues))
	if strings.Contains(column.Name, "``") {
		column.Name = "" // older versions leave a name's backticks doubled
	}
	const floatBits = 24
	switch {
	case column.Type == "decimal":
		column.Scale = c.Scale
	case column.Type == "float" && c.Length > floatBits, column.Type == "json" && mariaDB:
		column.Type = "" // the server may have made it a DOUBLE, or a LONGTEXT
	}
	// Older versions keep the length and scale from before a MODIFY that gives none.
	column.OrNoScale = streamed && column.Scale > 0
	return column
}

// members reads the SQL literals that a history keeps. Of a hexadecimal one the value is not known.
func members(literals []string) []string {
	values := make([]string, len(literals))
	for i, literal := range literals {
		if len(literal) >= 2 && strings.ContainsAny(literal[:1], `'"`) {
			values[i] = strings.ReplaceAll(literal[1:len(literal)-1], `\,`, ",") // older versions escape commas
		}
	}
	return values
}
