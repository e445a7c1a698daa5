// Package systemd tells systemd how the daemon is. Without systemd it does nothing. The unit is beside it.
package systemd

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
)

// The states that the daemon announces.
const (
	Ready    = daemon.SdNotifyReady
	Stopping = daemon.SdNotifyStopping
)

// ExitTryAgain is EX_TEMPFAIL. The unit restarts the daemon after it, and not after exit status 3.
const ExitTryAgain = 75

// statusEvery paces the status line.
const statusEvery = 5 * time.Second

// Supervises reports whether systemd has started this process and listens to it.
func Supervises() bool { return os.Getenv("NOTIFY_SOCKET") != "" }

// Status is the state that sets the status line. It keeps a name from adding a state of its own.
func Status(text string) string {
	return fmt.Sprintf("STATUS=%.500s", strings.Join(strings.Fields(text), " ")) // systemd drops a message over 4 KiB
}

// HangUp sends SIGHUP to the daemon, if this process is its unit's ExecReload.
func HangUp() error {
	if pid, _ := strconv.Atoi(os.Getenv("MAINPID")); pid > 0 {
		return syscall.Kill(pid, syscall.SIGHUP)
	}
	return nil
}

// Tell sends one state.
func Tell(log *slog.Logger, state string) {
	if _, err := daemon.SdNotify(false, state); err != nil {
		log.Warn("systemd cannot be told", "state", state, "error", err)
	}
}

// Attend keeps the status line current and, for as long as alive returns nil, feeds the watchdog. It ends with ctx.
func Attend(ctx context.Context, log *slog.Logger, status func() string, alive func() error) {
	every := statusEvery
	if limit, _ := daemon.SdWatchdogEnabled(false); limit > 0 { // it fails only on a value that systemd does not write
		every = min(every, limit/3)
	}
	for ticks, wasAlive := time.Tick(every), true; ; {
		stuck := alive()
		state := Status(status()) + "\n" + daemon.SdNotifyWatchdog
		if stuck != nil {
			if state = Status(stuck.Error()); wasAlive {
				log.Error("no longer feeding the watchdog", "why", stuck)
			}
		}
		if sent, err := daemon.SdNotify(false, state); !sent && err == nil {
			return
		}
		select {
		case <-ticks:
			wasAlive = stuck == nil
		case <-ctx.Done():
			return
		}
	}
}
