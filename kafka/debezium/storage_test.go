package debezium

import (
	"encoding/json"
	"testing"

	"cdcwatch/monitor/model"
)

func TestStorageOf(t *testing.T) {
	for key, want := range map[string]model.Storage{
		"session-key": model.ConfigStorage, "commit-orders": model.ConfigStorage, "status-topic-a:connector-b": model.StatusStorage,
		`["orders",{"server":"shop"}]`: model.OffsetStorage, `["orders",7]`: "", `{"id":1}`: "", "": "",
	} {
		if got := StorageOf([]byte(key)); got != want {
			t.Errorf("%s: got %q, want %q", key, got, want)
		}
	}
}

func TestLikeness(t *testing.T) {
	const config, offsetKey = `{"properties":{"name":"orders","database.password":"x"}}`, `["orders",{"server":"shop"}]`
	portraits := map[string]Portrait{"orders": {Digest: Config{"name": "orders"}.digest(), Worker: "w1:8083", Offset: json.RawMessage(`{"file":"b.1","pos":4}`)}}
	for name, c := range map[string]struct {
		records [][2]string
		want    int
	}{
		"its config":                  {[][2]string{{"connector-orders", config}, {"connector-other", config}}, 1},
		"its config, deleted since":   {[][2]string{{"connector-orders", config}, {"connector-orders", ""}}, 0},
		"a namesake's config":         {[][2]string{{"connector-orders", `{"properties":{"name":"orders","topic.prefix":"x"}}`}}, 0},
		"its status":                  {[][2]string{{"status-connector-orders", `{"worker_id":"w1:8083"}`}}, 1},
		"a namesake's status":         {[][2]string{{"status-connector-orders", `{"worker_id":"w2:8083"}`}}, 0},
		"its offset, and a later one": {[][2]string{{offsetKey, `{"pos":4,"file":"b.1"}`}, {offsetKey, `{"file":"b.1","pos":9}`}}, 1},
		"a namesake's offset":         {[][2]string{{offsetKey, `{"file":"b.1","pos":9}`}}, 0},
	} {
		likeness := Likeness{Portraits: portraits}
		for _, record := range c.records {
			likeness.Add([]byte(record[0]), []byte(record[1]))
		}
		if got := likeness.Count(); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
