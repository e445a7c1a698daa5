package standin

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
)

const (
	columnsEach     = 12
	flushEvery      = time.Minute
	debeziumVersion = "3.7.1.Final"
)

func capturedTables() []string { return []string{"orders", "order_lines", "payments"} }

func columnName(i int) string { return fmt.Sprint("column_", i) }

// connector captures a database of its own, as a user of its own.
type connector struct {
	cluster                     *Cluster
	number                      int
	name, user, database, dials string

	thread thread
	// offset was committed at flushed.
	offset  object
	flushed time.Time
}

// object is JSON in the making.
type object = map[string]any

func encode(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // it is made of texts and numbers
	}
	return text
}

func newConnector(c *Cluster, number int) *connector {
	k := &connector{cluster: c, number: number, database: fmt.Sprint("service", number), user: fmt.Sprint("debezium", number), dials: c.MasterName}
	if k.name = c.Name + "-" + k.database; number%2 == 1 {
		k.dials = c.ReplicaName
	}
	k.flushed = c.fleet.began.Add(time.Duration(number) * time.Second % flushEvery)
	return k
}

func (k *connector) historyTopic() string { return "schema-history." + k.name }

func (k *connector) config() map[string]string {
	const avro, registry = "io.confluent.connect.avro.AvroConverter", "http://schema-registry.kafka.lab:8081"
	return map[string]string{
		"name": k.name, "connector.class": "io.debezium.connector.mysql.MySqlConnector", "tasks.max": "1", "topic.prefix": k.name,
		"database.hostname": k.dials, "database.port": k.cluster.Port, "database.server.id": strconv.Itoa(100000 + k.number),
		"database.user": k.user, "database.password": "${file:/etc/kafka/secrets/mysql.properties:" + k.user + "}",
		"database.connectionTimeZone": "UTC", "database.include.list": k.database,
		"table.include.list": k.database + "." + strings.Join(capturedTables(), ","+k.database+"."),

		"schema.history.internal.kafka.topic": k.historyTopic(), "schema.history.internal.kafka.bootstrap.servers": k.cluster.fleet.broker.port.address,
		"schema.history.internal.store.only.captured.tables.ddl": "true", "include.schema.changes": "false",

		"snapshot.mode": "initial", "snapshot.locking.mode": "minimal", "heartbeat.interval.ms": "10000",
		"decimal.handling.mode": "string", "time.precision.mode": "connect", "tombstones.on.delete": "true",
		"max.batch.size": "2048", "max.queue.size": "8192", "errors.log.enable": "true", "producer.override.compression.type": "lz4",
		"key.converter": avro, "key.converter.schema.registry.url": registry, "value.converter": avro, "value.converter.schema.registry.url": registry,
		"topic.creation.default.partitions": "1", "topic.creation.default.replication.factor": "1",
	}
}

// committed is its offset as of the last flush.
func (k *connector) committed() (offset object) {
	c := k.cluster
	c.change(func() {
		if due := time.Since(k.flushed).Truncate(flushEvery); due > 0 {
			k.flushed = k.flushed.Add(due)
			k.offset = object{
				"ts_sec": time.Now().Unix(), "file": binlogFile, "pos": c.position(), "gtids": strings.ReplaceAll(c.executed(), "\n", ""),
				"row": 1, "event": 2, "server_id": c.hosts[c.master].serverID,
			}
		}
		offset = k.offset
	})
	return offset
}

func (k *connector) partition() object { return object{"server": k.name} }

// historyRecord is what its snapshot wrote about one of its tables.
func (k *connector) historyRecord(table string) []byte {
	var columns []object
	var definitions []string
	for i := range columnsEach {
		definitions = append(definitions, fmt.Sprintf("`%s` varchar(255) DEFAULT NULL", columnName(i)))
		columns = append(columns, object{
			"name": columnName(i), "jdbcType": 12, "typeName": "VARCHAR", "typeExpression": "VARCHAR", "charsetName": "utf8mb4", "length": 255, "position": i + 1,
			"optional": true, "autoIncremented": false, "generated": false, "comment": nil, "hasDefaultValue": true, "enumValues": []string{},
		})
	}
	began := k.cluster.fleet.began
	return encode(object{
		"source":   k.partition(),
		"position": object{"ts_sec": began.Unix(), "file": binlogFile, "pos": positionAfter(1), "gtids": k.cluster.hosts[0].uuid + ":1", "snapshot": "INITIAL"},
		"ts_ms":    began.UnixMilli(), "databaseName": k.database, "ddl": fmt.Sprintf("CREATE TABLE `%s` (%s)", table, strings.Join(definitions, ",\n")),
		"tableChanges": []object{{
			"type": "CREATE", "id": fmt.Sprintf("%q.%q", k.database, table),
			"table": object{"defaultCharsetName": "utf8mb4", "primaryKeyColumnNames": []string{columnName(0)}, "columns": columns},
		}},
	})
}
