package connect

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// Status is a connector's state and its tasks'.
type Status struct {
	Connector State   `json:"connector"`
	Tasks     []State `json:"tasks"`
}

// State is the last record about a connector or task in the status topic.
type State struct {
	State    string `json:"state"`
	WorkerID string `json:"worker_id"`
	Trace    string `json:"trace"`
	// Version is the plugin's. Connect gives it from 4.1.
	Version string `json:"version"`
}

// Offset is one source partition's offset.
type Offset struct {
	Partition json.RawMessage `json:"partition"`
	Offset    json.RawMessage `json:"offset"`
}

type offsets struct {
	Offsets []Offset `json:"offsets"`
}

// Versions are those of the worker that answers and of its plugins, by class.
type Versions struct {
	Connect string
	Plugins map[string]string
	// KafkaCluster is the id of the Kafka cluster that the worker uses.
	KafkaCluster string
}

func path(name, rest string) string {
	segment := url.PathEscape(name)
	if name == "." || name == ".." {
		segment = strings.Repeat("%2E", len(name))
	}
	return "/connectors/" + segment + rest
}

// Versions asks one worker what it runs.
func (c *Client) Versions(ctx context.Context) (Versions, error) {
	var root struct {
		Version      string
		KafkaCluster string `json:"kafka_cluster_id"`
	}
	var plugins []struct{ Class, Version string }
	if err := c.call(ctx, http.MethodGet, "/", memoryTimeout, nil, &root); err != nil {
		return Versions{}, err
	}
	versions := Versions{Connect: root.Version, KafkaCluster: root.KafkaCluster, Plugins: map[string]string{}}
	err := c.call(ctx, http.MethodGet, "/connector-plugins", memoryTimeout, nil, &plugins)
	for _, plugin := range plugins {
		versions.Plugins[plugin.Class] = plugin.Version
	}
	return versions, err
}

// Status reads one connector's status.
func (c *Client) Status(ctx context.Context, name string) (Status, error) {
	var status Status
	err := c.call(ctx, http.MethodGet, path(name, "/status"), memoryTimeout, nil, &status)
	return status, err
}

// Offsets reads what a connector has committed. It is empty before the first commit.
func (c *Client) Offsets(ctx context.Context, name string) ([]Offset, error) {
	var answer offsets
	err := c.call(ctx, http.MethodGet, path(name, "/offsets"), queueTimeout, nil, &answer)
	if err == nil && answer.Offsets == nil { // not to be taken for "nothing committed"
		return nil, foreignAnswer()
	}
	return answer.Offsets, err
}

// Topics lists the topics that a connector has written to, but for its schema history.
func (c *Client) Topics(ctx context.Context, name string) ([]string, error) {
	var answer map[string]struct{ Topics []string }
	err := c.call(ctx, http.MethodGet, path(name, "/topics"), memoryTimeout, nil, &answer)
	return answer[name].Topics, err
}

// WriteOffset replaces one partition's offset. The connector must be stopped.
func (c *Client) WriteOffset(ctx context.Context, name string, offset Offset) error {
	body, err := json.Marshal(offsets{[]Offset{offset}})
	if err != nil {
		return err
	}
	return c.call(ctx, http.MethodPatch, path(name, "/offsets"), writeTimeout, body, nil)
}

// Config reads a connector's config, which holds passwords in clear.
func (c *Client) Config(ctx context.Context, name string) (map[string]string, error) {
	var config map[string]string
	err := c.call(ctx, http.MethodGet, path(name, "/config"), queueTimeout, nil, &config)
	return config, err
}

// SetConfig replaces a connector's config. A stopped connector stays stopped.
func (c *Client) SetConfig(ctx context.Context, name string, config map[string]string) error {
	body, err := json.Marshal(config)
	if err != nil {
		return err
	}
	return c.call(ctx, http.MethodPut, path(name, "/config"), writeTimeout, body, nil)
}

// Stop removes the connector's task, which commits its last offset as it goes.
func (c *Client) Stop(ctx context.Context, name string) error {
	return c.call(ctx, http.MethodPut, path(name, "/stop"), writeTimeout, nil, nil)
}

// Resume starts a stopped connector.
func (c *Client) Resume(ctx context.Context, name string) error {
	return c.call(ctx, http.MethodPut, path(name, "/resume"), writeTimeout, nil, nil)
}

// RestartTask restarts Debezium's only task. Restarting the connector would leave the binlog connection alone.
func (c *Client) RestartTask(ctx context.Context, name string) error {
	return c.call(ctx, http.MethodPost, path(name, "/tasks/0/restart"), writeTimeout, nil, nil)
}

// Ping checks that a worker answers at its worker_id, whatever it says. No login goes there.
func (c *Client) Ping(ctx context.Context, workerID string) error {
	scheme, _, _ := strings.Cut(c.options.URLs[0], ":")
	ctx, cancel := context.WithTimeout(ctx, memoryTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, (&url.URL{Scheme: scheme, Host: workerID, Path: "/"}).String(), nil)
	if err != nil {
		return err
	}
	response, err := c.http.Do(request)
	if err == nil {
		return response.Body.Close()
	}
	// A failed handshake, or a connection that is closed on us, comes from a worker that runs.
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" || ctx.Err() != nil {
		return err
	}
	return nil
}
