package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Table names a table.
type Table struct{ Database, Name string }

func (t Table) String() string { return t.Database + "." + t.Name }

// Compare orders tables by name.
func (t Table) Compare(o Table) int {
	return cmp.Or(cmp.Compare(t.Database, o.Database), cmp.Compare(t.Name, o.Name))
}

// Is ignores letter case, as a server may when it runs a statement.
func (t Table) Is(o Table) bool {
	return strings.EqualFold(t.Database, o.Database) && strings.EqualFold(t.Name, o.Name)
}

// Column holds what decides how Debezium reads a value. What is empty is not known, and differs from nothing.
type Column struct {
	Name string `json:"name,omitempty"`
	// Type is one spelling for each group of types that Debezium reads alike.
	Type string `json:"type,omitempty"`
	Sign Sign   `json:"sign,omitempty"`
	// Scale counts the digits after the point, of a decimal or of a time's seconds.
	Scale int `json:"scale,omitempty"`
	// OrNoScale is set where the column may also have a scale of zero.
	OrNoScale bool `json:"or_no_scale,omitempty"`
	// Members has one for each of an ENUM or a SET, also where that one is not known.
	Members []string `json:"members,omitempty"`
}

// Sign is known for integers only.
type Sign string

// The signs.
const (
	Signed   Sign = "signed"
	Unsigned Sign = "unsigned"
)

// StringType stands for all text and binary types. A server widens those by itself, and Debezium reads any length.
const StringType = "string"

func integerTypes() []string { return []string{"tinyint", "smallint", "mediumint", "int", "bigint"} }

// NewColumn takes a type as a statement or the server spells it, without its parentheses: "INTEGER UNSIGNED ZEROFILL".
func NewColumn(name, spelling string, scale int, members []string) Column {
	words := append(strings.Fields(strings.ToLower(spelling)), "")
	column := Column{Name: plainText(name), Type: typeOf(words[0])}
	switch {
	case slices.Contains(integerTypes(), column.Type):
		if column.Sign = Signed; slices.Contains(words, "unsigned") || slices.Contains(words, "zerofill") || words[0] == "serial" {
			column.Sign = Unsigned
		}
	case column.Type == "enum" || column.Type == "set":
		for _, member := range members {
			column.Members = append(column.Members, plainMember(member))
		}
	case slices.Contains([]string{"decimal", "time", "datetime", "timestamp"}, column.Type):
		column.Scale = scale
	}
	return column
}

// typeOf leaves REAL unknown: sql_mode decides what it is.
func typeOf(word string) string {
	switch word {
	case "tinyint", "int1", "bool", "boolean":
		return "tinyint"
	case "smallint", "int2":
		return "smallint"
	case "mediumint", "int3", "middleint":
		return "mediumint"
	case "int", "integer", "int4":
		return "int"
	case "bigint", "int8", "serial":
		return "bigint"
	case "decimal", "numeric", "dec", "fixed":
		return "decimal"
	case "float", "float4":
		return "float"
	case "double", "float8":
		return "double"
	case "char", "character", "nchar", "national", "varchar", "nvarchar", "long", "tinytext", "text", "mediumtext", "longtext",
		"binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob":
		return StringType
	case "bit", "date", "time", "datetime", "timestamp", "year", "enum", "set", "json":
		return word
	}
	return ""
}

func conflict[T comparable](a, b T) bool {
	var unknown T
	return a != unknown && b != unknown && a != b
}

func (c Column) renamed(o Column) bool {
	return c.Name != "" && o.Name != "" && !strings.EqualFold(c.Name, o.Name)
}

func (c Column) retyped(o Column) bool {
	return conflict(c.Type, o.Type) || conflict(c.Sign, o.Sign) || c.Type == o.Type && c.rescaled(o) ||
		c.Members != nil && o.Members != nil && !sameMembers(c.Members, o.Members)
}

func (c Column) rescaled(o Column) bool {
	none := func(c Column) bool { return c.Scale == 0 || c.OrNoScale }
	return c.Scale != o.Scale && (!none(c) || !none(o))
}

func sameMembers(a, b []string) bool {
	return slices.EqualFunc(a, b, func(a, b string) bool { return !conflict(a, b) })
}

// holds reports whether c can store every value of o.
func (c Column) holds(o Column) bool {
	width, other := slices.Index(integerTypes(), c.Type), slices.Index(integerTypes(), o.Type)
	switch {
	case c.renamed(o):
		return false
	case !c.retyped(o):
		return true
	case width >= 0 && other >= 0:
		return width > other && (c.Sign == o.Sign || c.Sign == Signed)
	}
	return c.Type == o.Type && c.Scale >= o.Scale && len(c.Members) >= len(o.Members) && sameMembers(c.Members[:len(o.Members)], o.Members)
}

func (c Column) describe() string {
	switch {
	case c.Members != nil:
		members := slices.Clone(c.Members)
		for i := range members {
			members[i] = cmp.Or(members[i], "?")
		}
		return fmt.Sprintf("%s of %.200q", c.Type, strings.Join(members, ","))
	case c.Sign == Unsigned:
		return c.Type + " unsigned"
	case c.Scale > 0:
		return fmt.Sprintf("%s with scale %d", c.Type, c.Scale)
	}
	return c.Type
}

// Shape is a table's columns in order. Debezium and replication both match values to columns by position.
type Shape []Column

// Fits reports whether nothing that is known of both shapes differs.
func (s Shape) Fits(o Shape) bool {
	return slices.EqualFunc(s, o, func(a, b Column) bool { return !a.renamed(b) && !a.retyped(b) })
}

// Holds reports whether a replica of this shape keeps every value of a source of that one.
func (s Shape) Holds(source Shape) bool {
	return len(s) >= len(source) && slices.EqualFunc(s[:len(source)], source, Column.holds)
}

// Named reports whether the shape has its columns' names, as a binlog's has with binlog_row_metadata=FULL.
func (s Shape) Named() bool { return len(s) > 0 && s[0].Name != "" }

// Against says how s first differs from o, which is called other: "has the column note, which the schema history lacks".
func (s Shape) Against(o Shape, other string) string {
	for i := range max(len(s), len(o)) {
		switch {
		case i < len(s) && len(s) > len(o) && !o.has(s[i].Name):
			return fmt.Sprintf("has the column %s, which %s lacks", s[i].Name, other)
		case i < len(o) && len(s) < len(o) && !s.has(o[i].Name):
			return fmt.Sprintf("lacks the column %s, which %s has", o[i].Name, other)
		case i >= min(len(s), len(o)):
		case s[i].renamed(o[i]):
			return fmt.Sprintf("has the column %s where %s has %s", s[i].Name, other, o[i].Name)
		case s[i].retyped(o[i]):
			return fmt.Sprintf("has the column %s as %s, and %s as %s", s[i].Name, s[i].describe(), other, o[i].describe())
		}
	}
	return "has other columns than " + other
}

func (s Shape) has(name string) bool {
	return slices.ContainsFunc(s, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}
