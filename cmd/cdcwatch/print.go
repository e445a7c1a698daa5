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
type page struct{ strings.Builder }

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
	var p page
	hosts := [][]string{{"CLUSTER", "HOST", "ROLE", "NAMES", "PROBLEM"}}
	for _, cluster := range report.Clusters {
		for _, h := range cluster.Hosts {
			hosts = append(hosts, []string{cluster.Name, h.Address, string(h.Role), strings.Join(h.Names, ", "), h.Problem})
		}
	}
	p.table(hosts)
	p.line("")
	connectors := [][]string{{"CONNECTOR", "CLUSTER", "STATE", "READS", "ROLE", "KNOWN BY", "LAG", "POLICY", "MODE", "MOVE"}}
	for _, c := range report.Connectors {
		role := ""
		if c.Attached != nil {
			role = string(c.AttachedRole)
		}
		connectors = append(connectors, []string{c.Name, c.Cluster, string(c.State), reads(c), role, c.Evidence, lag(c.Lag, report.Time), string(c.Policy), string(c.Mode), moveState(c)})
	}
	p.table(connectors)
	p.line("")
	if len(report.Findings) == 0 {
		p.line("No findings.")
	}
	for _, f := range report.Findings {
		p.line("%s %s %s: %s", strings.ToUpper(string(f.Severity)), f.Code, f.Subject, f.Summary)
		p.line("  next: %s", f.NextStep)
	}
	return p.writeTo(out)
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
	return fmt.Sprintf("%s (%s ago)", cmp.Or(strings.Join(figures, ", "), "unknown"), now.Sub(l.AsOf).Round(time.Second))
}

// moveState is the step of the move under way, or whether one would be safe.
func moveState(c model.ConnectorReport) string {
	blocker, blocked := c.Gates.Blocker()
	switch {
	case c.Move == model.MoveHeld && blocked:
		return "held: " + string(blocker.Gate)
	case c.Move != "" || len(c.Gates) == 0 || c.State == model.Paused:
		return c.Move
	case blocked:
		return fmt.Sprintf("%s: %s", blocker.Outcome, blocker.Gate)
	}
	return "safe"
}
