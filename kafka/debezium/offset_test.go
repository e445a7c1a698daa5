package debezium

import (
	"encoding/json"
	"strings"
	"testing"

	"cdcwatch/kafka/connect"
	"cdcwatch/monitor/model"
)

const place = `"file":"mysql-bin.000001","pos":1858`

func entry(server, offset string) connect.Offset {
	return connect.Offset{Partition: []byte(`{"server":"` + server + `"}`), Offset: []byte(offset)}
}

func parse(t *testing.T, fields string) model.Offset {
	t.Helper()
	offset, err := ParseOffset([]connect.Offset{entry("cdc", "{"+fields+"}")}, "cdc")
	if err != nil {
		t.Fatal(err)
	}
	return offset
}

// decoded keeps numbers as their text, so that a rounded one differs.
func decoded(t *testing.T, text string) (value any) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestParseOffset(t *testing.T) {
	for name, skips := range map[string]string{"numbers": `"row":4,"event":2`, "strings": `"row":"4","event":"2"`} {
		got := parse(t, place+`,"transaction_id":null,"ts_sec":1798879005,"gtids":"`+uuidA+`:1-6","server_id":4294967295,`+skips)
		equal(t, name, []any{got.Position, got.GTIDs.String(), got.Events, got.Rows, got.ServerID, got.Time.Unix()},
			[]any{model.Position{File: "mysql-bin.000001", Pos: 1858}, uuidA + ":1-6", uint64(2), uint64(4), uint32(4294967295), int64(1798879005)})
	}
	got := parse(t, place+`,"gtids":null,"row":null,"ts_sec":null`)
	equal(t, "nulls", got.Exists() && got.GTIDs.Empty() && !got.Skips() && got.Time.IsZero(), true)
}

func TestSnapshots(t *testing.T) {
	for fields, want := range map[string]struct{ full, incremental bool }{
		`"snapshot":true`:  {full: true},
		`"snapshot":false`: {},
		`"snapshot":null`:  {},
		`"snapshot":"INITIAL","snapshot_completed":false`:                 {full: true},
		`"snapshot":"INITIAL","snapshot_completed":true`:                  {},
		`"snapshot":"BLOCKING"`:                                           {full: true},
		`"snapshot":"INCREMENTAL","incremental_snapshot_collections":"a"`: {incremental: true},
		`"incremental_snapshot_collections":null`:                         {},
	} {
		got := parse(t, place+","+fields)
		equal(t, fields, []bool{got.InSnapshot, got.IncrementalSnapshot}, []bool{want.full, want.incremental})
	}
}

func TestChoiceOfOffset(t *testing.T) {
	old, current := entry("old", `{"file":"old","pos":4}`), entry("cdc", `{"file":"new","pos":4}`)
	for name, c := range map[string]struct {
		offsets      []connect.Offset
		prefix, want string
	}{
		"none":                     {nil, "cdc", ""},
		"renamed prefix":           {[]connect.Offset{old, current}, "cdc", "new"},
		"only the old prefix":      {[]connect.Offset{old}, "cdc", ""},
		"deleted":                  {[]connect.Offset{entry("cdc", "null")}, "cdc", ""},
		"placeholder":              {[]connect.Offset{current}, "${env:P}", "new"},
		"placeholder, two offsets": {[]connect.Offset{old, current}, "${env:P}", "error"},
		"no file":                  {[]connect.Offset{entry("cdc", `{"lsn":4}`)}, "cdc", "error"},
		"bad GTIDs":                {[]connect.Offset{entry("cdc", `{`+place+`,"gtids":"a:b"}`)}, "cdc", "error"},
		"bad skip count":           {[]connect.Offset{entry("cdc", `{`+place+`,"row":1.5}`)}, "cdc", "error"},
	} {
		offset, err := ParseOffset(c.offsets, c.prefix)
		got := offset.Position.File
		if err != nil {
			got = "error"
		}
		equal(t, name, got, c.want)
	}
}

func TestOffsetIsWrittenBackWithoutSkipCounts(t *testing.T) {
	for name, fields := range map[string]string{
		"two sources":  place + `,"ts_sec":1798878913,"server_id":2,"gtids":"` + uuidB + `:1-2,` + uuidA + `:1-7:9-9"`,
		"MariaDB":      place + `,"gtids":"0-2-10,1-1-4"`,
		"no GTIDs":     place,
		"big numbers":  `"file":"b.1","pos":9007199254740993,"unknown":9223372036854775807`,
		"transactions": place + `,"transaction_id":null,"transaction_data_collection_order_shop.a":3`,
		"incremental snapshot": place + `,"incremental_snapshot_collections":"[{\"incremental_snapshot_collections_id\":\"a<b\"}]",` +
			`"incremental_snapshot_primary_key":"aced0005","incremental_snapshot_correlation_id":null`,
	} {
		// A move keeps its offset in the state file in between.
		var stored model.Offset
		text, err := json.Marshal(parse(t, fields+`,"row":4,"event":2`))
		equal(t, "errors of storing", []error{err, json.Unmarshal(text, &stored)}, []error{nil, nil})
		got, err := EncodeOffset(stored)
		equal(t, name, []any{string(got.Partition), decoded(t, string(got.Offset)), err}, []any{`{"server":"cdc"}`, decoded(t, "{"+fields+"}"), nil})
	}
}

func TestRewoundGTIDsAreWritten(t *testing.T) {
	lost := parse(t, place+`,"gtids":"`+uuidA+`:6-7"`).GTIDs
	got, err := EncodeOffset(parse(t, place+`,"gtids":"`+uuidA+`:1-7"`).Rewound(lost))
	equal(t, "offset", []any{decoded(t, string(got.Offset)), err}, []any{decoded(t, "{"+place+`,"gtids":"`+uuidA+`:1-5"}`), nil})
}

func TestNewPositionIsWritten(t *testing.T) {
	mark := model.Mark{Host: "b", Position: model.Position{File: `other"bin.000009`, Pos: 1 << 33}}
	got, err := EncodeOffset(parse(t, place+`,"ts_sec":7,"row":4,"event":2`).At(mark))
	equal(t, "offset", []any{decoded(t, string(got.Offset)), err}, []any{decoded(t, `{"file":"other\"bin.000009","pos":8589934592,"ts_sec":7}`), nil})
}

func TestMissingOffsetIsNeverWritten(t *testing.T) {
	for _, rest := range []string{"", "null"} {
		if got, err := EncodeOffset(model.Offset{Rest: []byte(rest)}); err == nil {
			t.Errorf("%q: got %s, want an error", rest, got.Offset)
		}
	}
}
