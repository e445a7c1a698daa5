package binlog

import (
	"regexp"
	"slices"
	"strings"

	"cdcwatch/monitor/model"
)

// sqlToken is a comment, a string, a name or any other character. Of a versioned comment only the opening is one.
var sqlToken = regexp.MustCompile("(?s)/\\*M?!\\d*|/\\*.*?\\*/|\\*/|(?:--\\s|#)[^\\n]*|'(?:\\\\.|[^'])*'|`(?:``|[^`])*`|\"(?:\"\"|[^\"])*\"|[\\w$\\x{80}-\\x{ffff}]+|\\S")

// Reshapes lists the tables whose columns a statement may change, under their old and new names.
// A plain CREATE changes no table that exists.
func Reshapes(statement, database string) (tables []model.Table) {
	words := statementWords(slices.DeleteFunc(sqlToken.FindAllString(statement, -1), func(token string) bool {
		return slices.ContainsFunc([]string{"/*", "*/", "--", "#"}, func(opening string) bool { return strings.HasPrefix(token, opening) })
	}))
	if words.take("SET", "STATEMENT") { // MariaDB's prefix
		words.skipPast("FOR")
	}
	alters := words.take("ALTER")
	lists := !alters && (words.take("RENAME") || words.take("DROP"))
	if !alters && !lists && !words.take("CREATE", "OR", "REPLACE") {
		return nil
	}
	words.take("ONLINE")
	words.take("IGNORE")
	if !words.take("TABLE") && !words.take("TABLES") {
		return nil
	}
	words.take("IF", "EXISTS")
	for tables = append(tables, words.table(database)); len(words) > 0; {
		switch {
		case lists && (words.take(",") || words.take("TO")):
			tables = append(tables, words.table(database))
		case alters && words.take("RENAME"):
			if !words.take("COLUMN") && !words.take("INDEX") && !words.take("KEY") {
				_ = words.take("TO") || words.take("AS")
				tables = append(tables, words.table(database))
			}
		default:
			words = words[1:]
		}
	}
	return tables
}

// statementWords is the rest of a statement.
type statementWords []string

// take drops the keywords if they come next.
func (w *statementWords) take(keywords ...string) bool {
	found := len(*w) >= len(keywords) && slices.EqualFunc((*w)[:len(keywords)], keywords, strings.EqualFold)
	if found {
		*w = (*w)[len(keywords):]
	}
	return found
}

func (w *statementWords) skipPast(keyword string) {
	for len(*w) > 0 && !w.take(keyword) {
		*w = (*w)[1:]
	}
}

func (w *statementWords) name() (name string) {
	if len(*w) == 0 {
		return ""
	}
	name, *w = (*w)[0], (*w)[1:]
	if quote := name[:1]; len(name) > 1 && (quote == "`" || quote == `"`) {
		return strings.ReplaceAll(name[1:len(name)-1], quote+quote, quote)
	}
	return name
}

func (w *statementWords) table(database string) model.Table {
	name := w.name()
	if w.take(".") {
		return model.Table{Database: name, Name: w.name()}
	}
	return model.Table{Database: database, Name: name}
}
