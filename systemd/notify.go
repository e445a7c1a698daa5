// Package systemd tells systemd how the daemon is. Without systemd it does nothing. The unit is beside it.
package systemd

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
)

// The states that the daemon announces.
const (
	Ready     = daemon.SdNotifyReady
	Reloading = daemon.SdNotifyReloading
	Stopping  = daemon.SdNotifyStopping
)

// statusEvery paces the status line.
const statusEvery = 5 * time.Second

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
		state := "STATUS=" + oneLine(status()) + "\n" + daemon.SdNotifyWatchdog
		if stuck != nil {
			if state = "STATUS=" + oneLine(stuck.Error()); wasAlive {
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

// oneLine keeps a name from adding a state of its own.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
