//go:build lab && full

package service

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cdcwatch/lab"
)

const configPath = "/etc/cdcwatch/cdcwatch.yaml"

// built holds the checkout's folder, and that of what make dist has made of it as version 1.0.0.
var built struct{ checkout, dist string }

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	ctx := context.Background()
	if built.checkout, err = lab.Checkout(ctx); err != nil {
		return err
	}
	if built.dist, err = os.MkdirTemp("", "cdcwatch-dist-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(built.dist) }()
	if err := lab.Dist(ctx, built.dist, "1.0.0"); err != nil {
		return err
	}
	m.Run()
	return nil
}

// host is a machine with a config whose MySQL is down, and whose Connect is a stand-in that has no connector.
type host struct {
	*testing.T
	*lab.Machine
	ctx                     context.Context
	listen, connect, config string
	// password is the last that Connect was sent.
	password atomic.Value
}

func boot(t *testing.T) *host {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	t.Cleanup(cancel)
	h := &host{T: t, ctx: ctx, listen: lab.FreeAddress()}
	connect := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		h.password.Store(password)
		_, _ = io.WriteString(w, "{}")
	}))
	t.Cleanup(connect.Close)
	h.connect = connect.URL
	h.config = fmt.Sprintf(`listen: %s
dns: {servers: [%q]}
clusters: [{name: orders, master: %q, user: cdcwatch}]
connect:
  - name: main
    urls: [%q]
`, h.listen, lab.FreeAddress(), lab.FreeAddress(), connect.URL)
	var err error
	h.Machine, err = lab.Boot(ctx, os.Stderr)
	h.check(err)
	t.Cleanup(func() {
		defer h.Close()
		if t.Failed() {
			journal, _ := h.Machine.Run(context.WithoutCancel(ctx), "journalctl | cut -c-250 | tail -60")
			t.Log(journal)
		}
	})
	return h
}

// installed is a host with the binary in /usr/local/bin, and the unit not yet started.
func installed(t *testing.T) *host {
	h := boot(t)
	h.check(h.InstallFrom(h.ctx, built.checkout, filepath.Join(built.dist, "cdcwatch-linux-"+runtime.GOARCH)))
	h.put(configPath, h.config)
	return h
}

func (h *host) check(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *host) put(path, text string) {
	h.Helper()
	h.check(h.Put(h.ctx, path, strings.NewReader(text)))
}

// sh expects commands to succeed, and to print the texts.
func (h *host) sh(script string, texts ...string) string {
	h.Helper()
	output, err := h.Machine.Run(h.ctx, script)
	h.check(err)
	for _, text := range texts {
		if !strings.Contains(output, text) {
			h.Fatalf("%s: %q is missing from:\n%s", script, text, output)
		}
	}
	return output
}

func (h *host) fails(command string, texts ...string) {
	h.Helper()
	h.sh("if "+command+"; then echo it did not fail; exit 1; fi", texts...)
}

func (h *host) eventually(script string) {
	h.Helper()
	h.check(lab.Until(h.ctx, script, func() (bool, error) {
		_, err := h.Machine.Run(h.ctx, script+" || { sleep 0.2; false; }")
		return err == nil, err
	}))
}

func (h *host) logged(text string) {
	h.Helper()
	h.eventually("journalctl -u cdcwatch | grep -F '" + text + "'")
}

func (h *host) property(name string) string {
	h.Helper()
	return h.sh("systemctl show cdcwatch --value -p " + name)
}

func (h *host) want(property, want string) {
	h.Helper()
	if got := h.property(property); got != want {
		h.Fatalf("got %s=%s, want %s", property, got, want)
	}
}
