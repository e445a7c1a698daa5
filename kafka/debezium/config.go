// Package debezium interprets what Debezium's MySQL and MariaDB connectors keep in
// Kafka Connect: their configs, statuses, offsets and schema history.
package debezium

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"cdcwatch/monitor/model"
)

const (
	mysqlClass   = "io.debezium.connector.mysql.MySqlConnector"
	mariaDBClass = "io.debezium.connector.mariadb.MariaDbConnector"
)

// Config is a connector's config. It holds passwords: never log or store it.
type Config map[string]string

// Class returns the full class name, or nothing for another kind of connector. Connect also takes short names.
func (c Config) Class() string {
	switch strings.TrimSuffix(c.get("connector.class"), "Connector") {
	case "io.debezium.connector.mysql.MySql", "MySql":
		return mysqlClass
	case "io.debezium.connector.mariadb.MariaDb", "MariaDb":
		return mariaDBClass
	}
	return ""
}

// get returns the first of the keys that is set. Keys were renamed in Debezium 2.0.
func (c Config) get(keys ...string) string {
	for _, key := range keys {
		if value := strings.TrimSpace(c[key]); value != "" {
			return value
		}
	}
	return ""
}

func placeholder(value string) bool { return strings.Contains(value, "${") }

// Override is what an operator says that a connector dials, in place of its config.
type Override struct{ Hostname, Port, User string }

// Describe reads all that the rules need from a config.
func (c Config) Describe(override Override) model.Connector {
	var hidden []string
	value := func(key, override, otherwise string) string {
		text := cmp.Or(override, c.get(key), otherwise)
		if placeholder(text) {
			hidden = append(hidden, key)
			return "?" // what follows the provider's name can be a secret too
		}
		return text
	}
	serverID, _ := strconv.ParseUint(c.get("database.server.id"), 10, 32)
	keepalive, err := strconv.ParseInt(c.get("connect.keep.alive.interval.ms"), 10, 64)
	if err != nil {
		keepalive = 60000
	}
	connector := model.Connector{
		Dials:    model.Endpoint(value("database.hostname", override.Hostname, ""), value("database.port", override.Port, model.DefaultPort)),
		User:     value("database.user", override.User, ""),
		ServerID: uint32(serverID), MariaDB: c.Class() == mariaDBClass, Digest: c.digest(),

		Prefix:          c.get("topic.prefix", "database.server.name"),
		SnapshotMode:    strings.ToLower(cmp.Or(c.get("snapshot.mode"), "initial")),
		ServerHeartbeat: time.Duration(float64(keepalive)*0.8) * time.Millisecond,
		Heartbeats:      cmp.Or(c.get("heartbeat.interval.ms"), "0") != "0",
		Sources:         c.filter("gtid.source.includes", "gtid.source.excludes"),
		Databases:       c.filter("database.include.list", "database.exclude.list"),
		Tables:          c.filter("table.include.list", "table.exclude.list"),
		IgnoresGTID:     strings.EqualFold(c.get("gtid.ignore.on.recovery"), "true"),
		SkipsNewSources: strings.EqualFold(c.get("gtid.new.channel.position"), "latest"),

		HistoryTopic:   c.get("schema.history.internal.kafka.topic", "database.history.kafka.topic"),
		HistoryBrokers: split(c.get("schema.history.internal.kafka.bootstrap.servers", "database.history.kafka.bootstrap.servers")),
	}
	if slices.ContainsFunc(connector.HistoryBrokers, placeholder) {
		connector.HistoryBrokers = nil
	}
	// MariaDB's filter matches GTIDs, not hosts.
	connector.Sources.Opaque = connector.Sources.Opaque || connector.MariaDB
	connector.Hidden = hidden
	return connector
}

func split(list string) []string {
	return strings.FieldsFunc(list, func(c rune) bool { return c == ',' || c == ' ' || c == '\n' || c == '\t' })
}

// filter reads a list of Java patterns, which Debezium matches whole and in any letter case.
func (c Config) filter(include, exclude string) model.NameFilter {
	filter := model.NameFilter{Key: include}
	if c.get(include) == "" {
		filter.Key, filter.Exclude = exclude, true
	}
	list := c.get(filter.Key)
	if list == "" {
		return model.NameFilter{}
	}
	// A comma inside a pattern, as in {1,2}, needs Debezium's own parser.
	filter.Opaque = placeholder(list) || strings.Contains(list, "{") || strings.Contains(list, `\,`)
	for _, text := range split(list) {
		pattern, err := regexp.Compile("(?i)^(?:" + text + ")$")
		if err != nil {
			filter.Opaque = true
			break
		}
		filter.Patterns = append(filter.Patterns, pattern)
	}
	return filter
}

func secretKey(key string) bool {
	return slices.ContainsFunc([]string{"password", "secret", "token", "jaas", "credential", "user.info", "keystore.key"},
		func(word string) bool { return strings.Contains(strings.ToLower(key), word) })
}

// digest leaves secrets out: it is stored, and a short password could be guessed from it.
func (c Config) digest() string {
	hash := sha256.New()
	for _, key := range slices.Sorted(maps.Keys(c)) {
		if !secretKey(key) {
			hash.Write([]byte(key + "\x00" + c[key] + "\x00"))
		}
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
}

// redact takes the config's secrets out of text, the longest first, as one may contain another.
func (c Config) redact(text string) string {
	var secrets []string
	for key, value := range c {
		if secretKey(key) && value != "" {
			// A JAAS line is shown in part as often as whole.
			secrets = append(secrets, value)
			if quoted := strings.Split(value, `"`); len(quoted) > 2 {
				for i := 1; i < len(quoted); i += 2 {
					secrets = append(secrets, quoted[i])
				}
			}
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	return text
}
