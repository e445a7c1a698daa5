package lab

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
)

// ConnectWatcher is a running kafka-connect-watcher.
type ConnectWatcher struct{ process *process }

// StartConnectWatcher has the tasks of failed connectors restarted, at the watcher's shortest interval.
// It looks at those whose names match a regular expression.
func (w *Worker) StartConnectWatcher(ctx context.Context, names string) (*ConnectWatcher, error) {
	program, err := w.lab.cache.ConnectWatcher(ctx)
	if err != nil {
		return nil, err
	}
	// Each of its threads spins while it has no work, so more of them only slow each other down.
	program.Env = []string{"CONCURRENT_THREADS=1"}
	base := filepath.Join(w.server.dir, fmt.Sprint("watcher-", w.lab.serial.Add(1)))
	// Its action "restart" would leave a failed task as it is.
	err = replaceFile(base+".yaml", fmt.Sprintf(`watch_interval: 2s
clusters:
  - hostname: lab
    url: %s
    interval: 2s
    evaluation_rules: [{include_regex: [%q], auto_correct_actions: [{action: cycle}]}]
`, w.URL, names))
	if err != nil {
		return nil, err
	}
	started, err := startProcess("kafka-connect-watcher", base+".log", program, "--config-file", base+".yaml")
	if err != nil {
		return nil, err
	}
	w.lab.parts.add(started.kill)
	watcher := &ConnectWatcher{started}
	return watcher, started.waitReady(ctx, func() error {
		scans, _, err := watcher.Work()
		if scans == 0 {
			return errors.Join(errors.New("it has not looked yet"), err)
		}
		return err
	})
}

// Work counts its looks and its restarts so far. It fails if the watcher has not been able to do its job.
func (w *ConnectWatcher) Work() (scans, restarts int, err error) {
	log := w.process.log()
	if w.process.exited() || strings.Contains(log, "Failed to process the cluster") {
		err = w.process.explain(errors.New("kafka-connect-watcher has failed"))
	}
	return strings.Count(log, "Clusters processing finished"), strings.Count(log, "Applied corrective action"), err
}

// Close ends the watcher.
func (w *ConnectWatcher) Close() { w.process.kill() }
