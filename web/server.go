// Package web is cdcwatch's HTTP API, and the client that its commands use.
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

	"cdcwatch/configs"
	"cdcwatch/monitor/model"
)

const (
	statusPath = "/api/v1/status"
	socketName = "control.sock"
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
}

// socketPath reaches the socket through an open folder, because a socket's path may have only 107 bytes.
func socketPath(stateDir *os.File) string {
	return fmt.Sprintf("/proc/self/fd/%d/%s", stateDir.Fd(), socketName)
}

// Listen binds the control socket and, unless the config names none, the TCP port. Requests wait until Serve.
// The caller must hold the state folder's lock.
func Listen(daemon Daemon, config *configs.Config, _ *slog.Logger) (_ *Server, err error) {
	address, stateDir := config.Listen, config.StateDir
	s := &Server{listeners: map[net.Listener]*http.Server{}}
	if s.stateDir, err = os.Open(stateDir); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if address != "" {
		public := reads(daemon)
		handleControl(public, daemon, byToken)
		if err := s.bind("tcp", address, public); err != nil {
			return nil, fmt.Errorf("listen: %w", err)
		}
	}
	control := reads(daemon)
	handleControl(control, daemon, unguarded)
	socket := socketPath(s.stateDir)
	_ = os.Remove(socket) // left by a daemon that was killed; binding reports any real trouble
	if err := errors.Join(s.bind("unix", socket, control), os.Chmod(socket, 0o660)); err != nil {
		return nil, fmt.Errorf("the control socket in %s: %w", stateDir, err)
	}
	return s, nil
}

func (s *Server) bind(network, address string, handler http.Handler) error {
	listener, err := new(net.ListenConfig).Listen(context.Background(), network, address)
	if err == nil {
		s.listeners[listener] = &http.Server{Handler: handler, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: time.Minute}
	}
	return err
}

// Serve answers requests until Close.
func (s *Server) Serve() {
	for listener, server := range s.listeners {
		go func() { _ = server.Serve(listener) }() // it returns only when its listener is closed
	}
}

// Close ends all connections.
func (s *Server) Close() {
	for listener, server := range s.listeners {
		_, _ = listener.Close(), server.Close()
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
