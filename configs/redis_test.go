package configs

import (
	"strings"
	"testing"
	"time"

	"cdcwatch/monitor/model"
)

func TestRedisStandsAlone(t *testing.T) {
	config := mustLoad(t, `mode: heal
redis:
  - {name: events, primary: "Events.internal:6380", nodes: [cache1], password: "007", read_from: REPLICA_PREFERRED, expect: [{channel: Orders}]}
  - {name: jobs, sentinel: {addresses: [s1], password_file: pass}, mode: observe}
  - {name: big, cluster: big.internal}
receivers: [{name: ops, type: webhook, url: "https://hooks.internal", clusters: [events]}]
`, map[string]string{"pass": secret + "\r\n"})
	equal(t, "redis", config.Redis, []Redis{
		{
			Name: "events", Primary: "events.internal:6380", Nodes: []string{"cache1:6380"}, Login: Login{User: "default", Password: "007"},
			ReadFrom: model.AttachReplicaPreferred, Expect: []Expectation{{Channel: "Orders", Min: new(1)}}, Grace: 5 * time.Second, Mode: model.Heal,
		},
		{
			Name: "jobs", Grace: 5 * time.Second, Mode: model.Observe,
			Sentinel: &Sentinel{Master: "jobs", Addresses: []string{"s1:26379"}, Login: Login{User: "default", Password: secret, PasswordFile: "pass"}},
		},
		{Name: "big", Cluster: []string{"big.internal:6379"}, Grace: 5 * time.Second, Mode: model.Heal},
	})
}

func TestBadRedis(t *testing.T) {
	for keys, want := range map[string]string{
		`nodes: [a]`:                                    "needs exactly one of primary, sentinel and cluster",
		`primary: a, cluster: [b]`:                      "needs exactly one of",
		`primary: "redis://:` + secret + `@a:6379"`:     "holds a login",
		`sentinel: {master: m}`:                         "sentinel.addresses: is missing",
		`sentinel: {addresses: [s, "S:26379"]}`:         "is also the value of",
		`primary: a, expect: [{min: 2}]`:                "needs one of channel",
		`primary: a, expect: [{channel: c, min: 0}]`:    "min: must be at least 1",
		`primary: a, expect: [{channel: c, client: d}]`: "who holds which channel",
		`primary: a, reconnects: ["orders-["]`:          "reconnects[0]",
		`primary: a, reconnects: [""]`:                  "reconnects[0]",
		`primary: a, read_from: closest`:                "not a placement policy",
		`primary: a, grace: 10ms`:                       "at least 1s",
	} {
		_, err := load(t, "redis: [{name: events, "+keys+"}]\n", nil)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: want an error with %q, got %v", keys, want, err)
		}
	}
	if _, err := load(t, minimal+"redis: [{name: orders, primary: a}]\n", nil); err == nil {
		t.Error("a Redis name may not be a cluster's too")
	}
}
