package model_test

import (
	"reflect"
	"strconv"
	"strings"
	"testing"

	"cdcwatch/monitor/model"
)

// shapeOf reads "name:type:scale or members", with semicolons between columns.
func shapeOf(text string) (shape model.Shape) {
	for column := range strings.SplitSeq(text, ";") {
		parts := append(strings.Split(column, ":"), "", "")
		scale, _ := strconv.Atoi(parts[2])
		var members []string
		if parts[2] != "" {
			members = strings.Split(parts[2], ",")
		}
		shape = append(shape, model.NewColumn(parts[0], parts[1], scale, members))
	}
	return shape
}

func TestNewColumn(t *testing.T) {
	for text, want := range map[string]model.Column{
		":INTEGER ZEROFILL:3":           {Type: "int", Sign: model.Unsigned},
		":Serial":                       {Type: "bigint", Sign: model.Unsigned},
		":int8 signed":                  {Type: "bigint", Sign: model.Signed},
		":NUMERIC UNSIGNED:2":           {Type: "decimal", Scale: 2},
		":FLOAT:3":                      {Type: "float"},
		":LONG VARBINARY:a":             {Type: model.StringType},
		":REAL":                         {},
		":":                             {},
		":set:it''s  , b,é,日本":          {Type: "set", Members: []string{"its", " b", "é", "日本"}},
		":enum:a\\b,?,😀,\xe9,\ufffd,\n": {Type: "enum", Members: make([]string, 6)},
		"Ã©:enum:æ—¥æœ¬,ÃƒÂ©,Ã":         {Name: "é", Type: "enum", Members: []string{"日本", "é", "Ã"}},
		"a\ufffd:date":                  {Type: "date"},
	} {
		if got := shapeOf(text)[0]; !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %#v, want %#v", text, got, want)
		}
	}
}

func TestShapesThatFit(t *testing.T) {
	for a, b := range map[string]string{
		"Id:int;v:varchar": "id:INTEGER;v:longtext",
		":int;:date":       "a:int;b:date",
		"a:real":           "a:decimal:2",
		"a:enum":           "a:enum:x,y",
		"a:enum:x,?":       "a:enum:x,y",
	} {
		if s, o := shapeOf(a), shapeOf(b); !s.Fits(o) || !o.Fits(s) || !s.Holds(o) || !o.Holds(s) {
			t.Errorf("%s and %s: they fit %t and %t, and hold %t and %t", a, b, s.Fits(o), o.Fits(s), s.Holds(o), o.Holds(s))
		}
	}
	if shapeOf(":int").Named() || (model.Shape{}).Named() || !shapeOf("a:int").Named() {
		t.Error("only a shape with names is named")
	}
}

func TestScaleThatMayBeNone(t *testing.T) {
	doubtful := model.Shape{{Type: "decimal", Scale: 2, OrNoScale: true}}
	for scale, want := range map[string]bool{"0": true, "2": true, "3": false} {
		if other := shapeOf(":decimal:" + scale); doubtful.Fits(other) != want || other.Fits(doubtful) != want {
			t.Errorf("scale %s: want it to fit: %t", scale, want)
		}
	}
}

func TestShapesThatDiffer(t *testing.T) {
	for _, c := range []struct {
		a, b, against string
		// holds is set when a keeps every value of b. b never keeps those of a.
		holds bool
	}{
		{"a:int;b:int", "a:int", "has the column b, which it lacks", true},
		{"a:int;m:int;b:int", "a:int;b:int", "has the column m, which it lacks", false},
		{"a:int;b:int", "a:int;m:int;b:int", "lacks the column m, which it has", false},
		{"b:int;a:int", "a:int;b:int", "has the column b where it has a", false},
		{"a:bigint", "a:int", "has the column a as bigint, and it as int", true},
		{"a:bigint", "a:int unsigned", "has the column a as bigint, and it as int unsigned", true},
		{"a:bigint unsigned", "a:int", "has the column a as bigint unsigned, and it as int", false},
		{"a:int unsigned", "a:int", "has the column a as int unsigned, and it as int", false},
		{"a:datetime:3", "a:datetime", "has the column a as datetime with scale 3, and it as datetime", true},
		{"a:date", "a:text", "has the column a as date, and it as string", false},
		{"a:enum:x,?,z", "a:enum:x,y", `has the column a as enum of "x,?,z", and it as enum of "x,y"`, true},
		{"a:set:y,x", "a:set:x,y", `has the column a as set of "y,x", and it as set of "x,y"`, false},
	} {
		a, b := shapeOf(c.a), shapeOf(c.b)
		if got := a.Against(b, "it"); a.Fits(b) || b.Fits(a) || got != c.against || a.Holds(b) != c.holds || b.Holds(a) {
			t.Errorf("%s and %s: %s; they fit %t, and hold %t and %t", c.a, c.b, got, a.Fits(b), a.Holds(b), b.Holds(a))
		}
	}
}
