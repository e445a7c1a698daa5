package debezium

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"cdcwatch/monitor/model"
)

func historyReader() model.Connector {
	return Config{"topic.prefix": "cdc", "schema.history.internal.kafka.topic": "history", "table.include.list": `shop\..*`}.Describe(Override{})
}

func column(name, typeName, more string) string {
	return fmt.Sprintf(`{"name":%q,"jdbcType":4,"typeName":%[2]q,"typeExpression":%[2]q,"charsetName":null,"position":1,"optional":true,`+
		`"autoIncremented":false,"generated":false,"comment":null,"hasDefaultValue":true%s}`, name, typeName, more)
}

func id(table string) string {
	database, name, _ := strings.Cut(strings.ReplaceAll(table, `"`, `""`), ".")
	return fmt.Sprintf("%q", `"`+database+`"."`+name+`"`)
}

func described(kind, table, more string, columns ...string) string {
	return fmt.Sprintf(`{"type":%q,"id":%s%s,"table":{"defaultCharsetName":"utf8mb4","primaryKeyColumnNames":["id"],"columns":[%s],"attributes":[]},"comment":null}`,
		kind, id(table), more, strings.Join(columns, ","))
}

// made gives a table of integers, whose names are the letters of names.
func made(table, names string) string {
	var columns []string
	for _, name := range names {
		columns = append(columns, column(string(name), "INT", ""))
	}
	return described("CREATE", table, "", columns...)
}

// record is indented, as Debezium writes it.
func record(server, position, ddl string, changes ...string) []byte {
	var text bytes.Buffer
	compact := fmt.Sprintf(`{"source":{"server":%q},"position":{%s},"ts_ms":1,"databaseName":"shop","ddl":%q,"tableChanges":[%s]}`, server, position, ddl, strings.Join(changes, ","))
	if err := json.Indent(&text, []byte(compact), "", "  "); err != nil {
		panic(err)
	}
	return bytes.ReplaceAll(text.Bytes(), []byte(`": `), []byte(`" : `))
}

// streamed is a record whose position, GTID and time are all n.
func streamed(n int, changes ...string) []byte {
	return record("cdc", fmt.Sprintf(`"ts_sec":%d,"file":"bin.000001","pos":%[1]d,"gtids":"%s:1-%[1]d","server_id":1`, n, uuidA), `-- "tableChanges": [{\`, changes...)
}

func snapshot(changes ...string) []byte {
	return record("cdc", `"ts_sec":1,"file":"bin.000002","pos":4,"snapshot":"INITIAL"`, "", changes...)
}

// topic has lost the records before first. It notes where each read begins.
type topic struct {
	first   int64
	records [][]byte
	reads   []int64
}

func (k *topic) tryFold(last model.History, connector model.Connector) (model.History, error) {
	k.reads = nil
	return FoldHistory(last, connector, model.TopicState{First: k.first, End: int64(len(k.records))}, func(from int64, visit func(int64, []byte) error) error {
		k.reads = append(k.reads, from)
		var buffer []byte // a reader may use its buffer again
		for i, value := range k.records[from:] {
			buffer = append(buffer[:0], value...)
			if err := visit(from+int64(i), buffer); err != nil {
				return fmt.Errorf("reading: %w", err)
			}
		}
		return nil
	})
}

func (k *topic) fold(t testing.TB, last model.History) model.History {
	t.Helper()
	history, err := k.tryFold(last, historyReader())
	if err != nil {
		t.Fatal(err)
	}
	return history
}

// outline gives each table with its columns' names.
func outline(history model.History) string {
	var tables []string
	for _, table := range slices.SortedFunc(maps.Keys(history.Tables), model.Table.Compare) {
		text := table.Name + ":"
		for _, c := range history.Tables[table].Shape {
			text += c.Name
		}
		tables = append(tables, text)
	}
	return strings.Join(tables, " ")
}

func TestFoldKeepsTheLastShapeOfEachTable(t *testing.T) {
	renamed := func(from, to string) string {
		return described("ALTER", to, `,"previousId":`+id(from), column("r", "INT", ""))
	}
	whole := streamed(2, made("shop.a", "z"))
	for name, c := range map[string]struct {
		records [][]byte
		want    string
	}{
		"altered":             {[][]byte{streamed(2, made("shop.a", "xy"))}, "a:xy"},
		"two in one record":   {[][]byte{streamed(2, made("shop.b", "y"), made("shop.c", "z"))}, "a:x b:y c:z"},
		"not captured":        {[][]byte{streamed(2, made("other.a", "y"))}, "a:x"},
		"dropped":             {[][]byte{streamed(2, `{"type":"DROP","id":`+id("shop.a")+`}`)}, ""},
		"dropped, with table": {[][]byte{streamed(2, described("DROP", "shop.a", "", column("x", "INT", "")))}, ""},
		"made anew":           {[][]byte{streamed(2, described("DROP", "shop.a", "")), streamed(3, made("shop.a", "y"))}, "a:y"},
		"renamed":             {[][]byte{streamed(2, renamed("shop.a", "shop.b"))}, "b:r"},
		"renamed to itself":   {[][]byte{streamed(2, renamed("shop.a", "shop.a"))}, "a:r"},
		"swapped":             {[][]byte{streamed(2, renamed("shop.a", "other.old")), streamed(2, renamed("other.new", "shop.a"))}, "a:r"},
		"odd names":           {[][]byte{streamed(2, made(`shop.b"c.d`, `{"\]}`), made(`shop.c"."d`, "é"))}, `a:x b"c.d:{"\]} c"."d:é`},
		"no change":           {[][]byte{streamed(2)}, "a:x"},
		"another connector's": {[][]byte{record("other", `"pos":{"lsn":[1]}`, "", made("shop.a", "y"))}, "a:x"},
		"what Debezium skips": {[][]byte{nil, []byte("{}"), []byte("text"), []byte("[1]"), []byte(`{"source":{"server":"cdc"},"position":null}`), whole[:len(whole)-1]}, "a:x"},
	} {
		k := topic{records: [][]byte{snapshot(made("shop.a", "x"))}}
		stepwise := k.fold(t, model.History{})
		for _, next := range c.records {
			k.records = append(k.records, next)
			stepwise = k.fold(t, stepwise)
		}
		atOnce := k.fold(t, model.History{})
		equal(t, name, []any{outline(atOnce), atOnce.Next}, []any{c.want, int64(len(k.records))})
		equal(t, name+", a record at a time", fmt.Sprint(stepwise), fmt.Sprint(atOnce))
	}
}

func TestFoldReadsTypes(t *testing.T) {
	for text, want := range map[string]model.Column{
		column("c", "INTEGER UNSIGNED", `,"length":10`):                         {Type: "int", Sign: model.Unsigned},
		column("c", "NUMERIC", `,"length":10,"scale":2`):                        {Type: "decimal", Scale: 2},
		column("c", "DATETIME", `,"length":3`):                                  {Type: "datetime", Scale: 3},
		column("c", "FLOAT", `,"length":25`):                                    {},
		column("c", "ENUM", `,"enumValues":["'a\\,b'","\"c\"","0x61","'\\n'"]`): {Type: "enum", Members: []string{"a,b", "c", "", ""}},
	} {
		k := topic{records: [][]byte{snapshot(described("CREATE", "shop.a", "", text))}}
		want.Name = "c"
		equal(t, text, k.fold(t, model.History{}).Tables[model.Table{Database: "shop", Name: "a"}].Shape, model.Shape{want})
	}
}

func TestStreamedScaleMayBeLeftFromBefore(t *testing.T) {
	k := topic{records: [][]byte{streamed(1, described("ALTER", "shop.a", "", column("c``d", "DATETIME", `,"length":20`)))}}
	equal(t, "shape", k.fold(t, model.History{}).Tables[model.Table{Database: "shop", Name: "a"}].Shape, model.Shape{{Type: "datetime", Scale: 20, OrNoScale: true}})
}

func TestFoldNotesPositionsAndTimes(t *testing.T) {
	k := topic{records: [][]byte{snapshot(made("shop.a", "x")), snapshot(made("shop.b", "x")), streamed(9, made("shop.b", "y")), streamed(12, made("other.c", "y")), streamed(11)}}
	history := k.fold(t, model.History{})
	positions := func(records ...model.HistoryRecord) (all []uint64) {
		for _, r := range records {
			all = append(all, r.Position.Pos)
		}
		return all
	}
	a, b := model.Table{Database: "shop", Name: "a"}, model.Table{Database: "shop", Name: "b"}
	equal(t, "first", []bool{history.First.Snapshot, history.First.Streamed}, []bool{true, false})
	equal(t, "latest and furthest", [][]uint64{positions(history.Latest...), positions(history.Furthest...)}, [][]uint64{{4, 9, 12, 11}, {4, 12}})
	equal(t, "altered", history.Altered.Unix(), 9)
	equal(t, "streamed", []bool{history.Tables[a].Streamed, history.Tables[b].Streamed}, []bool{false, true})
	equal(t, "has", []bool{history.Has(model.DDL{Table: b, Time: time.Unix(9, 0)}), history.Has(model.DDL{Table: b, Time: time.Unix(10, 0)})}, []bool{true, false})

	for n := range latestKept {
		k.records = append(k.records, streamed(100+n))
	}
	history = k.fold(t, history)
	equal(t, "after many", []any{len(history.Latest), positions(history.First, history.Latest[0])}, []any{latestKept, []uint64{4, 100}})
}

func TestFoldStartsOverOnlyWhenItMust(t *testing.T) {
	a, b, c, other := snapshot(made("shop.a", "x")), streamed(2, made("shop.b", "x")), streamed(3, made("shop.c", "x")), streamed(2, made("shop.d", "x"))
	last := (&topic{records: [][]byte{a, b}}).fold(t, model.History{})
	for name, test := range map[string]struct {
		topic topic
		edit  func(*model.Connector)
		reads []int64
		want  string
	}{
		"unchanged":          {topic: topic{records: [][]byte{a, b}}, reads: []int64{1}, want: "a:x b:x"},
		"longer":             {topic: topic{records: [][]byte{a, b, c}}, reads: []int64{1}, want: "a:x b:x c:x"},
		"replaced":           {topic: topic{records: [][]byte{c, other, a}}, reads: []int64{1, 0}, want: "a:x c:x d:x"},
		"replaced by less":   {topic: topic{records: [][]byte{c}}, reads: []int64{0}, want: "c:x"},
		"missing":            {reads: []int64{0}},
		"emptied":            {topic: topic{first: 2, records: [][]byte{a, b}}, reads: []int64{2}},
		"cut past the fold":  {topic: topic{first: 2, records: [][]byte{a, b, c}}, reads: []int64{2}, want: "c:x"},
		"cut inside of it":   {topic: topic{first: 1, records: [][]byte{a, b, c}}, reads: []int64{1}, want: "a:x b:x c:x"}, // as the running task has it
		"of another name":    {topic{records: [][]byte{c, b}}, func(c *model.Connector) { c.HistoryTopic = "new" }, []int64{0}, "b:x c:x"},
		"with other filters": {topic{records: [][]byte{a, b}}, func(c *model.Connector) { c.Capture = Config{"table.include.list": "shop.a"}.capture() }, []int64{0}, "a:x"},
		"with a new prefix":  {topic{records: [][]byte{a, b}}, func(c *model.Connector) { c.Prefix = "new" }, []int64{1, 0}, ""},
	} {
		connector := historyReader()
		if test.edit != nil {
			test.edit(&connector)
		}
		history, err := test.topic.tryFold(last, connector)
		equal(t, name, []any{test.topic.reads, outline(history), err}, []any{test.reads, test.want, nil})
	}
}

func TestEarlierFoldsNeverChange(t *testing.T) {
	k := topic{records: [][]byte{streamed(1, made("shop.a", "x")), streamed(2, made("shop.b", "x")), streamed(3)}}
	first := k.fold(t, model.History{})
	one := topic{records: append(slices.Clip(k.records), streamed(4, made("shop.a", "y"), described("DROP", "shop.b", "")))}
	before := fmt.Sprint(first)
	second := one.fold(t, first)
	before += fmt.Sprint(second)
	k.records = append(k.records, streamed(5, made("shop.a", "z")))
	k.fold(t, first)
	equal(t, "the folds", fmt.Sprint(first)+fmt.Sprint(second), before)
}

func TestFoldFailsOnWhatItCannotRead(t *testing.T) {
	for mention, value := range map[string][]byte{
		"offset 1": record("cdc", `"file":"bin.1","pos":4,"gtids":"a:b"`, ""),
		"syntax":   record("cdc", `"file":"bin.1","pos":-4`, ""),
		"shop.a":   streamed(2, described("ALTER", "shop.a", "", `{"name":7}`)),
	} {
		k := topic{records: [][]byte{streamed(1), value}}
		if _, err := k.tryFold(model.History{}, historyReader()); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("got %v, want an error with %q", err, mention)
		}
	}
	lost := errors.New("lost")
	_, err := FoldHistory(model.History{}, historyReader(), model.TopicState{End: 1}, func(int64, func(int64, []byte) error) error { return lost })
	equal(t, "a failed read", errors.Is(err, lost), true)
}

// BenchmarkFoldHistory folds 100,000 records, each at a position of its own, about 2,000 captured tables of 12 columns.
func BenchmarkFoldHistory(b *testing.B) {
	var columns, definitions []string
	for i := range 12 {
		columns = append(columns, column(fmt.Sprint("column_", i), "VARCHAR", `,"length":255,"enumValues":[]`))
		definitions = append(definitions, fmt.Sprintf("`column_%d` varchar(255) DEFAULT NULL", i))
	}
	var k topic
	size := 0
	for n := 1; n <= 100_000; n++ {
		position := fmt.Sprintf(`"ts_sec":%d,"file":"mysql-bin.000001","pos":%[1]d,"gtids":"%s:1-%[1]d,%[3]s:1-77","server_id":1`, n, uuidA, uuidB)
		k.records = append(k.records, record("cdc", position, "CREATE TABLE t (\n"+strings.Join(definitions, ",\n")+")", described("ALTER", fmt.Sprint("shop.t", n%2000), "", columns...)))
		size += len(k.records[n-1])
	}
	fold := func(b *testing.B, last model.History) {
		for b.Loop() {
			if history := k.fold(b, last); len(history.Tables) != 2000 || history.Next != int64(len(k.records)) {
				b.Fatalf("%d tables, up to offset %d", len(history.Tables), history.Next)
			}
		}
	}
	b.Run("cold", func(b *testing.B) {
		b.SetBytes(int64(size))
		fold(b, model.History{})
	})
	allButOne := (&topic{records: k.records[:len(k.records)-1]}).fold(b, model.History{})
	b.Run("one new record", func(b *testing.B) { fold(b, allButOne) })
	all := k.fold(b, allButOne)
	b.Run("no new record", func(b *testing.B) { fold(b, all) })
}
