package web

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"cdcwatch/configs"
	"cdcwatch/monitor/model"
)

// request returns the status and the body, as in "200 ok".
func request(client *http.Client, url, host string) string {
	r, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return err.Error()
	}
	r.Host = host
	response, err := client.Do(r)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

func wantAnswer(t *testing.T, got, want string) {
	t.Helper()
	if !strings.HasPrefix(got, want) {
		t.Errorf("got %.200q, want %q", got, want)
	}
}

// startingDaemon fails the test if it is asked too soon.
type startingDaemon struct {
	fakeDaemon
	t             *testing.T
	served, stuck atomic.Bool
}

func (d *startingDaemon) Alive() error {
	if d.Report(); d.stuck.Load() {
		return errors.New("the loop of shop has stood still")
	}
	return nil
}

func (d *startingDaemon) Report() model.Report {
	if !d.served.Load() {
		d.t.Error("the daemon was asked before Serve")
	}
	return d.fakeDaemon.Report()
}

func TestHealthFromStartToStandstill(t *testing.T) {
	daemon := &startingDaemon{t: t}
	server, address := listen(t, daemon, &configs.Config{StateDir: t.TempDir()})
	get := func(path string) string { return request(http.DefaultClient, "http://"+address+path, "") }
	early := make(chan string)
	go func() { early <- get(statusPath) }()
	wantAnswer(t, get("/healthz"), "200 ok")
	wantAnswer(t, get("/readyz"), "503 the first look")

	daemon.served.Store(true)
	server.Serve()
	wantAnswer(t, <-early, "200 {")
	wantAnswer(t, get("/readyz"), "200 ok")

	daemon.stuck.Store(true)
	wantAnswer(t, get("/healthz"), "503 the loop of shop")
	wantAnswer(t, get("/readyz"), "503 the loop of shop")
	if !strings.Contains(get("/metrics"), "\ncdcwatch_healthy 0\n") || !strings.Contains(get("/page/view"), "the loop of shop") {
		t.Error("the metrics or the page hide the standstill")
	}
}

func TestLoopbackRefusesForeignHosts(t *testing.T) {
	_, _, address := start(t, t.TempDir())
	for want, hosts := range map[string][]string{
		"200": {address, "localhost", "LocalHost.:8080", "[::1]:9877", "127.0.0.2"},
		"403": {"evil.example", "evil.example:9877", "localhost.evil.example", "127.0.0.1.evil.example", "192.0.2.1:9877", ":9877"},
	} {
		for _, host := range hosts {
			for _, path := range []string{"/", "/metrics", "/healthz", statusPath} {
				wantAnswer(t, host+" "+request(http.DefaultClient, "http://"+address+path, host), host+" "+want)
			}
		}
	}
}

func TestLoopbackAnswersToItsOwnNameAndToNone(t *testing.T) {
	for _, host := range []string{"OPS-1:9877", ""} {
		r, w := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
		r.Host = host
		if localOnly("ops-1:9877", http.NotFoundHandler()).ServeHTTP(w, r); w.Code != http.StatusNotFound {
			t.Errorf("%q got %d, want it let through", host, w.Code)
		}
	}
}

func writeWebConfig(t *testing.T, files map[string]string) *configs.Config {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return &configs.Config{Listen: "127.0.0.1:0", StateDir: dir, API: configs.API{WebConfig: filepath.Join(dir, "web.yaml")}}
}

func TestTLSAndPasswords(t *testing.T) {
	issuer := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts it
	defer issuer.Close()
	key, keyErr := x509.MarshalPKCS8PrivateKey(issuer.TLS.Certificates[0].PrivateKey)
	hash, err := bcrypt.GenerateFromPassword([]byte("007"), bcrypt.MinCost)
	if err := errors.Join(keyErr, err); err != nil {
		t.Fatal(err)
	}
	config := writeWebConfig(t, map[string]string{
		"cert.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw})),
		"key.pem":  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
		"web.yaml": "\uFEFFtls_server_config: {cert_file: cert.pem, key_file: key.pem}\r\nbasic_auth_users:\r\n  DBA: " + string(hash) + "\r\n",
	})
	server, address := listen(t, make(fakeDaemon), config)
	server.Serve()
	for _, path := range []string{"/", "/metrics", "/healthz", "/page/view", statusPath} {
		for front, want := range map[string]string{"https://DBA:007@": "200", "https://DBA:7@": "401", "https://": "401"} {
			wantAnswer(t, request(issuer.Client(), front+address+path, ""), want)
		}
	}
	if got := request(issuer.Client(), "http://DBA:007@"+address, ""); strings.HasPrefix(got, "200") {
		t.Error("it answers without TLS")
	}
	wantReport(t, Controller(config.StateDir))
}

func TestBadWebConfigStopsTheStart(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"no such file":    {},
		"basic_auth_user": {"web.yaml": "basic_auth_user: {}"},
		"bcrypt":          {"web.yaml": "basic_auth_users: {dba: plain}"},
		"gone.pem":        {"web.yaml": "tls_server_config: {cert_file: gone.pem, key_file: gone.pem}"},
	} {
		_, err := Listen(make(fakeDaemon), writeWebConfig(t, files), slog.New(slog.DiscardHandler))
		wantError(t, err, "api.web_config")
		wantError(t, err, want)
	}
}
