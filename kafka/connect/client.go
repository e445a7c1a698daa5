// Package connect is a client for Kafka Connect's REST API.
package connect

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"reflect"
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
	list    list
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
	outcome := &model.Fault{}
	for i := range workers {
		next := (first + i) % workers
		fault := c.ask(ctx, method, c.options.URLs[next]+path, timeout, body, answer)
		if fault == nil {
			c.current.Store(int32(next))
			return nil
		}
		failures = append(failures, c.options.URLs[next]+": "+fault.Text)
		if !outcome.Alive() { // a worker's own answer says more than another's absence
			outcome.Kind = fault.Kind
		}
		if method != http.MethodGet && fault.Kind != model.Refused {
			break
		}
		if ctx.Err() != nil {
			// Or a frozen worker would use up every caller's patience.
			c.current.Store(int32((next + 1) % workers))
			break
		}
	}
	outcome.Text = strings.Join(failures, "; ")
	return outcome
}

func (c *Client) ask(ctx context.Context, method, target string, timeout time.Duration, body []byte, answer any) *model.Fault {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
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
		return transportFault(err, connected.Load())
	}
	defer func() { _ = response.Body.Close() }()
	room := new(bytes.Buffer)
	if l, isList := answer.(*list); isList {
		room = &l.room
		room.Reset()
	}
	_, err = room.ReadFrom(http.MaxBytesReader(nil, response.Body, maxAnswer))
	switch text := room.Bytes(); {
	case err != nil:
		return model.FaultOf(err)
	case response.StatusCode/100 != 2:
		return statusFault(response.StatusCode, text)
	case answer != nil && !decode(text, answer):
		// The decoder's error could quote a config, and configs hold passwords.
		return foreignAnswer()
	}
	return nil
}

// decode keeps nothing of an answer that fails halfway, as the next worker's goes to the same place.
func decode(text []byte, answer any) bool {
	if l, isList := answer.(*list); isList {
		return l.decode(text)
	}
	if string(bytes.TrimSpace(text)) != "null" && json.Unmarshal(text, answer) == nil {
		return true
	}
	reflect.ValueOf(answer).Elem().SetZero()
	return false
}

func foreignAnswer() *model.Fault {
	return &model.Fault{Kind: model.Rejected, Text: "the answer is not the JSON that Kafka Connect sends"}
}

func transportFault(err error, connected bool) *model.Fault {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	fault := model.FaultOf(err)
	if !connected { // the dial or the TLS handshake failed, so nothing was sent
		fault.Kind = model.Refused
	}
	return fault
}

func statusFault(status int, body []byte) *model.Fault {
	var answer struct{ Message string }
	_ = json.Unmarshal(body, &answer) // a proxy's error page has no message worth showing
	// Java and JSON both print a config between braces.
	message, _, _ := strings.Cut(answer.Message, "{")
	fault := &model.Fault{Kind: model.Rejected, Text: strings.TrimSpace(fmt.Sprintf("HTTP %d %.200s", status, message))}
	switch {
	case mayStillRun(status, message):
		fault.Kind = model.Silent
	case retry.WorthRetrying(status):
		fault.Kind = model.Busy
	}
	return fault
}

// mayStillRun reports an error from a proxy or a worker that gave up on a request which it had passed on or queued.
func mayStillRun(status int, message string) bool {
	forwarded := strings.Contains(message, "trying to forward") && !strings.Contains(message, "ConnectException")
	return status == http.StatusGatewayTimeout || status == http.StatusBadGateway ||
		status >= http.StatusInternalServerError && (forwarded || strings.Contains(message, "timed out"))
}
