package model

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// plainText is a name or a member as the catalog, the binlog and a schema history all have it, or else empty.
func plainText(text string) string {
	if !strings.ContainsFunc(text, func(c rune) bool { return c >= utf8.RuneSelf }) {
		return text
	} else if strings.ContainsRune(text, utf8.RuneError) {
		return "" // it was decoded in the wrong character set
	}
	// From a client that sends UTF-8 and calls it latin1, the server takes each byte for a letter. Debezium does not.
	sent := make([]byte, 0, len(text))
	for _, c := range text {
		b, found := charmap.Windows1252.EncodeRune(c)
		if c <= 0xff {
			b = byte(c)
		} else if !found {
			return text
		}
		sent = append(sent, b)
	}
	if utf8.Valid(sent) {
		return plainText(string(sent))
	}
	return text
}

// plainMember also drops quotes and trailing spaces. It is empty for what each source writes in its own way:
// escapes, and the characters that the catalog shows as question marks.
func plainMember(member string) string {
	member = plainText(member)
	if strings.ContainsFunc(member, func(c rune) bool { return c == '\\' || c == '?' || c < ' ' || c > 0xffff }) {
		return ""
	}
	return strings.TrimRight(strings.ReplaceAll(strings.ReplaceAll(member, "'", ""), `"`, ""), " ")
}
