package standin

import (
	"fmt"
	"time"
)

// topic has one partition, whose records are made up when they are read.
type topic struct {
	// It began with first records, and gets another at each interval, if it has one.
	first     int64
	interval  time.Duration
	compacted bool
	record    func(offset int64) (key, value []byte)
}

func (t topic) end(began time.Time) int64 {
	if t.interval == 0 {
		return t.first
	}
	return t.first + int64(time.Since(began)/t.interval)
}

func (t topic) timeOf(offset int64, began time.Time) time.Time {
	return began.Add(time.Duration(max(0, offset+1-t.first)) * t.interval)
}

// makeTopics gives each connector a history, heartbeats and three tables, beside Connect's own topics.
func (f *Fleet) makeTopics() map[string]topic {
	row := func(offset int64) (key, value []byte) {
		return fmt.Append(nil, offset), fmt.Appendf(nil, "%0300d", offset)
	}
	ofConnect := func(record func(*connector) (key string, value any)) topic {
		return topic{first: int64(len(f.connectors)), compacted: true, record: func(offset int64) ([]byte, []byte) {
			key, value := record(f.connectors[offset])
			return []byte(key), encode(value)
		}}
	}
	topics := map[string]topic{
		"connect-configs": ofConnect(func(k *connector) (string, any) { return "connector-" + k.name, object{"properties": k.config()} }),
		"connect-offsets": ofConnect(func(k *connector) (string, any) { return string(encode([]any{k.name, k.partition()})), k.committed() }),
		"connect-status": ofConnect(func(k *connector) (string, any) {
			return "status-connector-" + k.name, object{"state": "RUNNING", "worker_id": f.Connect.server.Addr, "generation": 1}
		}),
	}
	tables := capturedTables()
	for _, k := range f.connectors {
		topics[k.historyTopic()] = topic{first: int64(len(tables)), record: func(offset int64) (key, value []byte) { return nil, k.historyRecord(tables[offset]) }}
		topics["__debezium-heartbeat."+k.name] = topic{interval: 10 * time.Second, record: row}
		for _, table := range tables {
			topics[k.name+"."+k.database+"."+table] = topic{interval: writeEvery * ClusterSize, record: row}
		}
	}
	return topics
}
