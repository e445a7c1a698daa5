package connect

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"cdcwatch/monitor/model"
)

func TestNameStaysOneSegment(t *testing.T) {
	for name, want := range map[string]string{
		"a/b": "a%2Fb", "a b": "a%20b", "a?b#c": "a%3Fb%23c", "50%": "50%25", "a;b": "a%3Bb", "é": "%C3%A9",
		"a.b": "a.b", ".": "%2E", "..": "%2E%2E", "../b": "..%2Fb",
	} {
		w := start(t, healthy)
		equal(t, "error", New(Options{URLs: []string{w.URL + "/proxy"}}).Stop(t.Context(), name), nil)
		equal(t, name, w.seen(), []string{"PUT /proxy/connectors/" + want + "/stop"})
	}
}

func TestReads(t *testing.T) {
	const status = `{"connector":{"state":"RUNNING","version":null},"tasks":[{"id":0,"state":"FAILED","worker_id":"w:8083","trace":"boom","version":"3.7.1.Final"}]}`
	answers := map[string]string{
		"/":                                     `{"version":"4.3.1"}`,
		"/connector-plugins":                    `[{"class":"MySql","type":"source","version":"3.7.1.Final"}]`,
		"/connectors?expand=status&expand=info": `{"a":{"status":` + status + `,"info":{"config":{"k":"v","unset":null}}}}`,
		"/connectors/a/status":                  status,
		"/connectors/a/offsets":                 `{"offsets":[{"partition":{"server":"s"},"offset":{"pos":4}}]}`,
		"/connectors/new/offsets":               `{"offsets":[]}`,
		"/connectors/foreign/offsets":           `{}`,
	}
	client := clientOf(start(t, func(w http.ResponseWriter, r *http.Request) { answering(200, answers[r.RequestURI])(w, r) }))
	want := Status{Connector: State{State: "RUNNING"}, Tasks: []State{{State: "FAILED", WorkerID: "w:8083", Trace: "boom", Version: "3.7.1.Final"}}}

	listed, err := client.List(t.Context())
	equal(t, "list", []any{listed["a"].Status, listed["a"].Info.Config, err}, []any{want, map[string]string{"k": "v", "unset": ""}, nil})
	got, err := client.Status(t.Context(), "a")
	equal(t, "status", []any{got, err}, []any{want, nil})
	versions, err := client.Versions(t.Context())
	equal(t, "versions", []any{versions, err}, []any{Versions{Connect: "4.3.1", Plugins: map[string]string{"MySql": "3.7.1.Final"}}, nil})
	offsets, err := client.Offsets(t.Context(), "a")
	equal(t, "offsets", []any{offsets, err}, []any{[]Offset{{[]byte(`{"server":"s"}`), []byte(`{"pos":4}`)}}, nil})
	offsets, err = client.Offsets(t.Context(), "new")
	equal(t, "no offset yet", []any{len(offsets), err}, []any{0, nil})
	_, err = client.Offsets(t.Context(), "foreign")
	equal(t, "an answer without offsets", kindOf(err), model.Rejected)
}

func TestPingSendsNoLogin(t *testing.T) {
	logins := make(chan string, 1)
	alive := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		logins <- r.Header.Get("Authorization")
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer alive.Close()
	client := New(Options{URLs: []string{alive.URL}, Authorization: "Bearer secret"})
	equal(t, "alive", client.Ping(t.Context(), alive.Listener.Addr().String()), nil)
	equal(t, "login", <-logins, "")
	equal(t, "dead", kindOf(client.Ping(t.Context(), dead(t).Listener.Addr().String())), model.Refused)
}
