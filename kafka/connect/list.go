package connect

import (
	"bytes"
	"context"
	"encoding/json"
	"hash/maphash"
	"net/http"
	"strings"
	"sync"
	"unique"

	"github.com/tidwall/gjson"
)

// Connector is one entry of the list. Its config holds passwords in clear.
type Connector struct {
	Status Status `json:"status"`
	Info   struct {
		Config map[string]string `json:"config"`
		// Tasks are those that have a config. A stop begins by deleting these, before any status changes.
		Tasks []struct{} `json:"tasks"`
	} `json:"info"`
	// Sum changes with anything in the entry. Only sums from one Client compare.
	Sum uint64 `json:"-"`
}

// list is the last answer. It runs to megabytes and seldom changes, so only what has changed is decoded.
type list struct {
	mu         sync.Mutex
	room       bytes.Buffer
	hash       maphash.Hash
	sum        uint64
	connectors map[string]Connector
}

// List returns every connector that has a status, by name. The caller must not change any of it.
func (c *Client) List(ctx context.Context) (map[string]Connector, error) {
	c.list.mu.Lock()
	defer c.list.mu.Unlock()
	if err := c.call(ctx, http.MethodGet, "/connectors?expand=status&expand=info", memoryTimeout, nil, &c.list); err != nil {
		return nil, err
	}
	return c.list.connectors, nil
}

// decode keeps nothing of an answer that fails halfway.
func (l *list) decode(text []byte) bool {
	sum := maphash.Bytes(l.hash.Seed(), text)
	if sum == l.sum && l.connectors != nil {
		return true
	}
	answer := gjson.ParseBytes(text)
	if !gjson.ValidBytes(text) || !answer.IsObject() {
		return false
	}
	connectors := make(map[string]Connector, len(l.connectors))
	for name, entry := range answer.ForEach {
		connector := l.connectors[name.Str]
		if sum := maphash.String(l.hash.Seed(), entry.Raw); sum != connector.Sum {
			if connector = (Connector{Sum: sum}); json.Unmarshal([]byte(entry.Raw), &connector) != nil {
				return false
			}
			connector.Info.Config = interned(connector.Info.Config)
		}
		connectors[strings.Clone(name.Str)] = connector
	}
	l.sum, l.connectors = sum, connectors
	return true
}

// interned shares the keys, and most values, with other connectors' configs.
func interned(config map[string]string) map[string]string {
	shared := make(map[string]string, len(config))
	for key, value := range config {
		shared[unique.Make(key).Value()] = unique.Make(value).Value()
	}
	return shared
}
