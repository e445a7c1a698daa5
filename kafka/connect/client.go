// Package connect is a client for Kafka Connect's REST API.
package connect

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/retry"
)

const (
	// Status and lists come from a worker's memory. The other calls wait in its queue, for up to 90 s.
	memoryTimeout = 3 * time.Second
	queueTimeout  = 10 * time.Second
	writeTimeout  = 30 * time.Second
	// maxAnswer allows for some ten thousand connectors with their configs and traces.
	maxAnswer = 256 << 20
)

// Options say how to reach one Connect cluster.
type Options struct {
	URLs []string
	TLS  *tls.Config
	// Authorization is the value of that header, if any.
	Authorization string
}

// Client tries a cluster's workers in turn, starting with the last that answered.
type Client struct {
	options Options
	http    *http.Client
	current atomic.Int32
}

// New opens no connection yet.
func New(options Options) *Client {
	transport := &http.Transport{
		DialContext:     (&net.Dialer{Timeout: 2 * time.Second}).DialContext,
		TLSClientConfig: options.TLS, MaxIdleConnsPerHost: 16,
		IdleConnTimeout: 20 * time.Second, // under Jetty's 30 s, so that a write never meets a closing connection
	}
	noRedirects := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{options: options, http: &http.Client{Transport: transport, CheckRedirect: noRedirects}}
}

// call goes on to the next worker only when that cannot run a write twice.
func (c *Client) call(ctx context.Context, method, path string, timeout time.Duration, body []byte, answer any) error {
	first, workers := int(c.current.Load()), len(c.options.URLs)
	var failures []string
	fault := &model.Fault{}
	for i := range workers {
		next := (first + i) % workers
		if fault = c.ask(ctx, method, c.options.URLs[next]+path, timeout, body, answer); fault == nil {
			c.current.Store(int32(next))
			return nil
		}
		failures = append(failures, c.options.URLs[next]+": "+fault.Text)
		if method != http.MethodGet && fault.Kind != model.Refused || ctx.Err() != nil {
			break
		}
	}
	return &model.Fault{Kind: fault.Kind, Text: strings.Join(failures, "; ")}
}

func (c *Client) ask(ctx context.Context, method, target string, timeout time.Duration, body []byte, answer any) *model.Fault {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, target, bytes.NewReader(body))
	if err != nil {
		return &model.Fault{Kind: model.Rejected, Text: err.Error()}
	}
	request.Header.Set("Content-Type", "application/json")
	if c.options.Authorization != "" {
		request.Header.Set("Authorization", c.options.Authorization)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return transportFault(err)
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxAnswer))
	switch {
	case err != nil:
		return model.FaultOf(err)
	case response.StatusCode/100 != 2:
		return statusFault(response.StatusCode, text)
	case answer != nil && json.Unmarshal(text, answer) != nil:
		// The decoder's error could quote a config, and configs hold passwords.
		return &model.Fault{Kind: model.Rejected, Text: "the answer is not the JSON that Kafka Connect sends"}
	}
	return nil
}

func transportFault(err error) *model.Fault {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	fault := model.FaultOf(err)
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		fault.Kind = model.Refused
	}
	return fault
}

func statusFault(status int, body []byte) *model.Fault {
	var answer struct{ Message string }
	_ = json.Unmarshal(body, &answer) // a proxy's error page has no message worth showing
	fault := &model.Fault{Kind: model.Rejected, Text: strings.TrimSpace(fmt.Sprintf("HTTP %d %.200s", status, answer.Message))}
	switch {
	case status == http.StatusGatewayTimeout || status == http.StatusBadGateway || strings.Contains(answer.Message, "timed out"):
		fault.Kind = model.Silent // the request is still in the worker's queue
	case retry.WorthRetrying(status):
		fault.Kind = model.Busy
	}
	return fault
}
