//go:build lab

package scenarios

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"cdcwatch/lab"
)

// newcomer is an ordinary user with an empty home and the binary.
type newcomer struct {
	*stage
	home string
}

func (s *stage) newcomer() newcomer {
	home := must(os.MkdirTemp("", "cdcwatch-home"))(s)
	s.Cleanup(func() { _ = os.RemoveAll(home) })
	s.check(os.Chmod(home, 0o777))
	s.check(exec.CommandContext(s.ctx, "install", "-m", "755", shared.Binary, home).Run())
	return newcomer{s, home}
}

// shell runs a line in a folder that the user cannot write to.
func (n newcomer) shell(line string) *exec.Cmd {
	command := exec.CommandContext(n.ctx, "/bin/sh", "-c", line)
	command.Dir, command.Env = "/", []string{"HOME=" + n.home, "PATH=" + n.home}
	if os.Geteuid() == 0 {
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	}
	return command
}

func (n newcomer) types(wantCode int, line string, mentions ...string) string {
	n.Helper()
	command := n.shell(line)
	output, err := command.CombinedOutput()
	if n.Logf("%s\n%s", line, output); command.ProcessState.ExitCode() != wantCode || strings.Contains(string(output), "-secret") {
		n.Fatalf("got %v, want exit status %d and no password", err, wantCode)
	}
	n.mentions(string(output), mentions...)
	return string(output)
}

// init pipes a password in. The worker is shared, so the login must be kept from other scenarios' clusters.
func (n newcomer) init(wantCode int, password, flags string, mentions ...string) {
	n.Helper()
	n.types(wantCode, "echo "+password+" | cdcwatch init --password-file - --connect "+n.worker.URL+" --dns "+shared.DNS.Address+" --listen "+lab.FreeAddress()+" "+flags, mentions...)
}

func (n newcomer) config() string {
	return filepath.Join(n.home, ".config", "cdcwatch", "cdcwatch.yaml")
}

func TestThreeCommandsToAStatus(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	connector, n := s.onReplica(), s.newcomer()
	ours := "--login-to '" + s.Name + "-*'"
	n.init(3, "wrong-secret", ours, "Access denied", "CREATE USER 'cdcwatch'@'%'", "nothing was written")

	// No connector dials the master name.
	n.init(0, lab.MonitorPassword, ours, "master: "+s.MasterName, "replica: "+s.ReplicaName, s.a.Address()+" (master)", "Next: cdcwatch run, then")
	daemon := n.shell("exec cdcwatch run")
	s.check(daemon.Start())
	defer func() { _, _ = daemon.Process.Kill(), daemon.Wait() }()
	s.until("the status to show the connector on the replica", func() (bool, error) {
		output, err := n.shell("cdcwatch status").CombinedOutput()
		return strings.Contains(strings.Join(strings.Fields(string(output)), " "), connector.Name+" "+s.Name+" RUNNING "+s.b.Address()+" replica"), err
	})

	if output := n.types(0, "cdcwatch explain "+connector.Name, "It reads "+s.b.Address()+" (replica)", "own user", "pass    landing"); strings.Contains(output, "single look") {
		t.Error("explain did not ask the daemon")
	}
	n.types(0, "cdcwatch __complete move ''", connector.Name)
	if text := string(must(os.ReadFile(n.config()))(s)); strings.Contains(text, "-secret") || strings.Contains(text, "GUESSED") {
		t.Errorf("got a password or a guess in:\n%s", text)
	}
}
