package web

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"cdcwatch/monitor/model"
)

// Client asks a running daemon.
type Client struct {
	http *http.Client
	// where names the daemon in errors.
	where string
}

func newClient(where string, dial func(ctx context.Context) (net.Conn, error)) *Client {
	transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) }}
	return &Client{&http.Client{Transport: transport, Timeout: 30 * time.Second}, where}
}

// Reader returns a client for the daemon's TCP port, which takes no commands.
func Reader(address string) *Client {
	return newClient(address, func(ctx context.Context) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "tcp", address) })
}

// Controller returns a client for the control socket of the daemon that holds a state folder.
func Controller(stateDir string) *Client {
	return newClient("the control socket in "+stateDir, func(ctx context.Context) (net.Conn, error) {
		dir, err := os.Open(stateDir)
		if err != nil {
			return nil, err
		}
		defer func() { _ = dir.Close() }()
		return new(net.Dialer).DialContext(ctx, "unix", socketPath(dir))
	})
}

// Report fetches the status document.
func (c *Client) Report(ctx context.Context) (model.Report, error) {
	var report model.Report
	body, err := c.call(ctx, http.MethodGet, statusPath, nil)
	if err == nil && (json.Unmarshal(body, &report) != nil || report.Time.IsZero()) {
		err = fmt.Errorf("what answers at %s is not cdcwatch", c.where)
	}
	return report, err
}

// Kept fetches the daemon's copies of offsets and configs. Only the control socket gives them.
func (c *Client) Kept(ctx context.Context) (kept []model.Kept, err error) {
	body, err := c.call(ctx, http.MethodGet, keptPath, nil)
	if err == nil {
		err = json.Unmarshal(body, &kept)
	}
	return kept, err
}

// Command returns once the daemon has stored the command.
func (c *Client) Command(ctx context.Context, command model.Command) error {
	body, err := json.Marshal(command)
	if err == nil {
		_, err = c.call(ctx, http.MethodPost, commandsPath, body)
	}
	return err
}

func (c *Client) call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://localhost"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("no daemon answers at %s: %w", c.where, wrapped.Err)
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	switch {
	case response.StatusCode == http.StatusBadRequest && path == commandsPath:
		return nil, errors.New(strings.TrimSpace(string(answer)))
	case response.StatusCode/100 != 2:
		return nil, fmt.Errorf("what answers at %s is not cdcwatch: HTTP %d", c.where, response.StatusCode)
	}
	return answer, err
}
