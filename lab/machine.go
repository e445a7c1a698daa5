package lab

import (
	"context"
	_ "embed" // for the script
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/procfs"

	"cdcwatch/lab/install"
)

//go:embed machine.sh
var bootScript string

// Machine is a throw-away host with a real systemd as its first process. It shares the loopback network, and sees
// no home folder and no checkout. What it installs, and the users that it adds, are gone with it.
type Machine struct {
	init  *process
	pid   string
	parts closers
}

// Boot starts a machine. Unlike the rest of the lab it needs root, for its mounts, users and cgroup.
func Boot(ctx context.Context, progress io.Writer) (_ *Machine, err error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("the tests of the unit and the packages need root")
	}
	cache, err := install.Open(progress)
	if err != nil {
		return nil, err
	}
	unpacked, err := cache.Systemd(ctx)
	if err != nil {
		return nil, err
	}
	m := &Machine{}
	defer func() {
		if err != nil {
			m.Close()
		}
	}()
	dir, err := os.MkdirTemp("", "cdcwatch-machine-")
	if err != nil {
		return nil, err
	}
	m.parts.add(func() { _ = os.RemoveAll(dir) })
	// systemd manages the whole cgroup in which it starts.
	cgroup, err := newCgroup()
	if err != nil {
		return nil, fmt.Errorf("a cgroup for systemd: %w", err)
	}
	m.parts.add(func() {
		if err := Until(context.WithoutCancel(ctx), "the machine's cgroup to empty", func() (bool, error) {
			err := removeCgroup(cgroup)
			return err == nil, err
		}); err != nil {
			cache.Say("could not clean up: %v", err)
		}
	})
	m.init, err = startProcess("systemd", filepath.Join(dir, "boot.log"), install.Program{Path: "unshare"},
		"--pid", "--mount", "--uts", "--ipc", "--kill-child", "sh", "-c", bootScript, "boot", dir, unpacked, cgroup)
	if err != nil {
		return nil, err
	}
	m.parts.add(m.init.kill)
	return m, m.init.waitReady(ctx, func() error {
		// Before systemd has moved itself there, a command would still see this machine's files.
		pids, err := os.ReadFile(filepath.Join(cgroup, "init.scope", "cgroup.procs"))
		if m.pid, _, _ = strings.Cut(string(pids), "\n"); err != nil || m.pid == "" {
			return errors.Join(errors.New("it has not begun"), err)
		}
		_, err = m.Run(ctx, "grep -qx systemd /proc/1/comm && systemctl is-active lab.target")
		return err
	})
}

// newCgroup makes a child of this process's cgroup.
func newCgroup() (string, error) {
	mounts, err := procfs.GetMounts()
	own, ownErr := os.ReadFile("/proc/self/cgroup")
	if err = errors.Join(err, ownErr); err != nil {
		return "", err
	}
	at := slices.IndexFunc(mounts, func(m *procfs.MountInfo) bool { return m.FSType == "cgroup2" })
	_, path, found := strings.Cut(string(own), "0::")
	if at < 0 || !found {
		return "", errors.New("cgroup2 is not mounted")
	}
	return os.MkdirTemp(filepath.Join(mounts[at].MountPoint, strings.TrimSpace(path)), "cdcwatch-machine-")
}

func removeCgroup(path string) error {
	entries, err := os.ReadDir(path)
	for _, entry := range slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return !e.IsDir() }) {
		err = errors.Join(err, removeCgroup(filepath.Join(path, entry.Name())))
	}
	return errors.Join(err, os.Remove(path))
}

// Close ends all its processes.
func (m *Machine) Close() { m.parts.close() }

// Run runs shell commands there as root, up to the first that fails, and returns what they printed.
func (m *Machine) Run(ctx context.Context, script string) (string, error) {
	return m.run(ctx, nil, script)
}

// Put writes a file there that anybody may read, and that can be run if it is in a bin folder.
func (m *Machine) Put(ctx context.Context, path string, content io.Reader) error {
	mode := "644"
	if filepath.Base(filepath.Dir(path)) == "bin" {
		mode = "755"
	}
	_, err := m.run(ctx, content, shellWords([]string{"install", "-D", "-m", mode, "/proc/self/fd/0", path}))
	return err
}

// Copy puts one of this machine's files there.
func (m *Machine) Copy(ctx context.Context, from, to string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return m.Put(ctx, to, file)
}

// InstallFrom installs a binary and a checkout's unit by hand, as docs/install.md says.
func (m *Machine) InstallFrom(ctx context.Context, checkout, binary string) error {
	_, err := m.Run(ctx, "id cdcwatch || useradd --system --no-create-home cdcwatch; install -d -m 750 -g cdcwatch /etc/cdcwatch")
	return errors.Join(err, m.Copy(ctx, binary, "/usr/local/bin/cdcwatch"),
		m.Copy(ctx, filepath.Join(checkout, "systemd/cdcwatch.service"), "/etc/systemd/system/cdcwatch.service"))
}

func (m *Machine) run(ctx context.Context, input io.Reader, script string) (string, error) {
	cmd := exec.CommandContext(ctx, "nsenter", "--target", m.pid, "--pid", "--mount", "--uts", "--ipc", "sh", "-ec", script)
	cmd.Env, cmd.Stdin, cmd.WaitDelay = []string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin"}, input, pollInterval*50
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", script, err, install.Tail(string(output)))
	}
	return strings.TrimSpace(string(output)), err
}
