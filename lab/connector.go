package lab

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"cdcwatch/monitor/model"
)

// ConnectorOptions configure a connector.
type ConnectorOptions struct {
	// Name must be unique in the Connect cluster. The default is made up.
	Name string
	// Dial is the host name to connect to. The default is the master name.
	Dial string
	// User is made with Debezium's privileges, and may be shared. The default is one of its own.
	User string
	// Config overrides the lab's settings. An empty value removes a key.
	Config map[string]string
}

// Connector is a Debezium connector that captures the database shop.
type Connector struct {
	Name, User, Password string
	// Topic holds the changes of shop.ledger.
	Topic string
	// HistoryTopic holds its schema history.
	HistoryTopic string

	worker  *Worker
	cluster *Cluster
	topic   topicReader[record]

	mu sync.Mutex
	// skipsData is set for a connector that takes no snapshot of rows, until it is seen streaming.
	skipsData bool
	// since is the number of the last change that such a connector need not deliver.
	since int64
}

// NewConnector creates a connector with Debezium's default settings. It does not wait for it to start.
func (w *Worker) NewConnector(ctx context.Context, cluster *Cluster, options ConnectorOptions) (*Connector, error) {
	serial := w.lab.serial.Add(1)
	c := &Connector{
		Name:     cmp.Or(options.Name, fmt.Sprintf("%s-%d", cluster.Name, serial)),
		User:     cmp.Or(options.User, fmt.Sprintf("debezium%d", serial)),
		Password: "debezium-secret",
		worker:   w,
		cluster:  cluster,
	}
	config := c.requiredConfig(cmp.Or(options.Dial, cluster.MasterName), serial)
	applyChanges(config, options.Config)
	c.Topic = cmp.Or(config["topic.prefix"], config["database.server.name"]) + ".shop.ledger"
	c.HistoryTopic = cmp.Or(config["schema.history.internal.kafka.topic"], config["database.history.kafka.topic"])
	c.topic.client, c.topic.name = w.lab.client, c.Topic
	c.skipsData = slices.Contains([]string{"no_data", "schema_only"}, config["snapshot.mode"])

	privileges := "SELECT, RELOAD, SHOW DATABASES, REPLICATION SLAVE, REPLICATION CLIENT"
	if err := cluster.addAccount(ctx, account{c.User, c.Password, privileges}); err != nil {
		return nil, err
	}
	cluster.mu.Lock()
	cluster.connectors = append(cluster.connectors, c)
	cluster.mu.Unlock()
	// Unlike POST, this may be repeated after a refusal that came too late to undo it.
	if err := c.call(ctx, http.MethodPut, "/config", config, nil); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Connector) requiredConfig(dial string, serial int64) map[string]string {
	lab := c.worker.lab
	prefixKey, historyKey := "topic.prefix", "schema.history.internal.kafka."
	if lab.Versions.debezium1() {
		prefixKey, historyKey = "database.server.name", "database.history.kafka."
	}
	_, class := lab.Versions.plugin()
	prefix := fmt.Sprintf("cdc%d", serial)
	return map[string]string{
		"connector.class":                class,
		"database.hostname":              dial,
		"database.port":                  strconv.Itoa(c.cluster.Port),
		"database.user":                  c.User,
		"database.password":              c.Password,
		"database.server.id":             strconv.FormatInt(5000+serial, 10),
		"database.include.list":          "shop",
		prefixKey:                        prefix,
		historyKey + "topic":             prefix + "-history",
		historyKey + "bootstrap.servers": lab.bootstrapServers(),
	}
}

func applyChanges(config, changes map[string]string) {
	maps.Copy(config, changes)
	maps.DeleteFunc(config, func(_, value string) bool { return value == "" })
}

func (c *Connector) path() string { return "/connectors/" + url.PathEscape(c.Name) }

func (c *Connector) call(ctx context.Context, method, path string, body, answer any) error {
	return c.worker.call(ctx, method, c.path()+path, body, answer)
}

// Status is what Connect says about a connector.
type Status struct {
	Connector model.State
	// Task is empty when there is none.
	Task model.State
	// Trace is the stack trace of a failure.
	Trace string
	// Worker is the ip:port of the task's worker.
	Worker string
}

// Status returns the connector's status, which is empty just after it was created.
func (c *Connector) Status(ctx context.Context) (Status, error) {
	type entry struct {
		State  model.State
		Trace  string
		Worker string `json:"worker_id"`
	}
	var answer struct {
		Connector entry
		Tasks     []entry
	}
	if err := c.call(ctx, http.MethodGet, "/status", nil, &answer); err != nil && !hasStatus(err, http.StatusNotFound) {
		return Status{}, err
	}
	var task entry
	if len(answer.Tasks) > 0 {
		task = answer.Tasks[0]
	}
	return Status{answer.Connector.State, task.State, cmp.Or(task.Trace, answer.Connector.Trace), task.Worker}, nil
}

// Hosts returns the live hosts that have a dump thread of the connector's user.
// On an idle host a thread outlives its client.
func (c *Connector) Hosts(ctx context.Context) ([]*Host, error) {
	var hosts []*Host
	for _, host := range c.cluster.liveHosts() {
		threads, err := host.DumpThreads(ctx, c.User)
		if err != nil {
			return nil, err
		}
		if len(threads) > 0 {
			hosts = append(hosts, host)
		}
	}
	return hosts, nil
}

// WaitStreaming waits until host has a dump thread of the connector's user and the task is running.
// It waits through a failed task, which something else may restart.
func (c *Connector) WaitStreaming(ctx context.Context, host *Host) error {
	err := Until(ctx, c.Name+" to stream from "+host.IP, func() (bool, error) {
		threads, err := host.DumpThreads(ctx, c.User)
		if len(threads) == 0 {
			return false, err
		}
		status, err := c.Status(ctx)
		return status.Connector == model.Running && status.Task == model.Running, err
	})
	if err != nil {
		return c.withStatus(ctx, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.skipsData {
		c.skipsData, c.since = false, c.cluster.Ledger.lastNumber.Load()
	}
	return nil
}

// withStatus adds the connector's status to the error of a wait that used up ctx.
func (c *Connector) withStatus(ctx context.Context, failure error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	status, err := c.Status(ctx)
	if err != nil {
		return failure
	}
	return fmt.Errorf("%w; connector %s, task %s %.2000s", failure, status.Connector, status.Task, status.Trace)
}

// Offset is a connector's offset as Connect shows it. Numbers are float64.
type Offset map[string]any

type offsetList struct {
	Offsets []offsetEntry `json:"offsets"`
}

type offsetEntry struct {
	Partition json.RawMessage `json:"partition"`
	Offset    Offset          `json:"offset"`
}

func (c *Connector) offsetEntry(ctx context.Context) (offsetEntry, error) {
	var list offsetList
	if err := c.call(ctx, http.MethodGet, "/offsets", nil, &list); err != nil || len(list.Offsets) == 0 {
		return offsetEntry{}, err
	}
	return list.Offsets[0], nil
}

// Offset returns the committed offset, or nil if there is none yet.
func (c *Connector) Offset(ctx context.Context) (Offset, error) {
	entry, err := c.offsetEntry(ctx)
	return entry.Offset, err
}

// SetOffset replaces the committed offset of a stopped connector.
func (c *Connector) SetOffset(ctx context.Context, offset Offset) error {
	entry, err := c.offsetEntry(ctx)
	if err != nil {
		return err
	}
	entry.Offset = offset
	return c.call(ctx, http.MethodPatch, "/offsets", offsetList{[]offsetEntry{entry}}, nil)
}

// RestartTask restarts the task, as the usual restarters do.
func (c *Connector) RestartTask(ctx context.Context) error {
	return c.call(ctx, http.MethodPost, "/tasks/0/restart", nil, nil)
}

// Stop stops the connector and waits until its task is gone.
func (c *Connector) Stop(ctx context.Context) error {
	return c.changeState(ctx, "/stop", func(s Status) bool { return s.Connector == model.Stopped && s.Task == "" })
}

// Pause pauses the connector and waits until its task no longer runs.
func (c *Connector) Pause(ctx context.Context) error {
	return c.changeState(ctx, "/pause", func(s Status) bool { return s.Connector == model.Paused && s.Task != model.Running })
}

// Resume undoes Stop or Pause. It does not wait for the task.
func (c *Connector) Resume(ctx context.Context) error {
	return c.call(ctx, http.MethodPut, "/resume", nil, nil)
}

func (c *Connector) changeState(ctx context.Context, path string, reached func(Status) bool) error {
	if err := c.call(ctx, http.MethodPut, path, nil, nil); err != nil {
		return err
	}
	return Until(ctx, c.Name+path+" to take effect", func() (bool, error) {
		status, err := c.Status(ctx)
		return reached(status), err
	})
}

// Config returns the config as Connect has it now.
func (c *Connector) Config(ctx context.Context) (map[string]string, error) {
	var config map[string]string
	err := c.call(ctx, http.MethodGet, "/config", nil, &config)
	return config, err
}

// SetConfig changes some keys of the config. An empty value removes a key.
func (c *Connector) SetConfig(ctx context.Context, changes map[string]string) error {
	config, err := c.Config(ctx)
	if err != nil {
		return err
	}
	applyChanges(config, changes)
	return c.call(ctx, http.MethodPut, "/config", config, nil)
}

// Delete deletes the connector, if it exists. Its topics and offset stay.
func (c *Connector) Delete(ctx context.Context) error {
	if err := c.call(ctx, http.MethodDelete, "", nil, nil); !hasStatus(err, http.StatusNotFound) {
		return err
	}
	return nil
}

// deleteConnectors frees workers that other clusters go on using.
func (c *Cluster) deleteConnectors() {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	c.mu.Lock()
	connectors := c.connectors
	c.mu.Unlock()
	for _, connector := range connectors {
		if !c.lab.Broker.server.running() || !connector.worker.server.running() {
			continue
		}
		if err := connector.Delete(ctx); err != nil {
			c.lab.cache.Say("could not clean up: %v", err)
		}
	}
}
