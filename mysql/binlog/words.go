package binlog

import (
	"strings"
	"unicode/utf8"

	"cdcwatch/monitor/model"
)

// statementWords is the rest of a statement. It is cut into words only as far as it is read.
type statementWords string

// next takes a string, a name or any other character. It is empty at the end.
func (w *statementWords) next() string {
	text := skipComments(string(*w))
	end := min(1, len(text))
	switch {
	case text == "":
	case strings.IndexByte("`'\"", text[0]) >= 0:
		end = quotedLength(text)
	case inWord(text[0]):
		for end < len(text) && inWord(text[end]) {
			end++
		}
	}
	*w = statementWords(text[end:])
	return text[:end]
}

func inWord(c byte) bool {
	return c >= utf8.RuneSelf || c == '_' || c == '$' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}

// skipComments keeps what is inside a versioned comment, which a server runs.
func skipComments(text string) string {
	for text != "" {
		switch {
		case text[0] <= ' ':
			text = text[1:]
		case strings.HasPrefix(text, "/*!"), strings.HasPrefix(text, "/*M!"):
			text = strings.TrimLeft(text[strings.IndexByte(text, '!')+1:], "0123456789")
		case strings.HasPrefix(text, "*/"):
			text = text[2:]
		case strings.HasPrefix(text, "/*"):
			_, text, _ = strings.Cut(text[2:], "*/")
		case text[0] == '#', strings.HasPrefix(text, "--") && len(text) > 2 && text[2] <= ' ':
			_, text, _ = strings.Cut(text, "\n")
		default:
			return text
		}
	}
	return ""
}

func quotedLength(text string) int {
	quote := text[0]
	for at := 1; at < len(text); at++ {
		switch {
		case text[at] == '\\' && quote != '`', text[at] == quote && at+1 < len(text) && text[at+1] == quote:
			at++
		case text[at] == quote:
			return at + 1
		}
	}
	return len(text)
}

// isKeyword compares lengths too, because some letters outside ASCII fold to K and S.
func isKeyword(word, keyword string) bool {
	return len(word) == len(keyword) && strings.EqualFold(word, keyword)
}

// take drops the keywords if they come next.
func (w *statementWords) take(keywords ...string) bool {
	rest := *w
	for _, keyword := range keywords {
		if !isKeyword(rest.next(), keyword) {
			return false
		}
	}
	*w = rest
	return true
}

// name is empty where none comes next. It is a copy, so that it does not keep a long statement in memory.
func (w *statementWords) name() string {
	word := w.next()
	switch {
	case word == "":
	case inWord(word[0]):
		return strings.Clone(word)
	case len(word) > 1 && word[0] != '\'' && word[0] == word[len(word)-1]:
		return strings.Clone(strings.ReplaceAll(word[1:len(word)-1], word[:1]+word[:1], word[:1]))
	}
	return ""
}

func (w *statementWords) table(database string) model.Table {
	w.take(".") // MySQL 5.7 takes .name for a table of the current database
	name := w.name()
	if w.take(".") {
		return model.Table{Database: name, Name: w.name()}
	}
	return model.Table{Database: database, Name: name}
}
