//go:build lab && full

package scenarios

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"cdcwatch/lab"
	"cdcwatch/lab/install"
	"cdcwatch/monitor/model"
)

const configsDir = "../../configs/"

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	cache, err := install.Open(os.Stderr)
	need(t, err)
	program, err := cache.Promtool(t.Context())
	need(t, err)
	command := exec.CommandContext(t.Context(), program.Path, args...)
	command.Stdin = strings.NewReader(input)
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("promtool %v: %v\n%s", args, err, output)
	}
}

func TestMetricsThroughASwitch(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{Name: "metered"})
	connector := s.connect(s.a, lab.ConnectorOptions{Name: `metered-"é"{x}`})
	s.start(uncached(lab.WatchOptions{Mode: "observe"}))
	s.write(s.a, 1, connector)
	scrape := func(series ...string) (metrics string) {
		s.Helper()
		for _, line := range series {
			s.until(line, func() (_ bool, err error) {
				metrics, err = s.watch.Get(s.ctx, "metrics")
				return err != nil || strings.Contains(metrics, "\n"+line), err
			})
		}
		return metrics
	}
	const who = `cluster="metered",connect="main",connector="metered-\"é\"{x}"`
	scrape(`cdcwatch_events_total{cluster="metered",code="switchover"} 0`, "cdcwatch_connector_severity{"+who+"} 0")

	s.switchTo(s.b)
	s.finding(model.Drift, connector.Name, "")
	metrics := scrape(`cdcwatch_events_total{cluster="metered",code="switchover"} 1`, "cdcwatch_connector_severity{"+who+"} 1",
		`cdcwatch_findings{cluster="metered",code="drift",severity="warning"} 1`,
		fmt.Sprintf(`cdcwatch_connector_info{%s,host=%q,mode="observe",role="replica"`, who, s.a.Address()), "cdcwatch_connector_lag_seconds{"+who)
	promtool(t, metrics, "check", "metrics")
	for _, file := range []string{"prometheus-rules.yaml", "grafana-dashboard.json"} {
		for _, name := range regexp.MustCompile(`cdcwatch_\w+`).FindAll(must(os.ReadFile(configsDir+file))(s), -1) {
			if !strings.Contains(metrics, fmt.Sprintf("# TYPE %s ", name)) {
				t.Errorf("%s uses %s, which the daemon does not give", file, name)
			}
		}
	}

	s.command(0, "move "+connector.Name)
	scrape(`cdcwatch_events_total{cluster="metered",code="restarted"} 1`, `cdcwatch_actions_total{cluster="metered",code="stop"} 1`, "cdcwatch_connector_severity{"+who+"} 0")
}

func TestExampleRules(t *testing.T) {
	promtool(t, "", "check", "rules", configsDir+"prometheus-rules.yaml")
	promtool(t, "", "test", "rules", configsDir+"prometheus-rules.test.yaml")
}

func TestDashboardQueriesParse(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	text, err := os.ReadFile(configsDir + "grafana-dashboard.json")
	need(t, err)
	need(t, json.Unmarshal(text, &dashboard))
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, panel := range dashboard.Panels {
		rules += fmt.Sprintf("  - {record: panel%d, expr: %q}\n", i, strings.ReplaceAll(panel.Targets[0].Expr, "$__rate_interval", "1m"))
	}
	path := filepath.Join(t.TempDir(), "rules.yaml")
	need(t, os.WriteFile(path, []byte(rules), 0o600))
	promtool(t, "", "check", "rules", path)
}
