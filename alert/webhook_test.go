package alert

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"cdcwatch/monitor/model"
)

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func TestPost(t *testing.T) {
	server := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		var got map[string]string
		equal(t, "error of decoding", json.NewDecoder(r.Body).Decode(&got), nil)
		equal(t, "request", r.Method+" "+r.Header.Get("Content-Type"), "POST application/json")
		equal(t, "body", got, map[string]string{
			"id": "1", "time": "2026-01-02T03:04:05Z", "status": "firing",
			"code": "drift", "severity": "warning", "subject": "orders", "summary": "wrong host", "next_step": "move it",
		})
	})
	must(t, NewWebhook(server.URL).Send(t.Context(), model.Notice{
		ID: "1", Time: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Status: model.Firing,
		Finding: model.Finding{Code: "drift", Severity: model.Warning, Subject: "orders", Summary: "wrong host", NextStep: "move it"},
	}))
}

func TestErrorsHoldNoURL(t *testing.T) {
	dead := serve(t, nil)
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") })
	urls := map[string]string{
		"dead":         dead.URL,
		"invalid":      dead.URL + "/%zz",
		"hangs up":     serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }).URL,
		"echoes":       serve(t, func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.RequestURI, http.StatusNotFound) }).URL,
		"redirects":    serve(t, http.RedirectHandler(elsewhere.URL+secretPath, http.StatusFound).ServeHTTP).URL,
		"bad redirect": serve(t, http.RedirectHandler(elsewhere.URL+"/%zz"+secretPath, http.StatusFound).ServeHTTP).URL,
	}
	dead.Close()
	for name, url := range urls {
		if err := NewWebhook(url+secretPath).Send(t.Context(), model.Notice{}); err == nil || strings.Contains(err.Error(), secretPath) {
			t.Errorf("%s: got %v, want an error without the URL", name, err)
		}
	}
}

func TestLoginInTheURL(t *testing.T) {
	server := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		equal(t, "login", user+" "+password, "ops p@ss")
	})
	must(t, NewWebhook(strings.Replace(server.URL, "//", "//ops:p%40ss@", 1)).Send(t.Context(), model.Notice{}))
}
