package model

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// Pattern is an entry of a NameFilter.
type Pattern interface{ MatchString(name string) bool }

// CompilePattern takes a regular expression that must match a whole name, in any letter case.
func CompilePattern(expression string) (Pattern, error) {
	if strings.Trim(expression, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.") == "" {
		return plainPattern(expression), nil
	}
	return regexp.Compile("(?i)^(?:" + expression + ")$")
}

// plainPattern has no operator but the dot, as most entries: "shop.orders". Compiled, each would take 3 kB.
type plainPattern string

func (p plainPattern) MatchString(name string) bool {
	for i := range len(p) {
		_, size := utf8.DecodeRuneInString(name)
		if size == 0 || name[0] == '\n' || p[i] != '.' && !strings.EqualFold(string(p[i:i+1]), name[:size]) {
			return false
		}
		name = name[size:]
	}
	return name == ""
}
