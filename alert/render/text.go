// Package render writes a message as each service wants it: within its limits, and with outside text kept as text.
package render

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"

	"cdcwatch/monitor/model"
)

const ellipsis = "…"

// fit cuts text between characters, so that it has at most the limit by the given measure.
func fit(text string, limit int, size func(string) int) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	used, end, room := 0, 0, limit-size(ellipsis)
	for i, c := range text {
		if used <= room {
			end = i
		}
		if used += size(string(c)); used > limit {
			return text[:end] + ellipsis
		}
	}
	return text
}

// units is the length in UTF-16, which is never less than a service's count of characters.
func units(text string) (length int) {
	for _, c := range text {
		length += utf16.RuneLen(c)
	}
	return length
}

// encodedBytes is the length inside a JSON string.
func encodedBytes(text string) int { return len(encode(text)) - len(`""`) }

// escaped cuts first and escapes then, so that no escape is cut in two.
func escaped(text string, limit int, escape func(string) string) string {
	return escape(fit(text, limit, func(c string) int { return units(escape(c)) }))
}

func entities(text string) string {
	for _, pair := range [][2]string{{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}} {
		text = strings.ReplaceAll(text, pair[0], pair[1])
	}
	return text
}

// encode is given only strings, numbers and times, which cannot fail.
func encode(value any) []byte {
	encoded, _ := json.Marshal(value)
	return encoded
}

// Line makes outside text one line of at most that many characters, so that it cannot pose as another line.
func Line(text string, limit int) string {
	return strings.Map(func(c rune) rune {
		if !unicode.IsGraphic(c) {
			return ' '
		}
		return c
	}, fit(text, limit, units))
}

// words returns a message for people. A digest has its own.
func words(m model.Message) (title string, lines []string) {
	if m.Title != "" {
		return m.Title, m.Lines
	}
	state, lines := string(m.Severity), []string{Line(m.Summary, 1000)}
	if m.Status == model.Resolved {
		state = string(m.Status)
	} else if m.NextStep != "" {
		lines = append(lines, "Next: "+Line(m.NextStep, 1000))
	}
	return fmt.Sprintf("%s: %s %s", strings.ToUpper(state), m.Code, Line(m.Subject, 200)), lines
}
