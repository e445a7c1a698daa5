package metrics

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"cdcwatch/monitor/model"
)

type site struct{}

func (site) Alive() error { return nil }

func (site) Tallies() map[model.Tally]uint64 {
	return map[model.Tally]uint64{
		{Status: model.Event, Code: "failover", Cluster: "shop"}: 2, {Status: model.Action, Code: "stop", Cluster: "shop"}: 3,
		{Status: model.Firing, Code: "drift", Cluster: "shop"}: 4, {Status: model.Resolved, Code: "drift", Cluster: "shop"}: 1,
	}
}

func (site) Report() model.Report {
	drift := model.Finding{Code: model.Drift, Severity: model.Warning, Cluster: "shop", Connector: "east/orders"}
	return model.Report{
		Clusters: []model.ClusterReport{{Name: "shop", Hosts: []model.HostReport{
			{Address: "a", Sources: []model.SourceReport{{LagSeconds: 9}}},
			{Address: "b", Sources: []model.SourceReport{{Working: true, LagSeconds: 1}, {Working: true, LagSeconds: 7}}},
		}}},
		Connectors: []model.ConnectorReport{
			{ID: "east/orders", Cluster: "shop", Move: "stopping", Gates: model.Verdicts{{Outcome: model.Unknown}}, Lag: &model.Lag{Seconds: new(5.0), Transactions: new(int64(6))}},
			{ID: "west/orders", Cluster: "shop", Lag: &model.Lag{}},
			{ID: "/max\xffwell", Cluster: "shop"},
		},
		Findings:  []model.Finding{drift, {Code: model.Drift, Severity: model.Warning, Cluster: "shop"}},
		Kafka:     []model.KafkaReport{{Connect: "east", Swept: time.Unix(1, 0)}, {Connect: "west"}},
		Receivers: []model.ReceiverReport{{Name: "ops", Problem: "HTTP 500"}},
	}
}

func scraped() string {
	w := httptest.NewRecorder()
	Handler(site{}, slog.New(slog.DiscardHandler)).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return w.Body.String()
}

func TestValues(t *testing.T) {
	metrics := scraped()
	for _, series := range []string{
		`severity 1`, `findings{cluster="shop",code="drift",severity="warning"} 2`, `findings_raised_total{cluster="shop",code="drift"} 4`,
		`events_total{cluster="shop",code="failover"} 2`, `events_total{cluster="shop",code="switchover"} 0`, `actions_total{cluster="shop",code="stop"} 3`,
		`cluster_has_master{cluster="shop"} 0`, `host_replication_lag_seconds{cluster="shop",host="b"} 7`, `moves{cluster="shop"} 1`,
		`connector_severity{cluster="shop",connect="east",connector="orders"} 1`, `connector_severity{cluster="shop",connect="west",connector="orders"} 0`,
		"connector_severity{cluster=\"shop\",connect=\"\",connector=\"max\uFFFDwell\"} 0",
		`connector_move_safe{cluster="shop",connect="east",connector="orders"} 0`, `receiver_failing{receiver="ops"} 1`,
	} {
		if !strings.Contains(metrics, "\ncdcwatch_"+series+"\n") {
			t.Errorf("%s is missing", series)
		}
	}
	if unknown := regexp.MustCompile(`(lag_|move_safe|kafka_).*("west"|host="a").*`).FindString(metrics); unknown != "" {
		t.Errorf("what is not known has a value: %s", unknown)
	}
}

func TestNamesFollowTheRulesAndAreDocumented(t *testing.T) {
	metrics := scraped()
	if problems, err := promlint.New(strings.NewReader(metrics)).Lint(); err != nil || len(problems) > 0 {
		t.Error(problems, err)
	}
	manual, err := os.ReadFile("../../docs/monitoring.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range regexp.MustCompile(`# TYPE cdcwatch_(\w+)`).FindAllStringSubmatch(metrics, -1) {
		if !strings.Contains(string(manual), "`"+name[1]+"`") {
			t.Errorf("docs/monitoring.md lacks %s", name[1])
		}
	}
}
