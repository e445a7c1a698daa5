package lab

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"time"
)

// WorkerOptions configure a Connect worker.
type WorkerOptions struct {
	// NameCache keeps the JVM's default cache of looked-up names, of 30 s.
	NameCache bool
	// FlushInterval is how often offsets are committed. Zero keeps Connect's 60 s.
	FlushInterval time.Duration
	// Impatient gives out the tasks of a worker that has left at once, and not after Connect's five minutes.
	Impatient bool
	// Join is a worker whose Connect cluster this one joins. With nil it starts its own.
	Join *Worker
}

// Worker is a Kafka Connect worker with the Debezium plugin.
type Worker struct {
	// URL is the root of its REST API.
	URL string
	// OffsetsTopic, ConfigsTopic and StatusTopic are where its Connect cluster keeps its state.
	OffsetsTopic, ConfigsTopic, StatusTopic string

	lab     *Lab
	group   string
	options WorkerOptions
	server  *javaServer
}

// StartWorker starts another worker on the lab's Kafka.
func (l *Lab) StartWorker(ctx context.Context, options WorkerOptions) (*Worker, error) {
	name := fmt.Sprintf("connect-%d", l.serial.Add(1))
	server, err := l.newJavaServer(name)
	if err != nil {
		return nil, err
	}
	w := &Worker{URL: "http://" + FreeAddress(), lab: l, group: name, options: options, server: server}
	if options.Join != nil {
		w.group = options.Join.group
	}
	w.OffsetsTopic, w.ConfigsTopic, w.StatusTopic = w.group+"-offsets", w.group+"-configs", w.group+"-status"
	if err := w.start(ctx); err != nil {
		return nil, err
	}
	return w, nil
}

// Restart kills the worker if it still runs, and starts it again with the same URL and group.
// For a clean restart call Close first. That is quicker, as the group need not wait for the dead member.
func (w *Worker) Restart(ctx context.Context) error {
	w.Kill()
	return w.start(ctx)
}

func (w *Worker) start(ctx context.Context) error {
	config, security := filepath.Join(w.server.dir, "worker.properties"), filepath.Join(w.server.dir, "java.security")
	var nameCache string
	if !w.options.NameCache {
		// These are security properties: the JVM ignores them as -D options.
		nameCache = "networkaddress.cache.ttl=0\nnetworkaddress.cache.negative.ttl=0\n"
	}
	if err := errors.Join(replaceFile(config, w.config()), replaceFile(security, nameCache)); err != nil {
		return err
	}
	err := w.server.launch(w.lab.programs.workerJars,
		"-Djava.security.properties="+security,
		"-Dorg.slf4j.simpleLogger.log.io.debezium=info",
		"org.apache.kafka.connect.cli.ConnectDistributed", config)
	if err != nil {
		return err
	}
	if err = w.server.current().waitReady(ctx, func() error { return w.request(ctx, http.MethodGet, "/health", nil, nil) }); err != nil {
		w.Kill()
	}
	return err
}

func (w *Worker) config() string {
	config := fmt.Sprintf(`bootstrap.servers=%[1]s
listeners=%[2]s
plugin.path=%[3]s
group.id=%[4]s
config.storage.topic=%[5]s
config.storage.replication.factor=%[8]d
offset.storage.topic=%[6]s
offset.storage.replication.factor=%[8]d
offset.storage.partitions=1
status.storage.topic=%[7]s
status.storage.replication.factor=%[8]d
status.storage.partitions=1
key.converter=org.apache.kafka.connect.json.JsonConverter
key.converter.schemas.enable=false
value.converter=org.apache.kafka.connect.json.JsonConverter
value.converter.schemas.enable=false
config.providers=file
config.providers.file.class=org.apache.kafka.common.config.provider.FileConfigProvider
`, w.lab.bootstrapServers(), w.URL, w.lab.programs.pluginJars, w.group,
		w.ConfigsTopic, w.OffsetsTopic, w.StatusTopic, len(w.lab.Brokers))
	if !w.lab.Versions.debezium1() {
		config += "plugin.discovery=service_load\n" // saves scanning every class
	}
	if w.options.FlushInterval > 0 {
		config += fmt.Sprintf("offset.flush.interval.ms=%d\n", w.options.FlushInterval.Milliseconds())
	}
	if w.options.Impatient {
		config += "scheduled.rebalance.max.delay.ms=0\n"
	}
	return config
}

// Kill ends the worker with SIGKILL, so it commits nothing and does not leave its group.
func (w *Worker) Kill() { w.server.current().kill() }

// Close shuts the worker down in good order, and kills it if that takes more than 15 s.
func (w *Worker) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Second)
	defer cancel()
	_ = w.server.shutdown(ctx)
}

// Create creates a connector from the body of POST /connectors.
func (w *Worker) Create(ctx context.Context, body any) error {
	return w.call(ctx, http.MethodPost, "/connectors", body, nil)
}

// Log returns what the worker has logged: warnings, and Debezium's information.
func (w *Worker) Log() string { return w.server.current().log() }

// restError is an answer of Connect other than 2xx.
type restError struct {
	status int
	body   string
}

func (e restError) Error() string { return fmt.Sprintf("%d %s", e.status, e.body) }

func hasStatus(err error, status int) bool {
	var refusal restError
	return errors.As(err, &refusal) && refusal.status == status
}

// call is request, but waits out the refusals that a rebalance causes.
func (w *Worker) call(ctx context.Context, method, path string, body, answer any) error {
	return Until(ctx, method+" "+path, func() (bool, error) {
		err := w.request(ctx, method, path, body, answer)
		return !hasStatus(err, http.StatusConflict) && !hasStatus(err, http.StatusInternalServerError), err
	})
}

// request sends body and decodes into answer, both as JSON. Either may be nil.
func (w *Worker) request(ctx context.Context, method, path string, body, answer any) error {
	var payload bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&payload).Encode(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, w.URL+path, &payload)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Close = true // a kept connection could be closed by the worker just as it is reused
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode >= http.StatusMultipleChoices:
		return restError{response.StatusCode, string(text)}
	case answer == nil:
		return nil
	}
	return json.Unmarshal(text, answer)
}
