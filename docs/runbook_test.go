package docs_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"cdcwatch/monitor/model"
)

const introduction = `# Runbook

An alert carries the evidence, and often a more exact next step than the one here. ` + "`cdcwatch status`" + ` shows
what is open now, and ` + "`cdcwatch explain CODE`" + ` prints an entry of this page.
Do not restart a task to cure a finding: that [can lose rows](moves.md#why-not-restart-the-task).
Where the subject is a Redis name, [its own table](redis.md#findings) has the steps.
`

func runbook() string {
	var page strings.Builder
	page.WriteString("<!-- Generated from the catalogue of findings: go test ./docs -args update -->\n" + introduction)
	for _, section := range []struct {
		title    string
		severity model.Severity
	}{{"Critical", model.Critical}, {"Warning", model.Warning}, {"Info", model.Info}} {
		fmt.Fprintf(&page, "\n## %s\n", section.title)
		for _, entry := range model.Catalogue() {
			if entry.Severity == section.severity {
				fmt.Fprintf(&page, "\n### %s\n\n*%s.* %s\n\nNext step: %s\n", entry.Code, entry.Kind(), entry.Meaning, entry.NextStep)
			}
		}
	}
	return page.String()
}

func TestRunbookMatchesTheCatalogue(t *testing.T) {
	if slices.Contains(flag.Args(), "update") {
		if err := os.WriteFile("runbook.md", []byte(runbook()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if page, err := os.ReadFile("runbook.md"); err != nil || string(page) != runbook() {
		t.Errorf("runbook.md is out of date (%v): run go test ./docs -args update", err)
	}
}

func TestEveryGateIsDocumented(t *testing.T) {
	page, err := os.ReadFile("moves.md")
	for _, gate := range model.Gates() {
		if !strings.Contains(string(page), "| `"+string(gate)+"` |") {
			t.Errorf("moves.md lacks the gate %s (%v)", gate, err)
		}
	}
}
