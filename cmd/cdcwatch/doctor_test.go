package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDoctorTriesEveryURL(t *testing.T) {
	locked := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	defer locked.Close()
	good, dead := strings.TrimPrefix(serveConnect(t, nil), "http://"), closedPort()
	config := writeConfig(t, good+", http://"+dead+", "+locked.URL, "    replica: db.test")
	got := cdcwatch(t, "doctor", "--config", config)
	want(t, got, 1, "OK   main: http://"+good, "FAIL main: http://"+dead+": connection refused", "HTTP 403\n     fix: Set user",
		"no DNS server answers for db.test", "cannot be read: connection refused", "can be written", "To fix: 4.")
	if files, err := os.ReadDir(filepath.Dir(config)); err != nil || len(files) != 1 {
		t.Errorf("got %v and %v, want nothing made beside the config", files, err)
	}
}

func TestDoctorChecksThisHost(t *testing.T) {
	url, path := serveConnect(t, nil), filepath.Join(t.TempDir(), "cdcwatch.yaml")
	file(t, path, "{listen: "+strings.TrimPrefix(url, "http://")+", state_dir: cdcwatch.yaml/state, connect: [{name: main, urls: ["+url+"]}], clusters: [{name: a, master: "+closedPort()+", user: u}]}")
	want(t, cdcwatch(t, "doctor", "--config", path), 1, "FAIL this host: state_dir cannot be written", "address already in use\n     fix: Set listen")
}

func TestReadersWithoutConnect(t *testing.T) {
	master := closedPort()
	path := file(t, filepath.Join(t.TempDir(), "cdcwatch.yaml"),
		"{listen: "+closedPort()+", state_dir: state, clusters: [{name: a, master: "+master+", user: u, readers: [{name: maxwell, user: m, dials: "+master+"}]}]}")
	want(t, cdcwatch(t, "doctor", "--config", path), 1, "Tips: 0. To fix: 1.")
	want(t, cdcwatch(t, "explain", "--config", path, "maxwell"), 0, "may be reading "+master, "Its policy is master", "topology")
}

func TestValidate(t *testing.T) {
	config := writeConfig(t, closedPort(), "api: {web_config: web.yaml}")
	want(t, cdcwatch(t, "validate", "--config", config), exitTrouble, "api.web_config", "no such file")
	want(t, cdcwatch(t, "validate", "--config", config, "--no-secrets"), 0, "is valid")
	web := file(t, filepath.Join(filepath.Dir(config), "web.yaml"), "basic_auth_users: {me: "+password+"}")
	want(t, cdcwatch(t, "validate", "--config", config), exitTrouble, "api.web_config")
	file(t, web, "http_server_config: {http2: false}")
	want(t, cdcwatch(t, "validate", "--config", config), 0, "is valid")
}

// A script must not take a bad config for a document without findings.
func TestBadConfigPrintsNoJSON(t *testing.T) {
	config := writeConfig(t, closedPort(), "bogus: 1")
	for _, command := range []string{"check", "status", "doctor"} {
		got := cdcwatch(t, command, "--config", config, "--json")
		if want(t, got, exitTrouble, "unknown keys: bogus"); got.stdout != "" {
			t.Errorf("%s: got %q on standard output", command, got.stdout)
		}
	}
}
