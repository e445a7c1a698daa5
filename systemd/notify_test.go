package systemd

import (
	"errors"
	"log/slog"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestOnlyALoopThatTurnsFeedsTheWatchdog(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s")
	socket, err := net.ListenPacket("unixgram", path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = socket.Close() }()
	t.Setenv("NOTIFY_SOCKET", path)
	t.Setenv("WATCHDOG_USEC", "3000")
	t.Setenv("WATCHDOG_PID", "")
	verdicts := make(chan error, 1)
	defer close(verdicts)
	go Attend(t.Context(), slog.New(slog.DiscardHandler), func() string { return "a name\nREADY=1" }, func() error { return <-verdicts })

	const fed = "STATUS=a name READY=1\nWATCHDOG=1"
	for _, turn := range []struct {
		verdict error
		want    string
	}{{nil, fed}, {errors.New("it stands still"), "STATUS=it stands still"}, {nil, fed}} {
		verdicts <- turn.verdict
		message := make([]byte, 4096)
		_ = socket.SetDeadline(time.Now().Add(time.Minute))
		if n, _, err := socket.ReadFrom(message); err != nil || string(message[:n]) != turn.want {
			t.Errorf("got %q and %v, want %q", message[:n], err, turn.want)
		}
	}
}

func TestALongStatusStillFitsAMessage(t *testing.T) {
	if got := len(Status(strings.Repeat("名", 5000))); got > 4000 {
		t.Errorf("got %d bytes, want at most 4000", got)
	}
}
