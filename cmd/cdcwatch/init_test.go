package main

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"cdcwatch/configs"
)

// fakeConnect lists a connector for each name, which dials the host that goes with it.
func fakeConnect(dials map[string]string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		list := map[string]any{}
		for name, host := range dials {
			config := map[string]string{"connector.class": "MySqlConnector", "database.hostname": host, "database.user": "debezium", "database.password": password}
			if host, port, err := net.SplitHostPort(host); err == nil {
				config["database.hostname"], config["database.port"] = host, port
			}
			list[name] = map[string]any{"info": map[string]any{"config": config}}
		}
		_ = json.NewEncoder(w).Encode(list)
	})
}

func serveConnect(t *testing.T, dials map[string]string) string {
	worker := httptest.NewServer(fakeConnect(dials))
	t.Cleanup(worker.Close)
	return worker.URL
}

// doorbell counts the connections to its address, and closes them.
func doorbell(t *testing.T) (string, *atomic.Int32) {
	listener := httptest.NewUnstartedServer(nil).Listener
	t.Cleanup(func() { _ = listener.Close() })
	rings := new(atomic.Int32)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			rings.Add(1)
			_ = conn.Close()
		}
	}()
	return listener.Addr().String(), rings
}

func file(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func initArgs(path, url string, more ...string) []string {
	return append([]string{"init", "--config", path, "--connect", url, "--dns", closedPort(), "--listen", closedPort()}, more...)
}

func want(t *testing.T, got result, code int, mentions ...string) {
	t.Helper()
	for _, mention := range mentions {
		if got.code != code || !strings.Contains(got.stdout+got.stderr, mention) {
			t.Fatalf("got %+v, want exit status %d and %q", got, code, mention)
		}
	}
}

func loaded(t *testing.T, path string) *configs.Config {
	t.Helper()
	config, err := configs.Load(path)
	if err == nil {
		err = config.LoadSecrets()
	}
	if text, _ := os.ReadFile(path); err != nil || strings.Contains(string(text), password) {
		t.Fatalf("got %v from\n%s\nwant a config that loads, without a password", err, text)
	}
	return config
}

func TestInitSendsTheLoginOnlyWhereAllowed(t *testing.T) {
	ours, ourRings := doorbell(t)
	theirs, theirRings := doorbell(t)
	dir := t.TempDir()
	path := filepath.Join(dir, "cdcwatch.yaml")
	args := initArgs(path, serveConnect(t, map[string]string{"orders": ours, "stranger": theirs}), "--password-file", file(t, filepath.Join(dir, "pass"), password))
	want(t, cdcwatch(t, args...), exitTrouble, ours, theirs, "stranger", "--login-to")
	if exists(path) || ourRings.Load()+theirRings.Load() > 0 {
		t.Fatal("init went ahead unconfirmed")
	}
	want(t, cdcwatch(t, append(args, "--login-to", ours)...), 0, "Left out: "+theirs, "GUESSED")
	if clusters := loaded(t, path).Clusters; len(clusters) != 1 || clusters[0].Master != ours || clusters[0].Password != password || ourRings.Load() == 0 {
		t.Errorf("got %+v and %d connections, want one cluster that was tried", clusters, ourRings.Load())
	}
	if want(t, cdcwatch(t, "doctor", "--config", path), 1, "unmatched_connector"); theirRings.Load() > 0 {
		t.Error("the stranger's host was dialled")
	}
}

func TestInitKeepsOutsideTextOutOfTheConfig(t *testing.T) {
	const hostile = "a[*\"\nmode: heal\u2028\x1b[2J #"
	path := filepath.Join(t.TempDir(), "site.yaml")
	url := serveConnect(t, map[string]string{
		hostile: "${env:HOST}", hostile + "2": "Orders-Master.test", "3": "orders-slave.test", hostile + "4": "root:" + password + "@db:x", "5": "db\nmode",
	})
	got := cdcwatch(t, initArgs(path, strings.TrimPrefix(url, "http://")+"/")...)
	if want(t, got, 0, "by their spelling", "no MySQL password yet", "placeholder for database.hostname", "Left out: 5"); strings.Contains(got.stdout, "\x1b") {
		t.Errorf("got an escape in %q", got.stdout)
	}
	want(t, cdcwatch(t, "validate", "--config", path), exitTrouble, "site-mysql.pass")
	want(t, cdcwatch(t, "validate", "--config", path, "--no-secrets"), 0, "not checked")

	// The operator does as the config says.
	file(t, filepath.Join(filepath.Dir(path), "site-mysql.pass"), "007\r\n")
	text, _ := os.ReadFile(path)
	file(t, path, strings.NewReplacer("# connectors:", "connectors:", "#   - match", "  - match", "#     hostname:", "    hostname: orders-master.test").Replace(string(text)))
	config := loaded(t, path)
	if c := config.Clusters; config.Mode.Heals() || len(c) != 1 || c[0].Name != "orders" || c[0].Replica != "orders-slave.test:3306" || c[0].Password != "007" ||
		config.OverrideFor(hostile).Hostname == "" || config.OverrideFor(hostile+"2").Hostname != "" {
		t.Errorf("got %+v from\n%s", config, text)
	}
}

func TestInitOverwritesNothingUnasked(t *testing.T) {
	path := file(t, filepath.Join(t.TempDir(), "cdcwatch.yaml"), "# from the package")
	args := initArgs(path, serveConnect(t, nil), "--mysql", "first.test")
	want(t, cdcwatch(t, args...), 0, "Wrote "+path)
	want(t, cdcwatch(t, append(args, "--mysql", "second.test")...), exitTrouble, "--force")
	if text, _ := os.ReadFile(path); !strings.HasPrefix(string(text), "# from the package\n") || strings.Contains(string(text), "second") {
		t.Errorf("got\n%s", text)
	}
	want(t, cdcwatch(t, append(args, "--mysql", "second.test", "--force")...), 0, "Cluster second")
}

func TestInitRefusals(t *testing.T) {
	path, url := filepath.Join(t.TempDir(), "new", "cdcwatch.yaml"), serveConnect(t, map[string]string{"a": "db.test"})
	for mention, args := range map[string][]string{
		"--connect http://":       {"init", "--config", path},
		"no Debezium connector":   initArgs(path, serveConnect(t, nil)),
		"placeholder":             initArgs(path, serveConnect(t, map[string]string{"a": "${env:HOST}"})),
		"connection refused":      initArgs(path, closedPort()),
		"holds a login":           initArgs(path, "http://me:"+password+"@"+closedPort()),
		"start the URL with http": initArgs(path, strings.Replace(url, "http", "https", 1)),
		"allows no name":          initArgs(path, url, "--login-to", "*.internal"),
		"no such file":            initArgs(path, url, "--login-to", "*", "--password-file", password),
		"not a plain file":        initArgs(t.TempDir(), url),
	} {
		if got := cdcwatch(t, args...); got.code != exitTrouble || !strings.Contains(strings.ToLower(got.stderr), strings.ToLower(mention)) || exists(filepath.Dir(path)) {
			t.Errorf("got %+v, want exit status 3, %q and no file", got, mention)
		}
	}
}

func TestInitWithTLSAndALoginToConnect(t *testing.T) {
	worker := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, given, _ := r.BasicAuth(); user != "no" || given != password {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		fakeConnect(map[string]string{"a": "db.test"}).ServeHTTP(w, r)
	}))
	defer worker.Close()
	t.Chdir(t.TempDir())
	file(t, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: worker.Certificate().Raw})))
	path := filepath.Join(t.TempDir(), "cdcwatch.yaml")
	args := initArgs(path, worker.URL, "--password-file", file(t, "pass", password), "--login-to", "*", "--mysql-tls")
	want(t, cdcwatch(t, args...), exitTrouble, "--connect-ca-file")
	args = append(args, "--connect-ca-file", "ca.pem")
	want(t, cdcwatch(t, args...), exitTrouble, "HTTP 401", "--connect-user")
	want(t, cdcwatch(t, append(args, "--connect-user", "no", "--connect-password-file", "pass")...), 0, "Wrote")

	t.Chdir(t.TempDir())
	if want(t, cdcwatch(t, "doctor", "--config", path), 1, "lists 1 connectors"); loaded(t, path).Clusters[0].TLS == nil {
		t.Error("got no TLS to MySQL")
	}
}

func TestTheServiceGetsACopyOfAPasswordFile(t *testing.T) {
	s, name := setup{folder: folder{path: configs.SystemPath}}, file(t, filepath.Join(t.TempDir(), "pass"), password)
	if _, err := s.readSecret(&name, "mysql.pass"); err != nil || name != "mysql.pass" || s.secrets["/etc/cdcwatch/mysql.pass"] != password {
		t.Errorf("got %v and the file %s, want the password kept beside the config", err, name)
	}
}

// pty returns the two ends of a terminal.
func pty(t *testing.T) (person, program *os.File) {
	t.Helper()
	person, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	_ = unix.IoctlSetPointerInt(int(person.Fd()), unix.TIOCSPTLCK, 0) // the open below reports a failure
	number, _ := unix.IoctlGetInt(int(person.Fd()), unix.TIOCGPTN)
	if program, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = person.Close(), program.Close() })
	return person, program
}

// atTerminal runs a command, and types each answer after the prompt that precedes it. It returns what the screen showed.
func atTerminal(t *testing.T, args []string, talk ...string) result {
	person, program := pty(t)
	root, exited := newRoot(), make(chan int, 1)
	root.SetArgs(args)
	root.SetIn(program)
	root.SetOut(program)
	root.SetErr(program)
	go func() {
		exited <- execute(t.Context(), root)
		_ = program.Close()
	}()
	var screen strings.Builder
	for _, err := io.CopyN(&screen, person, 1); err == nil; _, err = io.CopyN(&screen, person, 1) {
		if len(talk) > 0 && strings.HasSuffix(screen.String(), talk[0]) {
			_, _ = person.WriteString(talk[1])
			talk = talk[2:]
		}
	}
	return result{code: <-exited, stdout: screen.String()}
}

func TestInitAsksAtATerminal(t *testing.T) {
	const typed = " p@ss:w/rd#é"
	host, rings := doorbell(t)
	path := filepath.Join(t.TempDir(), "cdcwatch.yaml")
	args, kept := initArgs(path, serveConnect(t, map[string]string{"orders": host})), filepath.Join(filepath.Dir(path), "mysql.pass")
	want(t, atTerminal(t, args, "[y/N] ", "\r"), exitTrouble, host, "no login was sent")
	if want(t, atTerminal(t, args, "[y/N] ", "y\r", "later): ", "half\x03"), exitTrouble, "interrupted"); rings.Load() > 0 || exists(path) {
		t.Fatal("init went ahead")
	}
	for _, args := range [][]string{args, append(args, "--force")} {
		got := atTerminal(t, args, "[y/N] ", "Y\r", "later): ", typed+"\r")
		want(t, got, 0, "Wrote "+kept)
		if info, err := os.Stat(kept); err != nil || info.Mode() != 0o600 || strings.Contains(got.stdout, "w/rd") || loaded(t, path).Clusters[0].Password != typed {
			t.Errorf("got %v, %v and %q, want the password unchanged in a private file, and not shown", info, err, got.stdout)
		}
		want(t, cdcwatch(t, "doctor", "--config", path), 1, "begins or ends with a space")
		if err := os.Chmod(kept, 0o644); err != nil {
			t.Fatal(err)
		}
	}
}
