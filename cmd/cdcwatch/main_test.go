package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cdcwatch/monitor/model"
)

const password = "hunter2"

// closedPort returns a loopback address at which nothing listens.
func closedPort() string {
	server := httptest.NewServer(nil)
	server.Close()
	return server.Listener.Addr().String()
}

// writeConfig returns the path of a config whose MySQL is down. more continues its cluster.
func writeConfig(t *testing.T, connectAddress, more string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "cdcwatch.yaml")
	text := fmt.Sprintf(`
listen: %s
state_dir: %s
dns: {servers: [%s]}
connect: [{name: main, urls: [http://%s]}]
clusters:
  - name: orders
    master: %s
    user: cdcwatch
    password: %s
%s`, closedPort(), strings.Repeat("state", 30), closedPort(), connectAddress, closedPort(), password, more)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

type result struct {
	code           int
	stdout, stderr string
}

func cdcwatch(t *testing.T, args ...string) result {
	t.Helper()
	var stdout, stderr strings.Builder
	root := newRoot()
	root.SetArgs(args)
	root.SetOut(&stdout)
	root.SetErr(&stderr)
	got := result{execute(t.Context(), root), stdout.String(), stderr.String()}
	if strings.Contains(got.stdout+got.stderr, password) {
		t.Errorf("got %+v, want no password", got)
	}
	return got
}

// wantBlindReport expects the status document of a look that has not reached MySQL.
func wantBlindReport(t *testing.T, got result, code int) {
	t.Helper()
	var report model.Report
	err := json.Unmarshal([]byte(got.stdout), &report)
	if err != nil || got.code != code || len(report.Clusters) != 1 || report.Clusters[0].Master != nil || report.Connectors == nil || report.Findings == nil {
		t.Errorf("got %+v and %v, want exit status %d and a document with one cluster, no master and every list", got, err, code)
	}
}

func TestTroubleExits3(t *testing.T) {
	config := writeConfig(t, closedPort(), "")
	for want, args := range map[string][]string{
		"no such file":              {"check", "--config", config + ".missing"},
		"unknown keys: bogus":       {"check", "--config", writeConfig(t, closedPort(), "bogus: 1")},
		"clusters[0].max_lag":       {"run", "--config", writeConfig(t, closedPort(), "    max_lag: 60")},
		"clusters[0].tls":           {"check", "--config", writeConfig(t, closedPort(), "    tls: {ca_file: none.pem}")},
		"nothing answered":          {"check", "--config", config},
		"no daemon answers":         {"status", "--config", config},
		"cdcwatch check --help":     {"check", "--config", config, "--bogus"},
		"the name of one connector": {"move", "--config", config},
		"is not a gate":             {"move", "--config", config, "orders", "--waive", "all"},
		"no watched connector":      {"move", "--config", config, "orders"},
	} {
		if got := cdcwatch(t, args...); got.code != exitTrouble || !strings.Contains(got.stderr, want) {
			t.Errorf("got %+v, want exit status 3 and %q", got, want)
		}
	}
}

func TestCheckPrintsJSONWhenNothingAnswers(t *testing.T) {
	config := writeConfig(t, closedPort(), "")
	got := cdcwatch(t, "check", "--config", config, "--json")
	wantBlindReport(t, got, exitTrouble)
	if !strings.Contains(got.stdout, `"cannot_observe"`) {
		t.Errorf("got %s, want cannot_observe", got.stdout)
	}
	if files, err := os.ReadDir(filepath.Dir(config)); err != nil || len(files) != 1 {
		t.Errorf("got %v and %v, want no state beside the config", files, err)
	}
}

func TestCheckWarnsWhenOnlyConnectAnswers(t *testing.T) {
	worker := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") }))
	defer worker.Close()
	wantBlindReport(t, cdcwatch(t, "check", "--config", writeConfig(t, worker.Listener.Addr().String(), ""), "--json"), 1)
}

// readiness is a log that is closed once the daemon says that it is watching.
type readiness chan struct{}

func (r readiness) Write(line []byte) (int, error) {
	if slices.Contains(strings.Fields(string(line)), "msg=watching") {
		close(r)
	}
	return len(line), nil
}

func TestDaemon(t *testing.T) {
	d := startReloadable(t, "")
	wantBlindReport(t, cdcwatch(t, "status", "--config", d.path, "--json"), 0)
	if got := cdcwatch(t, "run", "--config", d.path); got.code != exitTrouble || !strings.Contains(got.stderr, "another cdcwatch") {
		t.Errorf("got %+v, want the second daemon refused", got)
	}
	d.save(d.text + "\nmdoe: heal\n")
	if got := cdcwatch(t, "hold", "--config", d.path, "orders", "--for", "1h", "--reason", "typo"); got.code != 0 || !strings.Contains(got.stderr, "no longer valid") {
		t.Errorf("got %+v, want a hold despite the typo, and a warning", got)
	}
}
