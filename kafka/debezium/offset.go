package debezium

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"cdcwatch/kafka/connect"
	"cdcwatch/monitor/model"
)

// position is the part of an offset that cdcwatch interprets. The schema history holds the same fields.
type position struct {
	File     string        `json:"file"`
	Pos      json.Number   `json:"pos"`
	GTIDs    model.GTIDSet `json:"gtids"`
	Event    json.Number   `json:"event"`
	Row      json.Number   `json:"row"`
	ServerID json.Number   `json:"server_id"`
	Time     json.Number   `json:"ts_sec"`
	// Snapshot is true, or from Debezium 3.0.2 the kind of snapshot.
	Snapshot    json.RawMessage `json:"snapshot"`
	Completed   json.RawMessage `json:"snapshot_completed"`
	Collections json.RawMessage `json:"incremental_snapshot_collections"`
}

func number(n json.Number) uint64 {
	value, _ := n.Int64()
	return uint64(max(value, 0))
}

func word(raw json.RawMessage) string { return strings.Trim(string(raw), `"`) }

func (p position) inSnapshot() bool {
	kind := word(p.Snapshot)
	return kind != "" && kind != "false" && kind != "null" && kind != "INCREMENTAL"
}

// ParseOffset picks the connector's offset out of Connect's answer. A connector whose
// topic prefix was changed still has the old one there.
func ParseOffset(offsets []connect.Offset, prefix string) (model.Offset, error) {
	if placeholder(prefix) && len(offsets) > 1 {
		return model.Offset{}, fmt.Errorf("it has %d offsets, and its topic prefix is a placeholder", len(offsets))
	}
	for _, entry := range offsets {
		var partition struct{ Server string }
		if json.Unmarshal(entry.Partition, &partition) == nil && (partition.Server == prefix || placeholder(prefix)) {
			offset, err := parseOffset(entry)
			if err != nil {
				return model.Offset{}, fmt.Errorf("its offset is not one of Debezium's: %w", err)
			}
			return offset, nil
		}
	}
	return model.Offset{}, nil
}

func parseOffset(entry connect.Offset) (model.Offset, error) {
	var p position
	var rest map[string]json.RawMessage
	if err := json.Unmarshal(entry.Offset, &p); err != nil {
		return model.Offset{}, err
	}
	if err := json.Unmarshal(entry.Offset, &rest); err != nil {
		return model.Offset{}, err
	}
	delete(rest, "gtids")
	delete(rest, "event")
	delete(rest, "row")
	offset := model.Offset{
		Position: model.Position{File: p.File, Pos: number(p.Pos)}, GTIDs: p.GTIDs,
		Events: number(p.Event), Rows: number(p.Row), ServerID: uint32(number(p.ServerID)),
		InSnapshot:          p.inSnapshot() && word(p.Completed) != "true",
		IncrementalSnapshot: len(p.Collections) > 0, Partition: entry.Partition,
	}
	if seconds := number(p.Time); seconds > 0 {
		offset.Time = time.Unix(int64(seconds), 0)
	}
	var err error
	offset.Rest, err = json.Marshal(rest)
	return offset, err
}

// EncodeOffset writes an offset for Connect. It never has skip counts.
func EncodeOffset(offset model.Offset) (connect.Offset, error) {
	var fields map[string]json.RawMessage
	err := json.Unmarshal(offset.Rest, &fields)
	if err == nil && !offset.GTIDs.Empty() {
		fields["gtids"], err = json.Marshal(offset.GTIDs)
	}
	if err != nil {
		return connect.Offset{}, err
	}
	body, err := json.Marshal(fields)
	return connect.Offset{Partition: offset.Partition, Offset: body}, err
}

// AppendHistory adds one record of a schema history topic, unless it repeats the one before, as a snapshot's do.
func AppendHistory(records []model.HistoryRecord, value []byte) ([]model.HistoryRecord, error) {
	var entry struct{ Position position }
	if err := json.Unmarshal(value, &entry); err != nil {
		return nil, fmt.Errorf("a record is not one of Debezium's schema history: %w", err)
	}
	record := model.HistoryRecord{GTIDs: entry.Position.GTIDs, Snapshot: entry.Position.inSnapshot()}
	if n := len(records); n > 0 && records[n-1].Snapshot == record.Snapshot && records[n-1].GTIDs.Equal(record.GTIDs) {
		return records, nil
	}
	return append(records, record), nil
}
