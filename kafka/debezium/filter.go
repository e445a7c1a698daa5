package debezium

import (
	"regexp"
	"strings"

	"cdcwatch/monitor/model"
)

var (
	listEntry = regexp.MustCompile(`(?s)(?:\\.?|[^,])+`)
	// javaOnly finds what Go accepts too, with another meaning: nested or intersected classes, and half a repetition.
	javaOnly = regexp.MustCompile(`\[[^\]]*(\[|&&)|\{[^}]*$`)
)

// sourceFilter reads the lists of server UUIDs. Debezium cuts them at every comma and trims nothing,
// so a UUID after ", " matches no server.
func (c Config) sourceFilter() model.NameFilter {
	const includes, excludes = "gtid.source.includes", "gtid.source.excludes"
	key := includes
	if _, set := c[includes]; !set {
		if key = excludes; c.get(excludes) == "" {
			return model.NameFilter{}
		}
	}
	filter := compile(key, key == excludes, strings.Split(c[key], ","))
	// An empty include list drops everything and a null one nothing, and both arrive as "".
	// MariaDB's filter matches GTIDs, not hosts.
	filter.Opaque = filter.Opaque || c[key] == "" || c.Class() == mariaDBClass
	return filter
}

func (c Config) capture() model.Capture {
	databases, tables := c.nameFilter("database.include.list", "database.exclude.list"), c.nameFilter("table.include.list", "table.exclude.list")
	signals := c.get("signal.data.collection")
	return model.Capture{
		Databases: databases, Tables: tables, Signals: signals,
		CaptureKey: strings.Join([]string{databases.Key, c[databases.Key], tables.Key, c[tables.Key], signals}, "\x00"),
	}
}

// nameFilter reads the lists of databases or tables. Debezium trims their entries, and a backslash protects a comma.
func (c Config) nameFilter(include, exclude string) model.NameFilter {
	key := include
	if c.get(include) == "" {
		if key = exclude; c.get(exclude) == "" {
			return model.NameFilter{}
		}
	}
	entries := listEntry.FindAllString(c[key], -1)
	for i, entry := range entries {
		entries[i] = strings.ReplaceAll(strings.TrimSpace(entry), `\,`, ",")
	}
	return compile(key, key == exclude, entries)
}

// compile takes Java patterns, which Debezium matches whole and in any letter case.
func compile(key string, exclude bool, entries []string) model.NameFilter {
	filter := model.NameFilter{Key: key, Exclude: exclude}
	for _, entry := range entries {
		pattern, err := model.CompilePattern(entry)
		if err != nil || placeholder(entry) || javaOnly.MatchString(entry) {
			return model.NameFilter{Key: key, Exclude: exclude, Opaque: true}
		}
		filter.Patterns = append(filter.Patterns, pattern)
	}
	return filter
}
