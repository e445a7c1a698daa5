// Package web serves cdcwatch's HTTP API, its page and its metrics, and has the client that its commands use.
// Commands go over a Unix socket in the state folder. The TCP listener takes them only with a token.
package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	toolkit "github.com/prometheus/exporter-toolkit/web"

	"cdcwatch/configs"
	"cdcwatch/monitor/model"
	"cdcwatch/web/metrics"
	"cdcwatch/web/page"
)

const (
	statusPath = "/api/v1/status"
	socketName = "control.sock"

	readTimeout  = 10 * time.Second
	writeTimeout = 30 * time.Second
)

// Daemon is what the API shows and steers. None of it may be called before Serve.
type Daemon interface {
	Report() model.Report
	Kept() []model.Kept
	History(filter model.RecordFilter) ([]model.Record, error)
	Tallies() map[model.Tally]uint64
	// Alive says why not everything is being watched, or is nil.
	Alive() error
	// Token is empty when the TCP listener takes no commands.
	Token() string
	Command(ctx context.Context, command model.Command) error
}

// Server holds the listeners.
type Server struct {
	listeners map[net.Listener]*http.Server
	stateDir  *os.File
	log       *slog.Logger
	// ready is closed by Serve.
	ready chan struct{}
}

// socketPath reaches the socket through an open folder, because a socket's path may have only 107 bytes.
func socketPath(stateDir *os.File) string {
	return fmt.Sprintf("/proc/self/fd/%d/%s", stateDir.Fd(), socketName)
}

// Validate reads api.web_config and the certificates that it names.
func Validate(config *configs.Config) error {
	if err := toolkit.Validate(config.API.WebConfig); err != nil {
		return fmt.Errorf("api.web_config: %s: %w", config.API.WebConfig, err)
	}
	return nil
}

// Listen binds the control socket and, unless the config names none, the TCP port.
// Requests wait until Serve, except those for health. The caller must hold the state folder's lock.
func Listen(daemon Daemon, config *configs.Config, log *slog.Logger) (_ *Server, err error) {
	s := &Server{listeners: map[net.Listener]*http.Server{}, log: log, ready: make(chan struct{})}
	if s.stateDir, err = os.Open(config.StateDir); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if config.Listen != "" {
		if err := s.listenTCP(daemon, config); err != nil {
			return nil, err
		}
	}
	if err := s.listenControl(daemon); err != nil {
		return nil, fmt.Errorf("the control socket in %s: %w", config.StateDir, err)
	}
	return s, nil
}

func (s *Server) listenTCP(daemon Daemon, config *configs.Config) error {
	if err := Validate(config); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", config.Listen)
	if err != nil {
		return fmt.Errorf("listen: %w", err)
	}
	mux := reads(daemon)
	handleControl(mux, daemon, byToken)
	mux.Handle("GET /metrics", metrics.Handler(daemon, s.log))
	page.Handle(mux, daemon, writeJSON)
	handler := s.withHealth(daemon, mux)
	if listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		handler = localOnly(config.Listen, handler)
	}
	s.start(listener, handler, func(server *http.Server, listener net.Listener) error {
		return toolkit.Serve(listener, server, &toolkit.FlagConfig{WebConfigFile: &config.API.WebConfig}, s.log)
	})
	return nil
}

func (s *Server) listenControl(daemon Daemon) error {
	socket := socketPath(s.stateDir)
	_ = os.Remove(socket) // left by a daemon that was killed; binding reports any real trouble
	listener, err := new(net.ListenConfig).Listen(context.Background(), "unix", socket)
	if err != nil {
		return err
	}
	mux := reads(daemon)
	handleControl(mux, daemon, unguarded)
	s.start(listener, s.withHealth(daemon, mux), (*http.Server).Serve)
	return os.Chmod(socket, 0o660)
}

func (s *Server) start(listener net.Listener, handler http.Handler, serve func(*http.Server, net.Listener) error) {
	server := &http.Server{Handler: handler, ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: time.Minute}
	s.listeners[listener] = server
	go func() {
		if err := serve(server, listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("not listening", "address", listener.Addr(), "error", err)
			_ = listener.Close() // so that clients are refused and do not hang
		}
	}()
}

// Serve lets requests through to the daemon, until Close.
func (s *Server) Serve() { close(s.ready) }

// Close ends all connections.
func (s *Server) Close() {
	for listener, server := range s.listeners {
		_, _ = server.Close(), listener.Close()
	}
	_ = s.stateDir.Close()
}

func reads(daemon Daemon) *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+statusPath, func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, daemon.Report()) })
	mux.HandleFunc("GET "+historyPath, func(w http.ResponseWriter, r *http.Request) { history(daemon, w, r) })
	return mux
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	_ = json.NewEncoder(w).Encode(value) // fails only when the client has gone
}
