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

	"cdcwatch/monitor/model"
)

const latestKept = 1000

// historyEntry is one record of a schema history topic.
type historyEntry struct {
	Source       struct{ Server string }
	Position     *position
	TableChanges []struct {
		Type, ID, PreviousID string
		// Table is decoded only for the last record of each captured table.
		Table json.RawMessage
	}
}

type historyColumn struct {
	Name, TypeName string
	Length, Scale  int
	EnumValues     []string
}

// fold is a history in the making.
type fold struct {
	model.History
	connector model.Connector
	// changed holds the last description of each table that this fold has met. A dropped one has none.
	changed map[model.Table]tableChange
}

type tableChange struct {
	table    json.RawMessage
	time     time.Time
	streamed bool
}

var errReplaced = errors.New("the topic has other records than before")

// FoldHistory brings an earlier fold up to date, or starts over where that no longer matches the topic.
// read passes the topic's records from an offset on.
func FoldHistory(last model.History, connector model.Connector, state model.TopicState, read func(from int64, visit func(int64, []byte) error) error) (model.History, error) {
	if last.Topic == connector.HistoryTopic && last.Capture == connector.CaptureKey && state.First < last.Next && last.Next <= state.End {
		f := fold{last, connector, map[model.Table]tableChange{}}
		f.Latest, f.Furthest = slices.Clip(f.Latest), slices.Clone(f.Furthest)
		if err := read(last.Next-1, f.add); !errors.Is(err, errReplaced) {
			return f.finish(err)
		}
	}
	f := fold{model.History{Topic: connector.HistoryTopic, Capture: connector.CaptureKey}, connector, map[model.Table]tableChange{}}
	return f.finish(read(state.First, f.add))
}

func (f *fold) add(offset int64, value []byte) error {
	seal := uint64(crc32.ChecksumIEEE(value))
	if offset < f.Next {
		if seal != f.Seal {
			return errReplaced
		}
		return nil
	}
	f.Next, f.Seal = offset+1, seal
	var entry historyEntry
	if err := json.Unmarshal(value, &entry); err != nil && len(value) > 0 {
		return fmt.Errorf("the record at offset %d is not one of Debezium's schema history: %w", offset, err)
	}
	if entry.Position == nil || entry.Source.Server != f.connector.Prefix && !placeholder(f.connector.Prefix) {
		return nil // Debezium skips it too
	}
	record, at := f.note(*entry.Position), time.Unix(int64(entry.Position.Time), 0)
	for _, change := range entry.TableChanges {
		if change.Type == "DROP" {
			change.Table = nil
		}
		if change.PreviousID != "" {
			f.change(change.PreviousID, tableChange{nil, at, record.Streamed})
		}
		f.change(change.ID, tableChange{change.Table, at, record.Streamed})
	}
	return nil
}

func (f *fold) change(id string, change tableChange) {
	if table := tableOf(id); f.connector.Captures(table) {
		if f.changed[table] = change; change.streamed && change.time.After(f.Altered) {
			f.Altered = change.time
		}
	}
}

// tableOf reads "database"."name", where a quote inside either is doubled.
func tableOf(id string) model.Table {
	database, name, _ := strings.Cut(strings.TrimSuffix(strings.TrimPrefix(id, `"`), `"`), `"."`)
	return model.Table{Database: strings.ReplaceAll(database, `""`, `"`), Name: strings.ReplaceAll(name, `""`, `"`)}
}

func (f *fold) note(p position) model.HistoryRecord {
	record := model.HistoryRecord{Position: model.Position{File: p.File, Pos: uint64(p.Pos)}, GTIDs: p.GTIDs, Snapshot: p.inSnapshot(), Streamed: p.ServerID != 0}
	if n := len(f.Latest); n == 0 {
		f.First = record
	} else if last := f.Latest[n-1]; last.Position == record.Position && last.Snapshot == record.Snapshot && last.GTIDs.Equal(record.GTIDs) {
		return record
	}
	f.Latest = append(f.Latest[max(0, len(f.Latest)+1-latestKept):], record)
	at := slices.IndexFunc(f.Furthest, func(r model.HistoryRecord) bool {
		return r.Streamed == record.Streamed && r.Position.SameLog(record.Position)
	})
	if at < 0 {
		f.Furthest = append(f.Furthest, record)
	} else if f.Furthest[at].Position.Compare(record.Position) < 0 {
		f.Furthest[at] = record
	}
	return record
}

func (f *fold) finish(err error) (model.History, error) {
	if err != nil || len(f.changed) == 0 {
		return f.History, err
	}
	tables := make(map[model.Table]model.Recorded, len(f.Tables)+len(f.changed))
	maps.Copy(tables, f.Tables)
	for table, change := range f.changed {
		var described struct{ Columns []historyColumn }
		if err := json.Unmarshal(change.table, &described); err != nil && change.table != nil {
			return model.History{}, fmt.Errorf("its description of %s is not one of Debezium's: %w", table, err)
		}
		shape := make(model.Shape, len(described.Columns))
		for i, column := range described.Columns {
			shape[i] = column.read(f.connector.MariaDB)
		}
		if tables[table] = (model.Recorded{Shape: shape, Time: change.time, Streamed: change.streamed}); len(shape) == 0 {
			delete(tables, table)
		}
	}
	f.Tables = tables
	return f.History, nil
}

func (c historyColumn) read(mariaDB bool) model.Column {
	column := model.NewColumn(c.Name, c.TypeName, c.Length, members(c.EnumValues))
	const floatBits = 24
	switch {
	case column.Type == "decimal":
		column.Scale = c.Scale
	case column.Type == "float" && c.Length > floatBits, column.Type == "json" && mariaDB:
		column.Type = "" // the server may have made it a DOUBLE, or a LONGTEXT
	}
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
