package binlog

import (
	"slices"

	"cdcwatch/monitor/model"
)

// Reshapes lists the tables whose columns a statement may change, under their old and new names.
// A plain CREATE changes no table that exists.
func Reshapes(statement, database string) (tables []model.Table) {
	words := statementWords(statement)
	if words.take("SET", "STATEMENT") { // MariaDB's prefix
		for words != "" && !words.take("FOR") {
			words.next()
		}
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
	for tables = append(tables, words.table(database)); words != ""; {
		switch word := words.next(); {
		case lists && (word == "," || isKeyword(word, "TO")):
			tables = append(tables, words.table(database))
		case alters && isKeyword(word, "RENAME") && !words.take("COLUMN") && !words.take("INDEX") && !words.take("KEY"):
			_ = words.take("TO") || words.take("AS") || words.take("=")
			tables = append(tables, words.table(database))
		}
	}
	return slices.DeleteFunc(tables, func(table model.Table) bool { return table.Name == "" })
}
