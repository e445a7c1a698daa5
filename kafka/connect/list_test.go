package connect

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"cdcwatch/monitor/model"
)

func TestListFollowsEveryChange(t *testing.T) {
	var body atomic.Value
	client := clientOf(start(t, func(w http.ResponseWriter, r *http.Request) { answering(200, body.Load().(string))(w, r) }))
	entry := func(name, state, config string) string {
		return fmt.Sprintf(`%q:{"status":{"connector":{"state":%q}},"info":{"config":{%s}}}`, name, state, config)
	}
	list := func(entries string) map[string]Connector {
		body.Store("{" + entries + "}")
		listed, err := client.List(t.Context())
		equal(t, "error", err, nil)
		return listed
	}
	steady := entry(`a"b`, "RUNNING", `"k":"v"`)
	both := steady + "," + entry("c", "RUNNING", `"k":"v","gone":"soon"`)
	first := list(both)
	equal(t, "the same again", list(both), first)

	edited := list(entry("c", "PAUSED", `"k":"w"`) + "," + steady)
	equal(t, "the steady one", edited[`a"b`], first[`a"b`])
	equal(t, "the edited one", []any{edited["c"].Status.Connector.State, edited["c"].Info.Config, edited["c"].Sum != first["c"].Sum}, []any{"PAUSED", map[string]string{"k": "w"}, true})
	equal(t, "what was returned before", first["c"].Info.Config, map[string]string{"k": "v", "gone": "soon"})

	body.Store("{" + steady + `,"c":1}`)
	for range 2 {
		equal(t, "a foreign answer", listKind(t.Context(), client), model.Rejected)
	}
	equal(t, "after a deletion", list(steady), map[string]Connector{`a"b`: first[`a"b`]})
}
