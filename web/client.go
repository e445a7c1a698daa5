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
	"strconv"
	"strings"
	"time"

	"cdcwatch/monitor/model"
)

// ErrStuck means that a connection was taken, and no answer came.
var ErrStuck = errors.New("the daemon is there, but does not answer in time: it is frozen, or still starting")

// reportPatience outlasts the first look of a daemon whose servers are all silent.
const reportPatience = 15 * time.Second

// Client asks a running daemon.
type Client struct {
	http *http.Client
	// root may hold a login, so where names the daemon in errors.
	root, where, token string
}

func newClient(root, where string, transport *http.Transport) *Client {
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse } // a redirect would take the token along
	return &Client{http: &http.Client{Transport: transport, Timeout: 30 * time.Second, CheckRedirect: stay}, root: root, where: where}
}

// Reader returns a client for the daemon's plain TCP port, without a token.
func Reader(address string) *Client {
	return newClient("http://localhost", address, &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}})
}

// Remote returns a client for the daemon at a URL. Commands need the token.
func Remote(root, token string) (*Client, error) {
	parsed, err := url.Parse(root)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, errors.New("--url must start with http:// or https://, as in http://ops-1:9877")
	}
	if strings.Contains(parsed.Path, "@") || strings.ContainsAny(root, "?#") {
		return nil, errors.New("--url holds a ?, a # or a stray @: percent-encode such characters in a password")
	}
	c := newClient(strings.TrimRight(root, "/"), parsed.Host, &http.Transport{})
	c.token = token
	return c, nil
}

// Controller returns a client for the control socket of the daemon that holds a state folder.
func Controller(stateDir string) *Client {
	return newClient("http://localhost", "the control socket in "+stateDir, &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		dir, err := os.Open(stateDir)
		if err != nil {
			return nil, err
		}
		defer func() { _ = dir.Close() }()
		return new(net.Dialer).DialContext(ctx, "unix", socketPath(dir))
	}})
}

// Report fetches the status document.
func (c *Client) Report(ctx context.Context) (model.Report, error) {
	var report model.Report
	ctx, cancel := context.WithTimeout(ctx, reportPatience)
	defer cancel()
	body, err := c.call(ctx, http.MethodGet, statusPath, nil)
	if err == nil && (json.Unmarshal(body, &report) != nil || report.Time.IsZero()) {
		err = fmt.Errorf("what answers at %s is not cdcwatch", c.where)
	}
	return report, err
}

// Kept fetches the daemon's copies of offsets and configs.
func (c *Client) Kept(ctx context.Context) ([]model.Kept, error) {
	return fetch[model.Kept](ctx, c, keptPath)
}

// History fetches records, oldest first.
func (c *Client) History(ctx context.Context, filter model.RecordFilter) ([]model.Record, error) {
	query := url.Values{"name": {filter.Name}, "limit": {strconv.Itoa(filter.Limit)}, "since": {filter.Since.UTC().Format(time.RFC3339)}}
	return fetch[model.Record](ctx, c, historyPath+"?"+query.Encode())
}

func fetch[T any](ctx context.Context, c *Client, path string) (list []T, err error) {
	body, err := c.call(ctx, http.MethodGet, path, nil)
	if err == nil {
		err = json.Unmarshal(body, &list)
	}
	return list, err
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
	request, err := http.NewRequestWithContext(ctx, method, c.root+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set(tokenHeader, c.token)
	response, err := c.http.Do(request)
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
			wrapped.Err = dial.Err // the rest would show the socket's path through /proc
		} else if wrapped.Timeout() {
			return nil, fmt.Errorf("%s: %w", c.where, ErrStuck)
		}
		return nil, fmt.Errorf("no daemon answers at %s: %w", c.where, wrapped.Err)
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	switch {
	case response.StatusCode == http.StatusUnauthorized && response.Header.Get("WWW-Authenticate") != "Bearer":
		return nil, fmt.Errorf("%s wants the right user and password in --url", c.where)
	case response.StatusCode >= http.StatusBadRequest && response.StatusCode != http.StatusNotFound && (path != statusPath || response.StatusCode > http.StatusBadRequest):
		return nil, fmt.Errorf("%.2000s", bytes.TrimSpace(answer))
	case response.StatusCode/100 != 2:
		return nil, fmt.Errorf("what answers at %s is not cdcwatch: HTTP %d", c.where, response.StatusCode)
	}
	return answer, err
}
