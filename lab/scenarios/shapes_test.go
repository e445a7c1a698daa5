//go:build lab && full

package scenarios

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

// spelling is a column's definition, and what it means. What want leaves empty is still compared between the sources.
type spelling struct {
	definition string
	want       model.Column
	// vague is set where a source need not know the type.
	vague bool
}

func spellings() (all []spelling) {
	add := func(want model.Column, definitions ...string) {
		for _, definition := range definitions {
			definition, vague := strings.CutPrefix(definition, "~")
			all = append(all, spelling{definition, want, vague})
		}
	}
	signed := func(name string) model.Column { return model.Column{Type: name, Sign: model.Signed} }
	unsigned := func(name string) model.Column { return model.Column{Type: name, Sign: model.Unsigned} }
	scaled := func(name string, scale int) model.Column { return model.Column{Type: name, Scale: scale} }
	listing := func(name string, members ...string) model.Column { return model.Column{Type: name, Members: members} }

	add(scaled("year", 0), "YEAR", "YEAR(4)")
	add(unsigned("int"), "INT UNSIGNED", "INTEGER(10) UNSIGNED ZEROFILL", "int zerofill", "INT4 UNSIGNED")
	add(signed("int"), "INT", "INTEGER", "INT4", "INT(3) SIGNED")
	add(scaled("bit", 0), "BIT", "BIT(9)", "BIT(64)")
	add(unsigned("tinyint"), "TINYINT(1) UNSIGNED", "INT1 UNSIGNED")
	add(signed("tinyint"), "TINYINT", "TINYINT(1)", "INT1", "BOOL", "BOOLEAN")
	add(signed("smallint"), "SMALLINT", "INT2")
	add(unsigned("smallint"), "SMALLINT(4) ZEROFILL")
	add(signed("mediumint"), "MEDIUMINT", "INT3", "MIDDLEINT")
	add(signed("bigint"), "BIGINT", "INT8")
	add(unsigned("bigint"), "BIGINT UNSIGNED", "INT8 UNSIGNED")
	add(scaled("decimal", 4), "DECIMAL(12,4)")
	add(scaled("decimal", 0), "DECIMAL")
	add(scaled("decimal", 2), "NUMERIC(9,2) UNSIGNED", "DEC(5,2)", "FIXED(65,2) ZEROFILL")
	add(scaled("decimal", 0), "NUMERIC(7)", "DEC", "DECIMAL(8,0)", "FIXED")
	add(scaled("double", 0), "DOUBLE", "DOUBLE PRECISION", "DOUBLE(9,3) UNSIGNED", "FLOAT8", "~REAL", "~FLOAT(30)")
	add(scaled("float", 0), "FLOAT(7,3)", "FLOAT", "FLOAT(24)", "FLOAT4", "~FLOAT(30,3)")
	add(unsigned("mediumint"), "MEDIUMINT UNSIGNED")
	add(scaled("date", 0), "DATE")
	for _, name := range []string{"time", "datetime", "timestamp"} {
		add(scaled(name, 3), name+"(3) NULL")
		add(scaled(name, 0), name+" NULL")
		add(scaled(name, 6), name+"(6) NULL")
		add(scaled(name, 0), "~"+name+"(0) NULL")
	}
	add(scaled(model.StringType, 0), "CHAR(20)")
	add(scaled("datetime", 0), "DATETIME")
	add(scaled(model.StringType, 0), "CHAR", "CHARACTER(4)", "CHAR(255) CHARACTER SET utf8mb4", "CHAR(3) BINARY", "NCHAR(3)", "NATIONAL CHARACTER(3)",
		"VARCHAR(10)", "VARCHAR(300) CHARACTER SET latin1", "CHARACTER VARYING(5)", "NVARCHAR(5)", "NATIONAL VARCHAR(5)", "LONG", "LONG VARCHAR",
		"LONG VARBINARY", "TINYTEXT", "TEXT", "TEXT(1000)", "MEDIUMTEXT", "LONGTEXT", "BINARY(4)", "VARBINARY(9)", "TINYBLOB", "BLOB", "BLOB(70000)",
		"MEDIUMBLOB", "LONGBLOB", "VARCHAR(5) CHARACTER SET binary")
	add(model.Column{}, "~GEOMETRY", "~POINT", "~LINESTRING", "~POLYGON", "~MULTIPOINT", "~GEOMETRYCOLLECTION")
	for _, name := range []string{"enum", "set"} {
		add(listing(name, "a", "B", " c", "d e", "f)", "(g"), name+`('a','B',' c','d e  ','f)',"(g")`)
		add(listing(name, "é", "日本", "ß"), name+"('é','日本','ß') CHARACTER SET utf8mb4")
		add(listing(name),
			name+`('it''s','o\'clock','say "x"',"say ""y""",'back\\slash','end\\','c:\\new','line\nfeed','tab\t.','\Z\b\0.','50\%','why?','')`,
			name+"('é','€','plain') CHARACTER SET latin1", name+"('😀','x😀y') CHARACTER SET utf8mb4", name+"('一','ab') CHARACTER SET ucs2",
			name+"('模','ab') CHARACTER SET gbk", name+"('é','ab') CHARACTER SET binary")
	}
	add(listing("enum", "a,b", ",", "c"), "ENUM('a,b',',','c')")
	add(listing("enum"), `ENUM('a'',''b','\\,')`)
	if onMySQL8() && !model.ParseVersion(shared.Versions.Debezium).Before(3, 7) { // other parsers fail on it
		add(listing("enum"), "ENUM(x'61', x'ff01', 'c') CHARACTER SET binary")
	}
	add(signed("bigint"), "BIGINT")
	if onMariaDB() {
		add(scaled(model.StringType, 0), "~JSON")
	} else {
		add(scaled("json", 0), "JSON")
	}
	add(unsigned("int"), "INT UNSIGNED")
	return all
}

// wideTable is a table with what its columns mean.
type wideTable struct {
	name    string
	columns []spelling
}

// definitions names the columns by their place, and gives each the type that lies shift places on.
func definitions(verb string, shift int) (string, []spelling) {
	all := spellings()
	all = slices.Concat(all[shift:], all[:shift])
	var text []string
	for i := range all {
		all[i].want.Name = fmt.Sprint("c", i)
		text = append(text, fmt.Sprintf("%s c%d %s", verb, i, all[i].definition))
	}
	return strings.Join(text, ", "), all
}

func quoted(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// makeTables makes one set of tables, whose names begin with the prefix.
func (s *stage) makeTables(prefix string) (tables []wideTable) {
	s.Helper()
	add := func(name string, columns []spelling, statements ...string) {
		s.Helper()
		for _, statement := range statements {
			s.do(s.a, strings.Split(strings.NewReplacer("$T", quoted(prefix+name), "$P", prefix).Replace(statement), "; ")...)
		}
		tables = append(tables, wideTable{prefix + name, columns})
	}
	named := func(names ...string) (columns []spelling) {
		for _, name := range names {
			columns = append(columns, spelling{want: model.Column{Name: name}, vague: true})
		}
		return columns
	}
	create, columns := definitions("", 0)
	create = "CREATE TABLE $T (" + create + ") CHARACTER SET utf8mb4"
	add("wide", columns, create)
	add("like", columns, "CREATE TABLE $T LIKE $Pwide")
	// Debezium edits the column that it had, so a part of the old type may stay.
	modify, shifted := definitions("MODIFY", 1)
	add("modified", shifted, create, "ALTER TABLE $T "+modify)
	add("converted", named("a", "b", "c", "d"),
		"CREATE TABLE $T (a TEXT, b VARCHAR(9), c ENUM('é','x'), d SET('é','x')) CHARACTER SET latin1", "ALTER TABLE $T CONVERT TO CHARACTER SET utf8mb4")
	add("moved", named("z", "b", "y", "aa"),
		"CREATE TABLE $T (a INT, b DATE, c INT)", "ALTER TABLE $T ADD z TEXT FIRST, ADD y BIT AFTER b, DROP c",
		"ALTER TABLE $T CHANGE a aa BIGINT", "ALTER TABLE $T MODIFY aa BIGINT AFTER y")
	add("UPPER", named("Id", "two words", "é", "a.b", `q"q`, "o'o"), "CREATE TABLE $T (Id SERIAL, `two words` INT, `é` INT, `a.b` INT, `q\"q` INT, `o'o` INT)")
	add("quotes", named("", "", "", ""), "CREATE TABLE $T (`t``t` INT, `'s'` INT, `\"d\"` INT, `b\\s` INT)")
	for _, name := range []string{"with space", "with.dot", `with"quote`, "o'clock", "with-é"} {
		add(name, named("a"), "CREATE TABLE $T (a INT)")
	}
	add("generated", named("a", "b", "c", "d"), "CREATE TABLE $T (a INT, b INT AS (a + 1) VIRTUAL, c BIGINT UNSIGNED AS (a * 2) STORED, d DATE)")
	if onMySQL8() || onMariaDB() {
		add("invisible", named("a", "b", "c"), "CREATE TABLE $T (a INT, b DATE INVISIBLE, c INT UNSIGNED)")
	}
	if onMariaDB() {
		add("own", named("a", "c"), "CREATE TABLE $T (a UUID, c INT UNSIGNED)")
		add("compressed", named("a", "b", "c"), "CREATE TABLE $T (a TEXT /*M!100301 COMPRESSED*/, b VARCHAR(99) /*M!100301 COMPRESSED*/, c DECIMAL(5,2))")
	}
	if onMySQL8() {
		add("keyless", named("my_row_id", "a"), "SET sql_generate_invisible_primary_key=ON; CREATE TABLE $T (a DATE)")
		add("indexed", named("a", "b", "c"), "CREATE TABLE $T (a INT, b DATE, KEY ((a + 1)))", "ALTER TABLE $T ADD c INT UNSIGNED")
	}
	add("swapped", named("a", "b"), "CREATE TABLE $T (a INT)", "CREATE TABLE _$P_gho LIKE $T", "ALTER /* gh-ost */ TABLE _$P_gho ADD b DATE",
		"RENAME /* gh-ost */ TABLE $T TO _$P_del, _$P_gho TO $T", "DROP TABLE _$P_del")
	add("remade", named("b", "c"), "CREATE TABLE $T (a INT)", "DROP TABLE $T", "CREATE TABLE $T (b DATE, c TIME)")
	add("renamed", named("a", "b"), "CREATE TABLE $Pbefore (a INT)", "ALTER TABLE $Pbefore ADD b DATE, RENAME TO $T")
	// A client that sends UTF-8 and calls it latin1 is common. The server and Debezium then read different letters.
	s.do(s.a, "SET NAMES latin1", "CREATE TABLE "+prefix+"mislabelled (`é` ENUM('é','日本') CHARACTER SET utf8mb4, b ENUM('ü') CHARACTER SET latin1)")
	add("mislabelled", named("", "b"))
	return tables
}

// runShapes writes a row to each table, and returns the shapes that a's binlog gives.
func (s *stage) runShapes(tables []wideTable) map[model.Table]model.Shape {
	s.Helper()
	from := s.mark(s.a)
	var inserts []string
	for _, table := range tables {
		inserts = append(inserts, "INSERT INTO "+quoted(table.name)+" () VALUES ()")
	}
	s.do(s.a, inserts...)
	shapes := map[model.Table]model.Shape{}
	for _, run := range s.scan(queryOf(model.ScanShapes, s.a, from)).Runs {
		shapes[run.Table] = run.Shape
	}
	return shapes
}

// hasNotFailed spares the wait where Debezium cannot parse a statement.
func (s *stage) hasNotFailed(connector *lab.Connector) {
	s.Helper()
	if status := must(connector.Status(s.ctx))(s); status.Task == model.Failed {
		s.Fatal(regexp.MustCompile(`\n\tat .*`).ReplaceAllString(status.Trace, ""))
	}
}

func TestSourcesOfAShapeAgree(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{Hosts: 1})
	tables := s.makeTables("old_")
	mode := "no_data"
	if model.ParseVersion(shared.Versions.Debezium).Before(2, 6) {
		mode = "schema_only"
	}
	connector := must(s.worker.NewConnector(s.ctx, s.Cluster, lab.ConnectorOptions{Config: map[string]string{"snapshot.mode": mode}}))(s)
	s.until("the snapshot to end", func() (bool, error) {
		s.hasNotFailed(connector)
		hosts, err := connector.Hosts(s.ctx)
		return len(hosts) > 0, err
	})
	history, from := s.fold(connector, model.History{}), s.mark(s.a)
	tables = append(tables, s.makeTables("new_")...)
	s.until("the history to have the last table", func() (bool, error) {
		s.hasNotFailed(connector)
		history = s.fold(connector, history)
		return history.Tables[inShop(tables[len(tables)-1].name)].Shape != nil, nil
	})
	s.check(connector.Delete(s.ctx))

	sources := map[string]map[model.Table]model.Shape{"catalog": s.cataloguer(s.a, monitorLogin())().Tables, "history": {}}
	for table, recorded := range history.Tables {
		if sources["history"][table] = recorded.Shape; recorded.Streamed != strings.Contains(table.Name, "new_") {
			t.Errorf("%s: streamed is %t", table, recorded.Streamed)
		}
	}
	for _, ddl := range s.scan(queryOf(model.ScanShapes, s.a, from)).DDLs {
		if sources["catalog"][ddl.Table] != nil && !history.Has(ddl) {
			t.Errorf("the history has %s as of %s, before its statement of %s", ddl.Table, history.Tables[ddl.Table].Time, ddl.Time)
		}
	}
	sources["binlog"] = s.runShapes(tables)
	if onMySQL8() || onMariaDB() {
		for _, metadata := range []string{"MINIMAL", "FULL"} {
			s.do(s.a, "SET GLOBAL binlog_row_metadata="+metadata)
			sources["binlog "+metadata] = s.runShapes(tables)
		}
	}
	for _, table := range tables {
		compareSources(t, table, sources)
	}
}

func compareSources(t *testing.T, table wideTable, sources map[string]map[model.Table]model.Shape) {
	for source, shapes := range sources {
		if shape := shapes[inShop(table.name)]; len(shape) != len(table.columns) {
			t.Errorf("%s: the %s has %d columns, want %d: %v", table.name, source, len(shape), len(table.columns), shape)
			return
		}
	}
	for i, column := range table.columns {
		for source, shapes := range sources {
			got := shapes[inShop(table.name)][i]
			if !(model.Shape{got}).Fits(model.Shape{column.want}) || !knows(source, got, column) {
				t.Errorf("%s, %s: the %s has %+v, want %+v", table.name, column.definition, source, got, column.want)
			}
			for other, shapes := range sources {
				if theirs := shapes[inShop(table.name)][i]; source < other && !(model.Shape{got}).Fits(model.Shape{theirs}) {
					t.Errorf("%s, %s: the %s has %#v, and the %s %#v", table.name, column.definition, source, got, other, theirs)
				}
			}
		}
	}
}

// knows keeps a source from agreeing by saying nothing.
func knows(source string, got model.Column, column spelling) bool {
	want := column.want
	named, signed := source != "binlog" && source != "binlog MINIMAL", source != "binlog"
	return (!named || got.Name != "" || want.Name == "") && (column.vague ||
		got.Type == want.Type && (!signed || got.Sign == want.Sign) && (!named || want.Members == nil || slices.Equal(got.Members, want.Members)))
}
