package web

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"cdcwatch/monitor/model"
)

const apiToken = "0123456789abcdef"

// guarded is a daemon with a token, which notes the commands that reach it.
type guarded struct {
	Daemon
	commands []model.Command
}

func (*guarded) Token() string { return apiToken }

func (g *guarded) Command(_ context.Context, command model.Command) error {
	g.commands = append(g.commands, command)
	return nil
}

func TestOnlyTheTokenOpensTheListener(t *testing.T) {
	daemon, mux := &guarded{}, http.NewServeMux()
	handleControl(mux, daemon, byToken)
	server := httptest.NewServer(mux)
	defer server.Close()
	for token, want := range map[string]string{"": "missing or wrong", apiToken[1:]: "missing or wrong", apiToken: ""} {
		client, err := Remote(server.URL+"/", token)
		if err == nil {
			err = client.Command(t.Context(), model.Command{Kind: model.CommandHold, By: "dba"})
		}
		if want != "" {
			wantError(t, err, want)
			_, err = client.Kept(t.Context())
			wantError(t, err, want)
		}
	}
	for body, want := range map[string]int{`{"kind": "release"}`: http.StatusNoContent, `{"kind": "move", "dryrun": true}`: http.StatusBadRequest} {
		request, response := httptest.NewRequestWithContext(t.Context(), http.MethodPost, commandsPath, strings.NewReader(body)), httptest.NewRecorder()
		request.Header.Set("Authorization", "bearer "+apiToken)
		if mux.ServeHTTP(response, request); response.Code != want {
			t.Errorf("%s: got HTTP %d, want %d", body, response.Code, want)
		}
	}
	if len(daemon.commands) != 2 || daemon.commands[0].By != "dba from 127.0.0.1" {
		t.Errorf("the daemon got %#v, want the hold with its sender and the release", daemon.commands)
	}
}

func TestRemoteKeepsItsSecrets(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer elsewhere.Close()
	server := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	for _, url := range []string{"http://dba:hunter2@" + server.Listener.Addr().String(), "dba:hunter2@host", "http://dba:x@hunter2/x@localhost", "http://dba:hunter2@" + server.Listener.Addr().String()} {
		client, err := Remote(url, apiToken)
		if err == nil {
			_, err = client.Report(t.Context())
		}
		if server.Close(); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want an error without the password", err)
		}
	}
}
