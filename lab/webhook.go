package lab

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// httpServer serves on a free loopback address.
type httpServer struct {
	// URL is the server's root.
	URL    string
	server *http.Server
}

func (s *httpServer) serve(handler http.HandlerFunc) error {
	listener, err := net.Listen("tcp", FreeAddress())
	if err != nil {
		return err
	}
	s.URL, s.server = "http://"+listener.Addr().String(), &http.Server{Handler: handler}
	go func() { _ = s.server.Serve(listener) }() // returns when it is closed
	return nil
}

// Close stops the server and cuts its connections.
func (s *httpServer) Close() { _ = s.server.Close() }

// Post is an alert as a webhook received it.
type Post struct {
	ID       string    `json:"id"`
	Status   string    `json:"status"`
	Code     string    `json:"code"`
	Severity string    `json:"severity"`
	Subject  string    `json:"subject"`
	Summary  string    `json:"summary"`
	NextStep string    `json:"next_step"`
	Received time.Time `json:"-"`
	Raw      []byte    `json:"-"`
}

// Webhook is a receiver of alerts that records them.
type Webhook struct {
	httpServer
	mu    sync.Mutex
	posts []Post
}

// StartWebhook starts a webhook. It answers 400 to a body that is not an alert in JSON.
func StartWebhook() (*Webhook, error) {
	w := &Webhook{}
	return w, w.serve(w.receive)
}

func (w *Webhook) receive(response http.ResponseWriter, request *http.Request) {
	post := Post{Received: time.Now()}
	var err error
	if post.Raw, err = io.ReadAll(request.Body); err == nil {
		err = json.Unmarshal(post.Raw, &post)
	}
	if err != nil {
		http.Error(response, err.Error(), http.StatusBadRequest)
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.posts = append(w.posts, post)
}

// Posts returns all posts so far, oldest first.
func (w *Webhook) Posts() []Post {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.posts)
}

// Wait returns the first post that matches, which may have come before the call.
func (w *Webhook) Wait(ctx context.Context, matches func(Post) bool) (found Post, err error) {
	err = Until(ctx, "a webhook post", func() (bool, error) {
		posts := w.Posts()
		i := slices.IndexFunc(posts, matches)
		if i >= 0 {
			found = posts[i]
		}
		return i >= 0, nil
	})
	return found, err
}
