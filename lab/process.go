package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"cdcwatch/lab/install"
)

// process is a child that writes to a log file and cannot outlive this program.
type process struct {
	name    string
	logPath string
	pid     int
	done    chan struct{}
	exitErr error // set before done is closed
}

func startProcess(name, logPath string, program install.Program, args ...string) (*process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	cmd := exec.Command(program.Path, args...)
	cmd.Env = append(cmd.Environ(), program.Env...)
	cmd.Stdout, cmd.Stderr = log, log
	// In a group of its own the child misses Ctrl-C, which leaves the order of the shutdown to us.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}

	p := &process{name: name, logPath: logPath, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The kernel sends Pdeathsig when the starting thread ends, so that thread is held.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.exitErr = cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	p.pid = cmd.Process.Pid
	return p, nil
}

func (p *process) exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// signal reaches the process's own children too. It can only fail if they are all gone.
func (p *process) signal(signal syscall.Signal) {
	if !p.exited() {
		_ = syscall.Kill(-p.pid, signal)
	}
}

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.done
}

// terminate asks the process to end, and kills it if ctx ends first.
func (p *process) terminate(ctx context.Context) error {
	p.signal(syscall.SIGTERM)
	p.thaw()
	defer p.kill()
	return p.wait(ctx)
}

// wait returns the exit error, with the end of the log.
func (p *process) wait(ctx context.Context) error {
	select {
	case <-p.done:
		return p.explain(p.exitErr)
	case <-ctx.Done():
		return p.explain(fmt.Errorf("waiting for %s to end: %w", p.name, ctx.Err()))
	}
}

// freeze returns once every thread has stopped, which is later than the signal is sent.
func (p *process) freeze() {
	p.signal(syscall.SIGSTOP)
	for !p.exited() {
		err := unix.Waitid(unix.P_PID, p.pid, &unix.Siginfo{}, unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil)
		if !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

func (p *process) thaw() { p.signal(syscall.SIGCONT) }

// waitReady polls probe until it succeeds, and gives up if the process ends.
func (p *process) waitReady(ctx context.Context, probe func() error) error {
	return p.explain(Until(ctx, p.name+" to start", func() (bool, error) {
		if p.exited() {
			return true, errors.Join(errors.New("it ended"), p.exitErr)
		}
		err := probe()
		return err == nil, err
	}))
}

func (p *process) explain(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("%w\nend of the log of %s:\n%s", err, p.name, install.Tail(p.log()))
}

func (p *process) log() string {
	text, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// replaceFile writes a file so that no reader sees it half written.
func replaceFile(path, text string) error {
	draft := filepath.Join(filepath.Dir(path), "."+filepath.Base(path))
	if err := os.WriteFile(draft, []byte(text), 0o600); err != nil {
		return err
	}
	return os.Rename(draft, path)
}
