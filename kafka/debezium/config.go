// Package debezium interprets what Debezium's MySQL and MariaDB connectors keep in
// Kafka Connect: their configs, statuses, offsets and schema history.
package debezium

import (
	"cmp"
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

// milliseconds is zero for what is not a number.
func (c Config) milliseconds(key string) time.Duration {
	n, _ := strconv.ParseUint(c.get(key), 10, 32)
	return time.Duration(n) * time.Millisecond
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
	keepalive := cmp.Or(c.milliseconds("connect.keep.alive.interval.ms"), time.Minute)
	connector := model.Connector{
		Dials:    model.Endpoint(value("database.hostname", override.Hostname, ""), value("database.port", override.Port, model.DefaultPort)),
		User:     value("database.user", override.User, ""),
		ServerID: uint32(serverID), MariaDB: c.Class() == mariaDBClass, Digest: c.digest(),
		RestDigest: c.RestDigest(), Settings: c.Settings(), Public: c.public(),

		Prefix:          c.prefix(),
		SnapshotMode:    c.Settings().Mode(),
		IncludesQuery:   !strings.EqualFold(cmp.Or(c.get("include.query"), "false"), "false"),
		ServerHeartbeat: (keepalive * 8 / 10).Truncate(time.Millisecond),
		StartDelay:      c.milliseconds("snapshot.delay.ms") + c.milliseconds("streaming.delay.ms"),
		Heartbeats:      cmp.Or(c.get("heartbeat.interval.ms"), "0") != "0",
		Emits:           c.emits(),
		OwnKeys:         c.get("message.key.columns") != "",
		Transforms:      c.get("transforms", "topic.naming.strategy", "topic.delimiter") != "",
		Sources:         c.sourceFilter(),
		Capture:         c.capture(),
		IgnoresGTID:     strings.EqualFold(c.get("gtid.ignore.on.recovery"), "true"),
		SkipsNewSources: strings.EqualFold(c.get("gtid.new.channel.position"), "latest"),

		HistoryTopic:   c.get(c.historyKey()),
		HistoryKey:     c.historyKey(),
		HistoryBrokers: split(c.get("schema.history.internal.kafka.bootstrap.servers", "database.history.kafka.bootstrap.servers")),
	}
	if slices.ContainsFunc(connector.HistoryBrokers, placeholder) {
		connector.HistoryBrokers = nil
	}
	// The keepalive acts an interval after the last heartbeat, and a task that retries after its own wait.
	connector.Redial = min(keepalive-connector.ServerHeartbeat, cmp.Or(c.milliseconds("retriable.restart.connector.wait.ms"), 10*time.Second))
	connector.Hidden = hidden
	return connector
}

// emits takes the transforms of Kafka and Debezium to pass on every insert, but for their filters.
func (c Config) emits() model.Emits {
	emits := model.EmitsAll
	skipped := split(strings.ToLower(c.get("skipped.operations")))
	if slices.Contains(skipped, "u") || slices.Contains(skipped, "d") || strings.EqualFold(c.get("skip.messages.without.change"), "true") {
		emits = model.EmitsInserts
	}
	for _, name := range split(c.get("transforms")) {
		class := c.get("transforms." + name + ".type")
		if emits = model.EmitsInserts; strings.Contains(class, "Filter") || !strings.HasPrefix(class, "io.debezium.") && !strings.HasPrefix(class, "org.apache.kafka.") {
			return model.EmitsUnknown
		}
	}
	if slices.Contains(skipped, "c") || placeholder(c.get("skipped.operations")) || strings.EqualFold(c.get("errors.tolerance"), "all") {
		return model.EmitsUnknown
	}
	return emits
}

// prefix names the connector's offset. Before 2.0, which its history keys give away, topic.prefix means nothing.
func (c Config) prefix() string {
	if c.get("database.history.kafka.topic") != "" && c.get("schema.history.internal.kafka.topic", "schema.history.internal") == "" {
		return c.get("database.server.name", "topic.prefix")
	}
	return c.get("topic.prefix", "database.server.name")
}

func split(list string) []string {
	return strings.FieldsFunc(list, func(c rune) bool { return c == ',' || c == ' ' || c == '\n' || c == '\t' })
}
