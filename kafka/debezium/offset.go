package debezium

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"cdcwatch/kafka/connect"
	"cdcwatch/monitor/model"
)

// position is the part of an offset that cdcwatch interprets. The schema history holds the same fields.
type position struct {
	File     string        `json:"file"`
	Pos      count         `json:"pos"`
	GTIDs    model.GTIDSet `json:"gtids"`
	Event    count         `json:"event"`
	Row      count         `json:"row"`
	ServerID count         `json:"server_id"`
	Time     count         `json:"ts_sec"`
	// Snapshot is true, or from Debezium 3.0.2 the kind of snapshot.
	Snapshot    json.RawMessage `json:"snapshot"`
	Completed   json.RawMessage `json:"snapshot_completed"`
	Collections json.RawMessage `json:"incremental_snapshot_collections"`
}

// count is a whole number that Debezium also reads from a string.
type count uint64

func (c *count) UnmarshalJSON(raw []byte) error {
	if string(raw) == "null" {
		return nil
	}
	value, err := strconv.ParseUint(word(raw), 10, 63)
	*c = count(value)
	return err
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
	if rest == nil { // a deleted offset
		return model.Offset{}, nil
	} else if p.File == "" {
		return model.Offset{}, errors.New("it names no binlog file")
	}
	delete(rest, "gtids")
	delete(rest, "event")
	delete(rest, "row")
	offset := model.Offset{
		Position: model.Position{File: p.File, Pos: uint64(p.Pos)}, GTIDs: p.GTIDs,
		Events: uint64(p.Event), Rows: uint64(p.Row), ServerID: uint32(p.ServerID),
		InSnapshot:          p.inSnapshot() && word(p.Completed) != "true",
		IncrementalSnapshot: !slices.Contains([]string{"", "null", "[]"}, word(p.Collections)), Partition: entry.Partition,
	}
	if p.Time > 0 {
		offset.Time = time.Unix(int64(p.Time), 0)
	}
	var err error
	offset.Rest, err = json.Marshal(rest)
	return offset, err
}

// EncodeOffset writes an offset for Connect. It never has skip counts.
func EncodeOffset(offset model.Offset) (connect.Offset, error) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(offset.Rest, &fields) != nil || fields == nil {
		// Connect takes a null for an order to delete the offset.
		return connect.Offset{}, errors.New("there is no offset to write")
	}
	fields["file"], _ = json.Marshal(offset.Position.File) // a string always encodes
	fields["pos"] = strconv.AppendUint(nil, offset.Position.Pos, 10)
	if !offset.GTIDs.Empty() {
		fields["gtids"] = strconv.AppendQuote(nil, offset.GTIDs.String())
	}
	body, err := json.Marshal(fields)
	return connect.Offset{Partition: offset.Partition, Offset: body}, err
}
