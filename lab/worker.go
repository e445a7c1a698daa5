package lab

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

// WorkerOptions configure a Connect worker.
type WorkerOptions struct {
	// NameCache keeps the JVM's default cache of looked-up names, of 30 s.
	NameCache bool
	// FlushInterval is how often offsets are committed. Zero keeps Connect's 60 s.
	FlushInterval time.Duration
	// Join is a worker whose Connect cluster this one joins. With nil it starts its own.
	Join *Worker
}

// Worker is a Kafka Connect worker with the Debezium plugin.
type Worker struct {
	// URL is the root of its REST API.
	URL string

	lab     *Lab
	group   string
	process *process
}

// StartWorker starts another worker on the lab's broker.
func (l *Lab) StartWorker(ctx context.Context, options WorkerOptions) (*Worker, error) {
	name := fmt.Sprintf("connect-%d", l.serial.Add(1))
	w := &Worker{URL: "http://" + FreeAddress(), lab: l, group: name}
	if options.Join != nil {
		w.group = options.Join.group
	}
	dir := filepath.Join(l.dir, name)
	config, security := filepath.Join(dir, "worker.properties"), filepath.Join(dir, "java.security")
	var nameCache string
	if !options.NameCache {
		// These are security properties: the JVM ignores them as -D options.
		nameCache = "networkaddress.cache.ttl=0\nnetworkaddress.cache.negative.ttl=0\n"
	}
	err := errors.Join(os.Mkdir(dir, 0o700), replaceFile(config, w.config(options)), replaceFile(security, nameCache))
	if err != nil {
		return nil, err
	}
	w.process, err = startProcess("worker "+name, filepath.Join(dir, "log"), l.programs.java, javaArgs(l.programs.workerJars,
		"-Djava.io.tmpdir="+dir,
		"-Djava.security.properties="+security,
		"-Djdk.net.hosts.file="+l.DNS.hostsFile,
		"-Dorg.slf4j.simpleLogger.log.io.debezium=info",
		"org.apache.kafka.connect.cli.ConnectDistributed", config)...)
	if err != nil {
		return nil, err
	}
	l.parts.add(w.Kill)
	if err := w.process.waitReady(ctx, func() error { return w.request(ctx, http.MethodGet, "/health", nil, nil) }); err != nil {
		w.Kill()
		return nil, err
	}
	return w, nil
}

func (w *Worker) config(options WorkerOptions) string {
	config := fmt.Sprintf(`bootstrap.servers=%[1]s
listeners=%[2]s
plugin.path=%[3]s
group.id=%[4]s
config.storage.topic=%[4]s-configs
config.storage.replication.factor=1
offset.storage.topic=%[4]s-offsets
offset.storage.replication.factor=1
offset.storage.partitions=1
status.storage.topic=%[4]s-status
status.storage.replication.factor=1
status.storage.partitions=1
key.converter=org.apache.kafka.connect.json.JsonConverter
key.converter.schemas.enable=false
value.converter=org.apache.kafka.connect.json.JsonConverter
value.converter.schemas.enable=false
config.providers=file
config.providers.file.class=org.apache.kafka.common.config.provider.FileConfigProvider
`, w.lab.Broker.Address, w.URL, w.lab.programs.pluginJars, w.group)
	if !w.lab.Versions.debezium1() {
		config += "plugin.discovery=service_load\n" // saves scanning every class
	}
	if options.FlushInterval > 0 {
		config += fmt.Sprintf("offset.flush.interval.ms=%d\n", options.FlushInterval.Milliseconds())
	}
	return config
}

// Kill ends the worker with SIGKILL, so it commits nothing and does not leave its group.
func (w *Worker) Kill() { w.process.kill() }

// Close shuts the worker down in good order, and kills it if that takes more than 15 s.
func (w *Worker) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Second)
	defer cancel()
	_ = w.process.terminate(ctx) // a JVM reports SIGTERM as a failure
}

// Log returns what the worker has logged: warnings, and Debezium's information.
func (w *Worker) Log() string { return w.process.log() }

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
