package program

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

func run(t *testing.T, timeout time.Duration, args ...string) error {
	return Program{Args: args, Timeout: timeout, Secrets: []string{"hunter2"}}.Run(t.Context(), struct{ Name string }{"$(reboot)\n"})
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(text))
}

func TestInputAndArgumentsStayText(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a file; $HOME")
	if err := run(t, time.Minute, "tee", path); err != nil {
		t.Fatal(err)
	}
	if got, want := read(t, path), `{"Name":"$(reboot)\n"}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestErrorQuotesTheLastLineAndNoSecret(t *testing.T) {
	err := run(t, time.Minute, "sh", "-c", "seq 100000; echo frozen $0 >&2; exit 7", "hunter2")
	if want := "sh: exit status 7: frozen [redacted]"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

// child runs a script that has started a child, and returns that.
func child(t *testing.T, timeout time.Duration, then string) (*os.Process, error) {
	path := filepath.Join(t.TempDir(), "pid")
	outcome := run(t, timeout, "sh", "-c", `sleep 600 & echo $! > "$0"; `+then, path)
	pid, _ := strconv.Atoi(read(t, path))
	process, err := os.FindProcess(pid)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = process.Kill() })
	return process, outcome
}

func asleep(process *os.Process) bool {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(process.Pid) + "/stat")
	return len(stat) > 0 && !strings.Contains(string(stat), ") Z ")
}

func TestTimeLimitEndsItsChildrenToo(t *testing.T) {
	process, err := child(t, 2*time.Second, "wait")
	if err == nil || !strings.Contains(err.Error(), "killed after 2s") {
		t.Errorf("got %v, want the time limit", err)
	}
	for deadline := time.Now().Add(time.Minute); asleep(process); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("its child still runs")
		}
	}
}

func TestWhatItStartsInTheBackgroundIsLeftRunning(t *testing.T) {
	if process, err := child(t, time.Minute, "true"); err != nil || !asleep(process) {
		t.Errorf("got %v, and the child runs: %t", err, asleep(process))
	}
}
