package web

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"cdcwatch/configs"
	"cdcwatch/monitor/model"
)

// fakeDaemon takes commands about the connector orders.
type fakeDaemon chan model.Command

func (fakeDaemon) Kept() []model.Kept { return []model.Kept{{Name: "orders-cdc"}} }

func (fakeDaemon) Report() model.Report {
	return model.Report{Time: time.Now(), Clusters: []model.ClusterReport{{Name: "shop"}}}
}

func (fakeDaemon) History(model.RecordFilter) ([]model.Record, error) { return nil, nil }
func (fakeDaemon) Tallies() map[model.Tally]uint64                    { return nil }
func (fakeDaemon) Alive() error                                       { return nil }
func (fakeDaemon) Token() string                                      { return "" }

func (d fakeDaemon) Command(_ context.Context, command model.Command) error {
	if command.Name != "orders" {
		return errors.New("no such connector")
	}
	d <- command
	return nil
}

func listen(t *testing.T, daemon Daemon, config *configs.Config) (server *Server, address string) {
	t.Helper()
	config.Listen = "127.0.0.1:0"
	server, err := Listen(daemon, config, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	for listener := range server.listeners {
		if listener.Addr().Network() == "tcp" {
			address = listener.Addr().String()
		}
	}
	return server, address
}

func start(t *testing.T, stateDir string) (daemon fakeDaemon, server *Server, address string) {
	t.Helper()
	daemon = make(fakeDaemon, 1)
	server, address = listen(t, daemon, &configs.Config{StateDir: stateDir})
	server.Serve()
	return daemon, server, address
}

func wantReport(t *testing.T, client *Client) {
	t.Helper()
	if got, err := client.Report(t.Context()); err != nil || got.Clusters[0].Name != "shop" {
		t.Errorf("got %v and %v, want the daemon's report", got, err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestPortTakesNoCommands(t *testing.T) {
	daemon, _, address := start(t, t.TempDir())
	wantReport(t, Reader(address))
	wantError(t, Reader(address).Command(t.Context(), model.Command{Kind: model.CommandMove, Name: "orders"}), "only reads")
	if len(daemon) > 0 {
		t.Errorf("the daemon got %v", <-daemon)
	}
}

func TestCommandsInALongStateDir(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("long ", 40))
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	daemon, _, _ := start(t, dir)
	client, want := Controller(dir), model.Command{Kind: model.CommandMove, By: "dba", Name: "orders", Waive: []model.Gate{model.GateLag}}
	wantReport(t, client)
	if err := client.Command(t.Context(), want); err != nil {
		t.Fatal(err)
	}
	if got := <-daemon; !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
	for want, command := range map[string]model.Command{
		"no such connector": {Kind: model.CommandAck, Name: "other"},
		"is not a gate":     {Kind: model.CommandMove, Name: "orders", Waive: []model.Gate{"all"}},
		"too large":         {Kind: model.CommandMove, Name: strings.Repeat("x", 65<<10)},
	} {
		wantError(t, client.Command(t.Context(), command), want)
	}
}

func TestLifeOfTheSocket(t *testing.T) {
	dir := t.TempDir()
	socket := filepath.Join(dir, socketName)
	if err := os.WriteFile(socket, nil, 0o600); err != nil { // as a killed daemon leaves it
		t.Fatal(err)
	}
	_, server, _ := start(t, dir)
	if info, err := os.Stat(socket); err != nil || info.Mode() != fs.ModeSocket|0o660 {
		t.Errorf("got %v and %v, want a socket for its owner and group", info, err)
	}
	server.Close()
	if _, err := Controller(dir).Report(t.Context()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v, want the socket gone", err)
	}
}

func TestPortInUse(t *testing.T) {
	daemon, _, address := start(t, t.TempDir())
	_, err := Listen(daemon, &configs.Config{Listen: address, StateDir: t.TempDir()}, slog.New(slog.DiscardHandler))
	wantError(t, err, "address already in use")
}

func TestAnotherProgramAtThePort(t *testing.T) {
	for name, status := range map[string]int{"succeeds": http.StatusOK, "has no such page": http.StatusNotFound, "speaks TLS": http.StatusBadRequest} {
		t.Run(name, func(t *testing.T) {
			other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "{}", status) }))
			defer other.Close()
			_, err := Reader(other.Listener.Addr().String()).Report(t.Context())
			wantError(t, err, "is not cdcwatch")
		})
	}
}
