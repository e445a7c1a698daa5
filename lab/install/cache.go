// Package install finds the programs that the lab runs, and puts missing ones into a cache.
// It needs no root and changes nothing outside that cache and the package tools' own.
package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"time"
)

// Cache is a folder of installed programs. Several processes may share it.
type Cache struct {
	dir      string
	mu       sync.Mutex // keeps progress lines whole
	progress io.Writer
}

// Open opens the cache in CDCWATCH_LAB_CACHE, or else in the user's cache folder.
// Progress may be nil.
func Open(progress io.Writer) (*Cache, error) {
	dir := os.Getenv("CDCWATCH_LAB_CACHE")
	if dir == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return nil, fmt.Errorf("%w; set CDCWATCH_LAB_CACHE to a folder", err)
		}
		dir = filepath.Join(base, "cdcwatch-lab")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if progress == nil {
		progress = io.Discard
	}
	return &Cache{dir: dir, progress: progress}, os.MkdirAll(dir, 0o755)
}

// Say writes one progress line.
func (c *Cache) Say(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, _ = fmt.Fprintf(c.progress, format+"\n", args...)
}

// Ensure returns the folder of the named entry, which fill makes if it is not complete yet.
// Conda environments cannot be moved, so an entry is filled in place and marked afterwards.
func (c *Cache) Ensure(ctx context.Context, name string, fill func(dir string) error) (string, error) {
	dir := filepath.Join(c.dir, name)
	lock, err := lockFile(ctx, dir+".lock")
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()

	mark := dir + ".complete"
	if exists(mark) && exists(dir) {
		return dir, nil
	}
	c.Say("installing %s into %s", name, c.dir)
	began := time.Now()
	if err := errors.Join(os.RemoveAll(mark), os.RemoveAll(dir)); err != nil {
		return "", err
	}
	if err := fill(dir); err != nil {
		return "", fmt.Errorf("install %s: %w", name, err)
	}
	c.Say("installed %s in %.0f s", name, time.Since(began).Seconds())
	return dir, os.WriteFile(mark, nil, 0o644)
}

// lockFile polls, because a blocking flock cannot be cancelled.
func lockFile(ctx context.Context, path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return nil, err
	}
	for {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return file, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, errors.Join(fmt.Errorf("lock %s: %w", path, err), file.Close())
		}
		select {
		case <-ctx.Done():
			return nil, errors.Join(fmt.Errorf("lock %s: %w", path, ctx.Err()), file.Close())
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Program is an executable with the environment variables that it needs.
type Program struct {
	Path string
	Env  []string
}

// Run runs the program to its end in dir and returns what it printed.
// The program does not outlive ctx or this process.
func (p Program) Run(ctx context.Context, dir string, args ...string) (string, error) {
	// The kernel sends Pdeathsig when the starting thread ends, so that thread is held.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd := exec.CommandContext(ctx, p.Path, args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), p.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", filepath.Base(p.Path), errors.Join(err, ctx.Err()), Tail(string(output)))
	}
	return string(output), nil
}

// Tail returns as much of the end of a log as suits an error message.
func Tail(log string) string {
	const size = 4000
	return log[max(0, len(log)-size):]
}

func onPath(name string) (Program, bool) {
	path, err := exec.LookPath(name)
	return Program{Path: path}, err == nil
}
