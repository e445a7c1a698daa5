package lab

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"cdcwatch/lab/install"
)

// StartWithDaemon starts a lab of the versions that the environment asks for, and builds the daemon
// into its folder. It works from any folder of the module.
func StartWithDaemon(ctx context.Context, progress io.Writer) (*Lab, error) {
	l, err := Start(ctx, Options{Versions: VersionsFromEnv(), Progress: progress})
	if err != nil {
		return nil, err
	}
	if err := l.buildDaemon(ctx); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// Checkout returns the module's folder.
func Checkout(ctx context.Context) (string, error) {
	dir, err := install.Program{Path: "go"}.Run(ctx, "", "list", "-m", "-f", "{{.Dir}}")
	return strings.TrimSpace(dir), err
}

// Dist runs make dist for this architecture alone, into dir.
func Dist(ctx context.Context, dir, version string) error {
	checkout, err := Checkout(ctx)
	if err == nil {
		_, err = install.Program{Path: "make"}.Run(ctx, checkout, "dist", "ARCHES="+runtime.GOARCH, "DIST="+dir, "VERSION="+version)
	}
	return err
}

func (l *Lab) buildDaemon(ctx context.Context) error {
	l.Binary = filepath.Join(l.dir, "cdcwatch")
	_, err := install.Program{Path: "go"}.Run(ctx, "", "build", "-o", l.Binary, "cdcwatch/cmd/cdcwatch")
	return err
}

// Daemon is a running cdcwatch.
type Daemon struct{ process *process }

// StartDaemon runs the daemon until Stop or Kill. It does not wait for it to be ready.
// Each run logs to a new file beside the config.
func StartDaemon(ctx context.Context, binary, configPath string) (*Daemon, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	log, err := os.CreateTemp(filepath.Dir(configPath), "cdcwatch-*.log")
	if err != nil {
		return nil, err
	}
	if err := log.Close(); err != nil {
		return nil, err
	}
	started, err := startProcess("cdcwatch", log.Name(), install.Program{Path: binary}, "run", "--config", configPath)
	if err != nil {
		return nil, err
	}
	return &Daemon{started}, nil
}

// Log returns all that this run has printed.
func (d *Daemon) Log() string { return d.process.log() }

// Exited reports whether the daemon has ended.
func (d *Daemon) Exited() bool { return d.process.exited() }

// Kill ends the daemon with SIGKILL and waits until it is gone.
func (d *Daemon) Kill() { d.process.kill() }

// Signal sends a signal to the daemon, and not to the programs that it runs.
func (d *Daemon) Signal(signal syscall.Signal) error { return syscall.Kill(d.process.pid, signal) }

// Wait returns the exit error once the daemon has ended.
func (d *Daemon) Wait(ctx context.Context) error { return d.process.wait(ctx) }

// Descriptors counts the daemon's open files and connections.
func (d *Daemon) Descriptors() (int, error) {
	process, err := procfs.NewProc(d.process.pid)
	if err != nil {
		return 0, err
	}
	return process.FileDescriptorsLen()
}

// Stop sends SIGTERM, waits, and returns the exit error. After a minute it kills the daemon.
func (d *Daemon) Stop() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return d.process.terminate(ctx)
}

// Usage returns the CPU time that the daemon has used, and its resident memory in bytes.
func (d *Daemon) Usage() (cpu time.Duration, resident int, err error) {
	process, err := procfs.NewProc(d.process.pid)
	if err != nil {
		return 0, 0, err
	}
	stat, err := process.Stat()
	return time.Duration(stat.CPUTime() * float64(time.Second)), stat.ResidentMemory(), err
}
