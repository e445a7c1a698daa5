package debezium

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"cdcwatch/monitor/model"
)

const (
	uuidA = "642d752b-0687-11f2-885d-02fc00000001"
	uuidB = "642bcefe-0687-11f2-9361-02fc00000001"
)

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func TestClass(t *testing.T) {
	for class, want := range map[string]string{
		mysqlClass: mysqlClass, "MySqlConnector": mysqlClass, " MySql ": mysqlClass, mariaDBClass: mariaDBClass, "MariaDb": mariaDBClass,
		"io.debezium.connector.postgresql.PostgresConnector": "", "": "",
	} {
		equal(t, class, Config{"connector.class": class}.Class(), want)
	}
}

func TestDescribe(t *testing.T) {
	for name, c := range map[string]struct {
		config Config
		want   model.Connector
	}{
		"1.9": {
			Config{
				"database.hostname": " DB.internal. ", "database.user": "dbz", "database.server.id": "4294967295",
				"database.server.name": "orders", "topic.prefix": "unused", "gtid.new.channel.position": "LATEST", "heartbeat.interval.ms": "0",
				"database.history.kafka.topic": "history", "database.history.kafka.bootstrap.servers": "k1:9092, k2:9092",
			},
			model.Connector{
				Dials: "db.internal:3306", User: "dbz", ServerID: 4294967295, Prefix: "orders", SnapshotMode: "initial", ServerHeartbeat: 48 * time.Second, Redial: 10 * time.Second,
				SkipsNewSources: true, HistoryTopic: "history", HistoryBrokers: []string{"k1:9092", "k2:9092"},
				HistoryKey: "database.history.kafka.topic", Settings: model.HistorySettings{Topic: "history"},
			},
		},
		"2 and later, with keys left from 1.9": {
			Config{
				"connector.class": mariaDBClass, "database.hostname": "fd00::1", "database.port": "3307", "snapshot.mode": "NO_DATA",
				"topic.prefix": "orders", "database.server.name": "old", "database.history.kafka.topic": "old",
				"connect.keep.alive.interval.ms": "1001", "heartbeat.interval.ms": "500", "gtid.ignore.on.recovery": "true",
				"schema.history.internal.kafka.topic": "history", "schema.history.internal.kafka.bootstrap.servers": "${env:BROKERS}",
			},
			model.Connector{
				Dials: "[fd00::1]:3307", MariaDB: true, Prefix: "orders", SnapshotMode: "no_data", ServerHeartbeat: 800 * time.Millisecond, Redial: 201 * time.Millisecond,
				Heartbeats: true, IgnoresGTID: true, HistoryTopic: "history",
				HistoryKey: "schema.history.internal.kafka.topic", Settings: model.HistorySettings{Topic: "history", SnapshotMode: "NO_DATA"},
			},
		},
	} {
		got := c.config.Describe(Override{})
		got.Digest, got.RestDigest, got.CaptureKey = "", "", ""
		got.Public = nil
		equal(t, name, got, c.want)
	}
}

func TestPlaceholders(t *testing.T) {
	config := Config{"database.hostname": "${file:/hunter2:host}.internal", "database.port": "${env:PORT}", "database.user": "${env:USER}"}
	got := config.Describe(Override{})
	equal(t, "hidden", got.Hidden, []string{"database.hostname", "database.port", "database.user"})
	got.Public = nil // only an export shows it
	equal(t, "shows the placeholder", strings.Contains(fmt.Sprint(got), "hunter2"), false)
	got = config.Describe(Override{Hostname: "db", Port: "3307", User: "dbz"})
	equal(t, "overridden", []any{got.Dials, got.User, len(got.Hidden)}, []any{"db:3307", "dbz", 0})
}

func TestDigestFollowsEditsButNotSecrets(t *testing.T) {
	digest := func(password, tables string) string {
		return Config{"database.password": password, "registry.url": "https://u:" + password + "@registry", "table.include.list": tables}.Describe(Override{}).Digest
	}
	equal(t, "same after a new password", digest("a", "t") == digest("b", "t"), true)
	equal(t, "same after an edit", digest("a", "t") == digest("a", "u"), false)
}

func TestFilters(t *testing.T) {
	const includes, excludes, tables = "gtid.source.includes", "gtid.source.excludes", "table.include.list"
	for name, c := range map[string]struct {
		config        Config
		subject, want string
	}{
		"no filter":               {Config{}, uuidA, "kept"},
		"included UUID":           {Config{includes: uuidA + "," + strings.ToUpper(uuidB)}, uuidB, "kept"},
		"other UUID":              {Config{includes: uuidA}, uuidB, "dropped"},
		"included after a space":  {Config{includes: uuidA + ", " + uuidB}, uuidB, "dropped"},
		"excluded after a space":  {Config{excludes: uuidA + ", " + uuidB}, uuidB, "kept"},
		"UUID pattern":            {Config{excludes: "642b[0-9a-f]{4}-.*"}, uuidB, "dropped"},
		"start of a UUID":         {Config{includes: "642bcefe"}, uuidB, "dropped"},
		"includes win":            {Config{includes: uuidA, excludes: uuidA}, uuidA, "kept"},
		"empty includes":          {Config{includes: ""}, uuidA, "opaque"},
		"empty excludes":          {Config{excludes: ""}, uuidA, "kept"},
		"MariaDB":                 {Config{includes: "0-1-.*", "connector.class": mariaDBClass}, "1", "opaque"},
		"table after a space":     {Config{tables: "shop.a,\n shop.B"}, "shop.b", "kept"},
		"table with a space":      {Config{tables: "shop.order lines"}, "shop.order lines", "kept"},
		"alternatives are whole":  {Config{tables: "shop.a|shop.b"}, "shop.ab", "dropped"},
		"escaped comma":           {Config{tables: `shop.t\d{1\,2},x`}, "shop.t12", "kept"},
		"unescaped comma":         {Config{tables: `shop.t\d{1,2}`}, "shop.t12", "opaque"},
		"lookahead":               {Config{tables: `shop.(?!tmp).*`}, "shop.a", "opaque"},
		"intersected classes":     {Config{tables: `shop.[a-z&&[^b]]`}, "shop.a", "opaque"},
		"placeholder":             {Config{tables: "${env:TABLES}"}, "shop.a", "opaque"},
		"blank list, then others": {Config{"database.include.list": " ", "database.exclude.list": "tmp.*"}, "TMP1", "dropped"},
	} {
		connector, got := c.config.Describe(Override{}), "kept"
		for _, filter := range []model.NameFilter{connector.Sources, connector.Databases, connector.Tables} {
			if filter.Opaque {
				got = "opaque"
			} else if filter.Drops(c.subject) {
				got = "dropped"
			}
		}
		equal(t, name, got, c.want)
	}
}

func TestPublicConfigHoldsNoSecret(t *testing.T) {
	config := Config{
		"database.password": "hunter2", "database.url": "jdbc:mysql://dbz:hunter2@db/?password=hunter2", "database.user": "dbz",
		"schema.history.internal.producer.sasl.jaas.config": `Module required password="hunter2";`,
	}
	public := config.Describe(Override{}).Public
	equal(t, "shows the secret", strings.Contains(fmt.Sprint(public), "hunter2"), false)
	equal(t, "keeps the rest", []any{len(public), public["database.user"]}, []any{len(config), "dbz"})
}

func TestWhichChangesMakeRecords(t *testing.T) {
	transform := func(class string) Config { return Config{"transforms": "a", "transforms.a.type": class} }
	for i, c := range []struct {
		config Config
		want   model.Emits
	}{
		{Config{"skipped.operations": "t"}, model.EmitsAll},
		{Config{"skipped.operations": "t, D"}, model.EmitsInserts},
		{Config{"skipped.operations": "c"}, model.EmitsUnknown},
		{transform("io.debezium.transforms.ExtractNewRecordState"), model.EmitsInserts},
		{transform("org.apache.kafka.connect.transforms.Filter"), model.EmitsUnknown},
		{transform("com.example.Own"), model.EmitsUnknown},
	} {
		equal(t, fmt.Sprint(i, c.config), c.config.Describe(Override{}).Emits, c.want)
	}
}
