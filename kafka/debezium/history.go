package debezium

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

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
	// A history is mostly descriptions that later records replace, and encoding/json takes seconds to step over those.
	text := string(value)
	place := gjson.Get(text, "position")
	if !place.IsObject() || !strings.HasSuffix(strings.TrimSpace(text), "}") || !f.owns(gjson.Get(text, "source.server")) {
		return nil // Debezium skips it too
	}
	w := newWaypoint(offset, place)
	gjson.Get(text, "tableChanges").ForEach(func(_, change gjson.Result) bool {
		var kind, id, description string
		change.ForEach(func(key, value gjson.Result) bool {
			switch key.Str {
			case "type":
				kind = value.Str
			case "id":
				id = value.Str
			case "previousId":
				f.change(value.Str, "", w)
			case "table":
				description = value.Raw
			}
			return true
		})
		if kind == "DROP" {
			description = ""
		}
		f.change(id, description, w)
		return true
	})
	return f.trail.add(w)
}

func (f *fold) owns(server gjson.Result) bool {
	return server.Exists() && (server.Str == f.connector.Prefix || placeholder(f.connector.Prefix))
}

func (f *fold) change(id, description string, w *waypoint) {
	change, met := f.changed[id]
	if !met {
		if id != "" && f.connector.Captures(tableOf(id)) {
			change = &tableChange{table: tableOf(id)}
		}
		f.changed[id] = change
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
		var described struct {
			Columns               []historyColumn
			PrimaryKeyColumnNames []string
		}
		if err := json.Unmarshal(change.description, &described); err != nil && len(change.description) > 0 {
			return model.History{}, fmt.Errorf("its description of %s is not one of Debezium's: %w", change.table, err)
		}
		shape := make(model.Shape, len(described.Columns))
		var key []int
		for i, column := range described.Columns {
			shape[i] = column.read(f.connector.MariaDB, change.streamed)
			if f.connector.OwnKeys || slices.ContainsFunc(described.PrimaryKeyColumnNames, func(name string) bool { return strings.EqualFold(name, column.Name) }) {
				key = append(key, i)
			}
		}
		if tables[change.table] = (model.Recorded{Shape: shape, Time: change.time, Streamed: change.streamed, Key: key}); len(shape) == 0 {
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
