package lab

import (
	"bytes"
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
)

// Request is a request that came to a RESTProxy.
type Request struct{ Method, Path string }

// RESTProxy is a reverse proxy that records requests, and lets a test act between the steps of a
// client. Hooks run on the request's goroutine and may block.
type RESTProxy struct {
	httpServer
	target *url.URL

	mu       sync.Mutex
	requests []Request
	before   func(Request) (forward bool)
	after    func(Request, int)
}

// StartRESTProxy starts a proxy for the server at the target URL.
func StartRESTProxy(target string) (*RESTProxy, error) {
	parsed, err := url.Parse(target)
	if err != nil {
		return nil, err
	}
	p := &RESTProxy{target: parsed}
	return p, p.serve(p.forward)
}

// Before sets the hook that is called before a request is forwarded, or with nil removes it.
// If it returns false, the request is dropped and the client's connection is cut.
func (p *RESTProxy) Before(hook func(Request) (forward bool)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.before = hook
}

// After sets the hook that is called when the target has answered and the client does not know
// yet, or with nil removes it.
func (p *RESTProxy) After(hook func(request Request, status int)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.after = hook
}

// Requests returns all requests so far, also the dropped ones, oldest first.
func (p *RESTProxy) Requests() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

func (p *RESTProxy) forward(response http.ResponseWriter, incoming *http.Request) {
	request := Request{incoming.Method, incoming.URL.Path}
	p.mu.Lock()
	p.requests = append(p.requests, request)
	before := p.before
	p.mu.Unlock()
	// A request that is held back still arrives after its client has died, as one in the network does.
	body, err := io.ReadAll(incoming.Body)
	if err != nil || before != nil && !before(request) {
		panic(http.ErrAbortHandler) // net/http's way to cut a connection
	}
	if incoming.Body = io.NopCloser(bytes.NewReader(body)); before != nil {
		ctx, cancel := context.WithCancel(context.WithoutCancel(incoming.Context()))
		defer cancel()
		incoming = incoming.WithContext(ctx)
	}
	p.mu.Lock()
	after := p.after
	p.mu.Unlock()
	proxy := httputil.ReverseProxy{
		Rewrite:  func(r *httputil.ProxyRequest) { r.SetURL(p.target) },
		ErrorLog: log.New(io.Discard, "", 0),
		ModifyResponse: func(answer *http.Response) error {
			if after != nil {
				after(request, answer.StatusCode)
			}
			return nil
		},
		// To the client, a dead target should look dead and not like a gateway.
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
	proxy.ServeHTTP(response, incoming)
}
