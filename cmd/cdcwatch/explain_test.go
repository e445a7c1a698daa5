package main

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/web"
)

func afterASwitch() model.Report {
	now := time.Date(2027, 1, 2, 3, 0, 0, 0, time.UTC)
	pass, hold := model.Verdict{Gate: model.GateTopology, Outcome: model.Pass}, model.Hold{Name: "orders", By: "ops", Reason: "ALTER", Until: now.Add(time.Hour)}
	report := model.Report{
		Time: now, Holds: model.Holds{hold},
		Clusters: []model.ClusterReport{{Name: "orders", Hosts: []model.HostReport{{Address: "a:1", Role: model.RoleReplica}, {Address: "b:1", Role: model.RoleMaster}}}},
		Connectors: []model.ConnectorReport{
			{
				ID: "main/drift", Name: "drift", Cluster: "orders", Attached: new("a:1"), AttachedRole: model.RoleReplica, Evidence: "offset fingerprint", Landing: []string{"b:1"},
				Policy: model.AttachMaster, Gates: model.Verdicts{pass, {Gate: model.GatePurged, Outcome: model.Refuse, Evidence: "b:1 has purged it", NextStep: "Another host."}},
			},
			{Name: "frozen", Cluster: "orders", Candidates: []string{"a:1", "b:1"}, Gates: model.Verdicts{pass}, Restraint: &model.Verdict{Gate: model.GateHold, Outcome: model.Wait, Evidence: hold.String()}},
			{Name: "vetoed", Cluster: "orders", Move: model.MoveHeld, Restraint: &model.Verdict{Gate: model.GateHook, Outcome: model.Wait, Evidence: "change freeze"}},
			{Name: "$(waiting)", Cluster: "orders", Move: model.MoveQueued},
		},
		Findings: []model.Finding{model.Drift.About("drift", "it is left behind"), model.TopicReset.About("billing", "it is empty")},
	}
	for i := range report.Connectors {
		report.Connectors[i].Mode = model.Heal
	}
	return report
}

func serveReport(t *testing.T, report func() model.Report) string {
	daemon := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(report()) }))
	t.Cleanup(daemon.Close)
	return daemon.URL
}

func TestExplain(t *testing.T) {
	url := serveReport(t, afterASwitch)
	for name, mentions := range map[string][]string{
		"main/drift": {"It reads a:1 (replica)", "fits this host's binlog", "leads to b:1 (master)", "UNSAFE", "pass    topology", "b:1 has purged it", "next: Another host.", "left behind"},
		"frozen":     {"may be reading a:1 or b:1", "kept back", "ops holds orders", "No findings"},
		"orders":     {"b:1", "vetoed", "HOLD"},
		"billing":    {"CRITICAL topic_reset"},
		"Drift":      {"drift (warning", model.Drift.Entry().Meaning, model.Drift.Entry().NextStep},
	} {
		want(t, cdcwatch(t, "explain", "--url", url, name), 0, mentions...)
	}
	want(t, cdcwatch(t, "explain", "--url", url, "nobody"), exitTrouble, "no known connector")
	want(t, cdcwatch(t, "explain", "--config", "missing.yaml", "stalled"), 0, "Next step")
	want(t, cdcwatch(t, "explain", "--config", writeConfig(t, closedPort(), ""), "orders"), 0, "cannot_observe", "single look")
	for _, gate := range model.Gates() {
		if gateMeaning(gate) == "" {
			t.Errorf("the gate %s has no meaning", gate)
		}
	}
}

func TestStatusShowsWhatKeepsMovesBack(t *testing.T) {
	want(t, cdcwatch(t, "status", "--url", serveReport(t, afterASwitch)), 0,
		"safe, but for a hold\n", "held: hook\n", "queued\n", "VETO vetoed: change freeze", "HOLD ops holds orders until", "cdcwatch release orders")
}

func TestColourOnlyOnATerminal(t *testing.T) {
	args := []string{"status", "--url", serveReport(t, afterASwitch)}
	t.Setenv("TERM", "xterm")
	t.Setenv("NO_COLOR", "")
	want(t, atTerminal(t, args), 0, "\x1b[1;31mCRITICAL\x1b[0m")
	piped := cdcwatch(t, args...)
	t.Setenv("NO_COLOR", "1")
	for _, got := range []result{piped, atTerminal(t, args)} {
		if want(t, got, 0, "CRITICAL"); strings.Contains(got.stdout, "\x1b") {
			t.Errorf("got colour in %q", got.stdout)
		}
	}
}

func TestWatchPrintsChangesAndOutlastsTheDaemon(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var asked atomic.Int64
	daemon, err := web.Remote(serveReport(t, func() model.Report {
		report, n := afterASwitch(), asked.Add(1)
		switch report.Connectors[0].Lag = (&model.Lag{Transactions: &n}); n {
		case 3:
			return model.Report{}
		case 4:
			report.Findings = nil
		case 5:
			stop()
		}
		return report
	}), "")
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	err = watchStatus(ctx, &out, daemon, time.Tick(time.Millisecond))
	if shown := strings.Split(out.String(), "--- ")[1:]; err != nil || len(shown) != 3 || !strings.Contains(shown[1], "NO STATUS") || !strings.Contains(shown[2], "No findings") {
		t.Errorf("got %v and\n%s\nwant the status, its absence, and the new one", err, &out)
	}
}

func TestCompletion(t *testing.T) {
	url := serveReport(t, afterASwitch)
	for line, words := range map[string]string{
		"move": "drift\nfrozen\nvetoed\n:", "preflight": "orders\n:", "ack": "billing\n:", "explain": "orders\nmaster_down\n", "move frozen --waive": "\npurged\t",
	} {
		want(t, cdcwatch(t, append(strings.Fields("__complete --url "+url+" "+line), "")...), 0, words)
	}
}
