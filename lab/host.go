package lab

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Host is one MySQL or MariaDB server.
type Host struct {
	IP string
	// ID is its server_uuid, or on MariaDB its server_id.
	ID       string
	ServerID uint32

	cluster *Cluster
	dialect dialect
	dir     string
	args    []string

	mu      sync.Mutex
	process *process
	frozen  bool
	// handover is where its successor's binlog stood. It is set from when the host loses the master
	// role until it follows another host.
	handover *position
}

// Address returns the host's ip:port.
func (h *Host) Address() string { return net.JoinHostPort(h.IP, strconv.Itoa(h.cluster.Port)) }

// String returns the host's address.
func (h *Host) String() string { return h.Address() }

func (h *Host) dataDir() string { return filepath.Join(h.dir, "data") }

func (h *Host) create(ctx context.Context) (err error) {
	if err := os.CopyFS(h.dataDir(), os.DirFS(h.cluster.lab.programs.dataTemplate)); err != nil {
		return err
	}
	if err := h.Start(ctx); err != nil {
		return err
	}
	identity := "SELECT @@server_uuid"
	if h.dialect.MariaDB {
		identity = "SELECT @@server_id"
	}
	h.ID, err = h.Value(ctx, identity)
	return err
}

// Start starts a host that is down, with extra mysqld arguments for this run. A replica comes back
// read-only and replicating. A host that went down as the master comes back writable.
func (h *Host) Start(ctx context.Context, extraArgs ...string) error {
	started, err := h.launch(extraArgs)
	if err != nil {
		return err
	}
	return started.waitReady(ctx, func() error { return h.Exec(ctx, "DO 1") })
}

func (h *Host) launch(extraArgs []string) (*process, error) {
	// Accounts are made on each host, unlogged, so that they do not depend on replication.
	initFile := filepath.Join(h.dir, "accounts.sql")
	if err := replaceFile(initFile, strings.Join(h.cluster.accountStatements(), ";\n")+";\n"); err != nil {
		return nil, err
	}
	isMaster := h.cluster.Master() == h

	h.mu.Lock()
	defer h.mu.Unlock()
	if h.process != nil && !h.process.exited() {
		return nil, fmt.Errorf("%s is already running", h)
	}
	args := slices.Concat(h.dialect.storageArgs(h.dataDir()), h.dialect.replicationArgs(h.cluster.gtid), []string{
		"--bind-address=" + h.IP, "--report-host=" + h.IP,
		fmt.Sprintf("--port=%d", h.cluster.Port),
		fmt.Sprintf("--server-id=%d", h.ServerID),
		fmt.Sprintf("--read-only=%s", onOff(!isMaster && h.handover == nil)),
		"--socket=mysql.sock", // in the data directory, whose full path may be too long for a socket
		"--pid-file=mysql.pid", "--tmpdir=" + h.dir, "--secure-file-priv=" + h.dir,
		"--skip-name-resolve", "--init-file=" + initFile,
	}, h.args, extraArgs)
	started, err := startProcess("mysqld "+h.IP, filepath.Join(h.dir, "log"), h.dialect.Program, args...)
	if err != nil {
		return nil, err
	}
	h.process, h.frozen = started, false
	return started, nil
}

func onOff(on bool) string {
	if on {
		return "ON"
	}
	return "OFF"
}

func (h *Host) current() *process {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.process
}

// Live reports whether the host is running and not frozen.
func (h *Host) Live() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.process != nil && !h.process.exited() && !h.frozen
}

// Kill crashes the host with SIGKILL.
func (h *Host) Kill() {
	if running := h.current(); running != nil {
		running.kill()
	}
}

// Shutdown stops the host in good order.
func (h *Host) Shutdown(ctx context.Context) error { return h.current().terminate(ctx) }

// Freeze stops the host with SIGSTOP: it accepts connections and answers nothing.
func (h *Host) Freeze() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.frozen = true
	h.process.freeze()
}

// Thaw undoes Freeze.
func (h *Host) Thaw() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.frozen = false
	h.process.thaw()
}

// Log returns the server's error log.
func (h *Host) Log() string { return h.current().log() }
