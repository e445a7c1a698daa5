package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"cdcwatch/monitor/model"
)

// plain keeps outside text from steering the terminal or breaking a table.
func plain(text string) string {
	var out strings.Builder
	for _, c := range text {
		if unicode.IsPrint(c) {
			out.WriteRune(c)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(c), "'"))
		}
	}
	return out.String()
}

// page is text for people, built up and then written at once.
type page struct {
	strings.Builder
	colour bool
}

func (p *page) line(format string, args ...any) {
	p.WriteString(plain(fmt.Sprintf(format, args...)) + "\n")
}

func (p *page) table(rows [][]string) {
	aligned := tabwriter.NewWriter(p, 0, 0, 2, ' ', 0)
	for _, cells := range rows {
		for i, cell := range cells {
			cells[i] = plain(cmp.Or(cell, "-"))
		}
		_, _ = fmt.Fprintln(aligned, strings.Join(cells, "\t")) // a page cannot fail
	}
	_ = aligned.Flush()
}

// verdicts prints the gates that did not pass.
func (p *page) verdicts(verdicts model.Verdicts) {
	for _, v := range verdicts {
		if v.Outcome != model.Pass {
			p.line("  %s %s: %s", v.Outcome, v.Gate, v.Evidence)
		}
		if v.Outcome.Blocks() && v.NextStep != "" {
			p.line("    next: %s", v.NextStep)
		}
	}
}

func (p *page) writeTo(out io.Writer) error {
	_, err := io.WriteString(out, p.String())
	return err
}

func say(out io.Writer, format string, args ...any) error {
	var p page
	p.line(format, args...)
	return p.writeTo(out)
}

func printJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func printReport(out io.Writer, report model.Report, asJSON bool) error {
	if asJSON {
		return printJSON(out, report)
	}
	p := pageFor(out)
	p.report(report)
	return p.writeTo(out)
}

func (p *page) report(report model.Report) {
	p.hosts(report.Clusters)
	p.connectors(report.Connectors, report.Time)
	p.redis(report.Redis)
	p.daemons(report.HA)
	p.holds(report.Holds)
	p.findings(report.Findings)
}

// section is a table and a blank line, or nothing if there is only the heading.
func (p *page) section(rows [][]string) {
	if len(rows) > 1 {
		p.table(rows)
		p.line("")
	}
}

func (p *page) hosts(clusters []model.ClusterReport) {
	rows := [][]string{{"CLUSTER", "HOST", "ROLE", "NAMES", "PROBLEM"}}
	for _, cluster := range clusters {
		for _, h := range cluster.Hosts {
			rows = append(rows, []string{cluster.Name, h.Address, string(h.Role), strings.Join(h.Names, ", "), h.Problem})
		}
	}
	p.section(rows)
}

func (p *page) connectors(connectors []model.ConnectorReport, now time.Time) {
	rows := [][]string{{"CONNECTOR", "CLUSTER", "STATE", "READS", "ROLE", "KNOWN BY", "LAG", "POLICY", "MODE", "MOVE"}}
	for _, c := range connectors {
		role := ""
		if c.Attached != nil {
			role = string(c.AttachedRole)
		}
		rows = append(rows, []string{c.Name, c.Cluster, string(c.State), reads(c), role, c.Evidence, lag(c.Lag, now), string(c.Policy), string(c.Mode), moveState(c)})
	}
	p.section(rows)
	for _, c := range connectors {
		if c.Restraint != nil && c.Restraint.Gate != model.GateHold {
			p.marked(1, "VETO", "%s: %s", c.Name, c.Restraint.Evidence)
		}
	}
}

func (p *page) daemons(team *model.TeamReport) {
	if team == nil {
		return
	}
	rows := [][]string{{"DAEMON", "STATE", "OWNS"}}
	for _, d := range team.Daemons {
		state, owns := team.InWords(d)
		if d.Self {
			d.Name += " (this one)"
		}
		rows = append(rows, []string{d.Name, state, owns})
	}
	p.section(rows)
}

func (p *page) holds(holds model.Holds) {
	for _, h := range holds {
		p.marked(1, "HOLD", "%s", h)
		p.line("  to end it: %s", h.Release())
	}
}

func (p *page) findings(findings []model.Finding) {
	if len(findings) == 0 {
		p.line("No findings.")
	}
	for _, f := range findings {
		p.marked(f.Severity.Level(), strings.ToUpper(string(f.Severity)), "%s %s: %s", f.Code, f.Subject, f.Summary)
		p.line("  next: %s", f.NextStep)
	}
}

func reads(c model.ConnectorReport) string {
	switch {
	case c.Attached != nil:
		return *c.Attached
	case len(c.Candidates) > 0:
		return "perhaps " + strings.Join(c.Candidates, " or ")
	case c.Stream == model.StreamNone:
		return ""
	}
	return "(" + string(c.Stream) + ")"
}

// lag reads "12 txn, 3s (8s ago)".
func lag(l *model.Lag, now time.Time) string {
	if l == nil {
		return ""
	}
	var figures []string
	if l.Transactions != nil {
		figures = append(figures, fmt.Sprintf("%d txn", *l.Transactions))
	}
	if l.Seconds != nil {
		figures = append(figures, (time.Duration(*l.Seconds) * time.Second).String())
	}
	return fmt.Sprintf("%s (%s)", cmp.Or(strings.Join(figures, ", "), "unknown"), ago(l.AsOf, now))
}

func ago(then, now time.Time) string { return now.Sub(then).Round(time.Second).String() + " ago" }

// moveState is the step of the move under way, or whether one would be safe.
func moveState(c model.ConnectorReport) string {
	blocker, blocked := c.Gates.Blocker()
	switch {
	case c.Move == model.MoveHeld && blocked:
		return "held: " + string(blocker.Gate)
	case c.Move == model.MoveHeld && c.Restraint != nil:
		return "held: " + string(c.Restraint.Gate)
	case c.Move != "" || len(c.Gates) == 0 || c.State == model.Paused:
		return c.Move
	case blocked:
		return fmt.Sprintf("%s: %s", blocker.Outcome, blocker.Gate)
	case c.Restraint != nil:
		return "safe, but for a " + string(c.Restraint.Gate)
	}
	return "safe"
}
