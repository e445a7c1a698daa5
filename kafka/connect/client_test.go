package connect

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"cdcwatch/monitor/model"
)

// worker is a fake that notes each request as "METHOD target body".
type worker struct {
	*httptest.Server
	mu       sync.Mutex
	requests []string
}

func unstarted(t *testing.T, handler http.HandlerFunc) *worker {
	w := &worker{}
	w.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.mu.Lock()
		w.requests = append(w.requests, strings.TrimSpace(r.Method+" "+r.RequestURI+" "+string(body)))
		w.mu.Unlock()
		handler(out, r)
	}))
	w.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	t.Cleanup(w.Close)
	return w
}

func start(t *testing.T, handler http.HandlerFunc) *worker {
	w := unstarted(t, handler)
	w.Start()
	return w
}

func dead(t *testing.T) *worker {
	w := start(t, healthy)
	w.Close()
	return w
}

func (w *worker) seen() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.requests)
}

func answering(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func healthy(w http.ResponseWriter, r *http.Request) { answering(http.StatusOK, "{}")(w, r) }

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func clientOf(workers ...*worker) *Client {
	var options Options
	for _, w := range workers {
		options.URLs = append(options.URLs, w.URL)
	}
	return New(options)
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// kindOf is empty for no error.
func kindOf(err error) model.FaultKind {
	if err == nil {
		return ""
	}
	return model.FaultOf(err).Kind
}

func listKind(ctx context.Context, client *Client) model.FaultKind {
	_, err := client.List(ctx)
	return kindOf(err)
}

func TestReadsTryWorkersInTurn(t *testing.T) {
	for name, first := range map[string]*worker{
		"dead":           dead(t),
		"hangs up":       start(t, hangUp),
		"busy":           start(t, answering(503, "")),
		"half an answer": start(t, answering(200, `{"ghost":{},"b":1}`)),
	} {
		t.Run(name, func(t *testing.T) {
			client := clientOf(first, start(t, healthy))
			got, err := client.List(t.Context())
			equal(t, "error", err, nil)
			equal(t, "connectors", got, map[string]Connector{})
			asked := first.seen()
			equal(t, "second read", listKind(t.Context(), client), "")
			equal(t, "requests to the first worker", first.seen(), asked)
		})
	}
}

func TestFrozenWorkerIsLeftWhenTheCallerGivesUp(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	frozen := start(t, func(_ http.ResponseWriter, r *http.Request) {
		giveUp()
		<-r.Context().Done()
	})
	client := clientOf(frozen, start(t, healthy))
	equal(t, "first read", listKind(ctx, client), model.Silent)
	equal(t, "second read", listKind(t.Context(), client), "")
	equal(t, "requests to the frozen worker", len(frozen.seen()), 1)
}

func TestAnAnswerOutranksADeadWorker(t *testing.T) {
	equal(t, "kind", listKind(t.Context(), clientOf(start(t, answering(401, "")), dead(t))), model.Rejected)
}

func writes() map[string]func(*Client, context.Context, string) error {
	return map[string]func(*Client, context.Context, string) error{
		"PUT /connectors/a/stop":             (*Client).Stop,
		"PUT /connectors/a/resume":           (*Client).Resume,
		"POST /connectors/a/tasks/0/restart": (*Client).RestartTask,
		`PATCH /connectors/a/offsets {"offsets":[{"partition":{"server":"s"},"offset":{"pos":9007199254740993}}]}`: func(c *Client, ctx context.Context, name string) error {
			return c.WriteOffset(ctx, name, Offset{Partition: []byte(`{"server":"s"}`), Offset: []byte(`{"pos":9007199254740993}`)})
		},
	}
}

func TestWriteRunsOnce(t *testing.T) {
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		want    model.FaultKind
	}{
		"accepted":       {answering(202, ""), ""},
		"connection cut": {hangUp, model.Silent},
		"rebalance":      {answering(409, ""), model.Busy},
		"refused":        {answering(400, ""), model.Rejected},
	} {
		t.Run(name, func(t *testing.T) {
			for request, write := range writes() {
				first, second := start(t, func(w http.ResponseWriter, r *http.Request) {
					if r.Method == http.MethodGet {
						healthy(w, r)
					} else {
						c.handler(w, r)
					}
				}), start(t, healthy)
				client := clientOf(first, second)
				// net/http repeats requests only on a connection that it has used before.
				equal(t, "read", listKind(t.Context(), client), "")
				equal(t, request, kindOf(write(client, t.Context(), "a")), c.want)
				equal(t, "writes", append(first.seen()[1:], second.seen()...), []string{request})
			}
		})
	}
}

func TestWriteGoesOnWhenNothingWasSent(t *testing.T) {
	untrusted, last := unstarted(t, healthy), start(t, healthy)
	untrusted.StartTLS()
	equal(t, "error", clientOf(dead(t), untrusted, last).Stop(t.Context(), "a"), nil)
	equal(t, "writes", append(untrusted.seen(), last.seen()...), []string{"PUT /connectors/a/stop"})
}

func TestErrorClasses(t *testing.T) {
	const forwarding = "IO Error trying to forward REST request: "
	for _, c := range []struct {
		status  int
		message string
		want    model.FaultKind
	}{
		{401, "User cannot access the resource.", model.Rejected},
		{404, "Unknown connector timed out", model.Rejected},
		{409, "Cannot complete request momentarily due to no known leader URL", model.Busy},
		{429, "Slow down", model.Busy},
		{500, forwarding + "java.net.ConnectException: Connection refused", model.Busy},
		{500, forwarding + "java.util.concurrent.TimeoutException", model.Silent},
		{500, "Request timed out", model.Silent},
		{502, "Bad gateway", model.Silent},
		{503, "Starting", model.Busy},
		{504, "Gateway timeout", model.Silent},
	} {
		err := clientOf(start(t, answering(c.status, `{"message":"`+c.message+`"}`))).Stop(t.Context(), "a")
		if kindOf(err) != c.want || !strings.HasSuffix(err.Error(), c.message) {
			t.Errorf("HTTP %d: got %s (%v), want %s (%s)", c.status, kindOf(err), err, c.want, c.message)
		}
	}
	equal(t, "dead worker", listKind(t.Context(), clientOf(dead(t))), model.Refused)
}

func TestNoConfigReachesAnError(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"cut short":    answering(200, `{"a":{"info":{"config":{"database.password":"271828`),
		"wrong type":   answering(200, `{"a":{"info":{"config":{"database.password":271828}}}}`),
		"error page":   answering(500, `<html>database.password=271828</html>`),
		"in a message": answering(500, `{"message":"Failed for {database.password=271828}"}`),
		"null":         answering(200, `null`),
	} {
		if _, err := clientOf(start(t, handler)).List(t.Context()); err == nil || strings.Contains(err.Error(), "271828") {
			t.Errorf("%s: got %v, want an error without the password", name, err)
		}
	}
}

func TestRedirectIsNotFollowed(t *testing.T) {
	elsewhere := start(t, healthy)
	client := clientOf(start(t, http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP))
	equal(t, "read", listKind(t.Context(), client), model.Rejected)
	equal(t, "write", kindOf(client.Stop(t.Context(), "a")), model.Rejected)
	equal(t, "requests elsewhere", len(elsewhere.seen()), 0)
}

func TestAuthorization(t *testing.T) {
	for _, want := range []string{"", "Basic dTpw", "Bearer t0ken"} {
		w := start(t, func(_ http.ResponseWriter, r *http.Request) { equal(t, "header", r.Header.Get("Authorization"), want) })
		equal(t, "error", New(Options{URLs: []string{w.URL}, Authorization: want}).Stop(t.Context(), "a"), nil)
	}
}

func TestTLS(t *testing.T) {
	plain, mutual := unstarted(t, healthy), unstarted(t, healthy)
	mutual.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	plain.StartTLS()
	mutual.StartTLS()
	roots := x509.NewCertPool()
	roots.AddCert(plain.Certificate()) // all httptest servers share it
	for name, c := range map[string]struct {
		worker *worker
		config *tls.Config
		want   bool
	}{
		"trusted":               {plain, &tls.Config{RootCAs: roots}, true},
		"unknown authority":     {plain, nil, false},
		"wrong name":            {plain, &tls.Config{RootCAs: roots, ServerName: "other.test"}, false},
		"client certificate":    {mutual, &tls.Config{RootCAs: roots, Certificates: mutual.TLS.Certificates}, true},
		"no client certificate": {mutual, &tls.Config{RootCAs: roots}, false},
	} {
		equal(t, name, listKind(t.Context(), New(Options{URLs: []string{c.worker.URL}, TLS: c.config})) == "", c.want)
	}
}
