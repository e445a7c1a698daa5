package configs

import (
	"slices"
	"strings"
	"testing"

	"cdcwatch/monitor/model"
)

const onlyReaders = `mode: heal
clusters:
  - name: orders
    master: db:3307
    user: cdcwatch
    password_env: DB_PASSWORD
    readers:
      - {name: watched, user: a, dials: DB}
      - {name: moved, user: b, dials: db, restart: [sh]}
`

func TestReadersNeedNoConnect(t *testing.T) {
	t.Setenv("DB_PASSWORD", secret)
	t.Setenv("KUBECONFIG", "kept")
	config := mustLoad(t, onlyReaders, nil)
	watched, moved := config.Clusters[0].Readers[0], config.Clusters[0].Readers[1]
	equal(t, "readers", []any{watched.Dials, watched.Mode, moved.Mode}, []any{"db:3307", model.Observe, model.Heal})
	if env := config.Program(moved.Restart, moved.Timeout).Env; !slices.Contains(env, "KUBECONFIG=kept") || strings.Contains(strings.Join(env, " "), secret) {
		t.Error("a program must get the environment, without the config's secrets")
	}
}

func TestUnusablePrograms(t *testing.T) {
	t.Setenv("DB_PASSWORD", secret)
	for more, want := range map[string]string{
		"hooks: {before_move: check --token " + secret + "}": "there is no shell",
		"hooks: {after_move: [./missing]}":                   "hooks.after_move",
		"hooks: {timeout: 1h}":                               "hooks.timeout",
		"api: {token: short}":                                "at least 16",
		"connectors: [{match: a, waive: [hold]}]":            "only for one move",
		"      - {name: orders, user: c, dials: db}":         "also the value of clusters[0].name",
		"      - {name: c, user: c}":                         "readers[2].dials",
		"      - {name: c, user: c, dials: db, mode: heal}":  "readers[2].restart",
	} {
		if _, err := load(t, onlyReaders+more, nil); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: got %v, want %q and no secret", more, err, want)
		}
	}
}
