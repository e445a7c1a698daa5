// Package web is cdcwatch's HTTP API, and the client that its commands use.
// The TCP listener only reads. Commands go over a Unix socket in the state folder.
package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

const (
	statusPath   = "/api/v1/status"
	commandsPath = "/api/v1/commands"
	keptPath     = "/api/v1/kept"
	socketName   = "control.sock"
)

// Daemon is what the API shows and steers.
type Daemon interface {
	Report() model.Report
	Kept() []model.Kept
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

// Listen binds the control socket and, unless address is empty, the TCP port. Requests wait until Serve.
// The caller must hold the state folder's lock.
func Listen(daemon Daemon, address, stateDir string) (_ *Server, err error) {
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
		if err := s.bind("tcp", address, reads(daemon)); err != nil {
			return nil, fmt.Errorf("listen: %w", err)
		}
	}
	control := reads(daemon)
	control.HandleFunc("POST "+commandsPath, func(w http.ResponseWriter, r *http.Request) { command(daemon, w, r) })
	// Configs say more about a site than its status does, so they stay off the TCP port.
	control.HandleFunc("GET "+keptPath, func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, daemon.Kept()) })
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
	return mux
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	_ = json.NewEncoder(w).Encode(value) // fails only when the client has gone
}

func command(daemon Daemon, w http.ResponseWriter, r *http.Request) {
	var command model.Command
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 64<<10)).Decode(&command)
	if err == nil && !slices.Contains([]model.CommandKind{model.CommandMove, model.CommandAck, model.CommandRestore}, command.Kind) {
		err = fmt.Errorf("%q is not a command", command.Kind)
	}
	if err == nil {
		err = daemon.Command(r.Context(), command)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}
