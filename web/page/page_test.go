package page

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"cdcwatch/monitor/model"
)

type fakeSource struct {
	report  model.Report
	records []model.Record
}

func (s fakeSource) Report() model.Report          { return s.report }
func (fakeSource) Tallies() map[model.Tally]uint64 { return nil }
func (fakeSource) Alive() error                    { return nil }

func (s fakeSource) History(filter model.RecordFilter) ([]model.Record, error) {
	return s.records[max(0, len(s.records)-filter.Limit):], nil
}

// fleet has every second connector left behind on the host old.
func fleet(n int) (report model.Report) {
	report.Clusters = []model.ClusterReport{{Name: "calm", Master: new("other")}, {Name: "shop", Master: new("new")}}
	for i := range n {
		name := fmt.Sprintf("Shop-%04d", i)
		c := model.ConnectorReport{
			ID: model.NewConnectorID("main", name), Name: name, Cluster: "shop", Stream: model.StreamAttached, Attached: new("new"), Landing: []string{"new"},
			Gates: model.Verdicts{{Gate: model.GateLag, Outcome: model.Pass}},
		}
		if i%2 == 1 {
			c.Attached = new("old")
			report.Findings = append(report.Findings, model.Finding{Code: model.Drift, Severity: model.Warning, Cluster: "shop", Connector: c.ID})
		}
		report.Connectors = append(report.Connectors, c)
	}
	return report
}

func get(source Source, path string) *httptest.ResponseRecorder {
	mux, w := http.NewServeMux(), httptest.NewRecorder()
	Handle(mux, source, func(w http.ResponseWriter, value any) { _ = json.NewEncoder(w).Encode(value) })
	mux.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
	return w
}

func TestFilesComeWithThePolicy(t *testing.T) {
	for path, kind := range map[string]string{"/": "text/html", "/static/main.js": "javascript", "/static/page.css": "text/css"} {
		w := get(fakeSource{}, path)
		if w.Code != http.StatusOK || !strings.Contains(w.Header().Get("Content-Type"), kind) || !strings.HasPrefix(w.Header().Get("Content-Security-Policy"), "default-src 'none';") {
			t.Errorf("%s: got %d with %v", path, w.Code, w.Header())
		}
	}
}

func TestAPollDoesNotGrowWithTheFleet(t *testing.T) {
	small, large := get(fakeSource{report: fleet(50)}, "/page/view").Body.Len(), get(fakeSource{report: fleet(5000)}, "/page/view").Body.Len()
	if small < 1000 || large > small+100 {
		t.Errorf("got %d bytes for 50 connectors and %d for 5000", small, large)
	}
}

func TestTroubleComesFirst(t *testing.T) {
	v := newView(fleet(1000), choice{})
	if c := v.Clusters; c[0].Name != "shop" || !c[0].Troubled || c[1].Troubled {
		t.Errorf("got the clusters %+v", c)
	}
	if g := v.Groups[0]; len(v.Groups) != 2 || g.Count != 500 || g.Host != "old" || g.Label != "drift" || !slices.Equal(g.Bound, []string{"new"}) {
		t.Errorf("got %d groups, and first %+v", len(v.Groups), g)
	}
	spread := newView(fleet(1000), choice{findings: v.Findings[0].Key}).Findings[0]
	if p := v.Findings[0]; p.Count != 500 || len(p.Shown) != few || len(spread.Shown) != many {
		t.Errorf("got %d of %d findings, and %d when spread out", len(p.Shown), p.Count, len(spread.Shown))
	}
}

func TestTable(t *testing.T) {
	report := fleet(1000)
	for name, test := range map[string]struct {
		choice
		want string
	}{
		"the first page":          {choice{}, "1000 from 0: Shop-0001"},
		"past the end":            {choice{from: 5000}, "1000 from 980: Shop-0960"},
		"before the start":        {choice{from: -1}, "1000 from 0: Shop-0001"},
		"words in any case":       {choice{search: " sHOP-099  Drift"}, "5 from 0: Shop-0991"},
		"a group":                 {choice{group: newView(report, choice{}).Groups[1].Key}, "500 from 0: Shop-0000"},
		"nothing":                 {choice{search: "gone", from: 40}, "0 from 0:"},
		"the page of an open row": {choice{open: "main/Shop-0002"}, "1000 from 500: Shop-0000"},
	} {
		table := newView(report, test.choice).Table
		got := fmt.Sprintf("%d from %d:", table.Selected, table.From)
		for i, r := range table.Rows {
			if i == 0 {
				got += " " + r.Name
			}
			if (len(r.Gates) > 0) != (r.ID == test.open) {
				t.Errorf("%s: %s has the gates %v", name, r.Name, r.Gates)
			}
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestOnlyAKnownStreamLooksWell(t *testing.T) {
	type report = model.ConnectorReport
	attached := report{Stream: model.StreamAttached, Attached: new("a"), Landing: []string{"b"}}
	for want, test := range map[string]struct {
		report
		findings []model.Finding
	}{
		"ok attached []":                   {attached, []model.Finding{{Code: model.ConfigPlaceholder, Severity: model.Info}}},
		"critical source_stale, drift [b]": {attached, []model.Finding{model.SourceStale.About("", ""), model.Drift.About("", "")}},
		"unsure host not known []":         {report: report{Stream: model.StreamAttached, Candidates: []string{"a", "b"}}},
		"unsure on a stale host []":        {report: report{Stream: model.StreamAttached, Attached: new("a"), AttachedRole: model.RoleStale}},
		"unsure detached []":               {report: report{Stream: model.StreamDetached}},
		"idle paused []":                   {report: report{Stream: model.StreamNone, State: model.Paused}},
		"moving move: writing [b]":         {report: report{Stream: model.StreamNone, Move: "writing", Landing: []string{"b"}}},
	} {
		if s := standingOf(&test.report, test.findings); fmt.Sprintf("%s %s %v", s.Tone, s.Label, s.Bound) != want {
			t.Errorf("got %+v, want %s", s, want)
		}
	}
}
