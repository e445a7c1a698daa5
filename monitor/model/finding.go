package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Severity is how urgent a finding is.
type Severity string

// The severities.
const (
	Info     Severity = "info"
	Warning  Severity = "warning"
	Critical Severity = "critical"
)

// Level is 0 for info, 1 for a warning and 2 for critical, as exit codes have it.
func (s Severity) Level() int { return slices.Index([]Severity{Info, Warning, Critical}, s) }

// Finding is something that people should know.
type Finding struct {
	Code     Code     `json:"code"`
	Severity Severity `json:"severity"`
	Subject  string   `json:"subject"`
	Cluster  string   `json:"cluster,omitempty"`
	// Connector is set when the subject is one.
	Connector ConnectorID `json:"connector,omitempty"`
	Summary   string      `json:"summary"`
	NextStep  string      `json:"next_step"`
	// Since is when it was first seen.
	Since time.Time `json:"since,omitzero"`

	// Episode counts the incidents behind a finding that waits for an ack. Each fires it again.
	Episode int `json:"episode,omitempty"`

	// Patience is how long it must last before it is believed.
	Patience time.Duration `json:"-"`
}

// About makes a finding with the catalogue's severity and next step.
func (c Code) About(subject, format string, args ...any) Finding {
	entry := c.Entry()
	return Finding{Code: c, Severity: entry.Severity, Subject: subject, Summary: fmt.Sprintf(format, args...), NextStep: entry.NextStep}
}

// After returns the finding, to be believed only once it has lasted that long.
func (f Finding) After(patience time.Duration) Finding {
	f.Patience = patience
	return f
}

// Then returns the finding with a more exact next step than the catalogue's, if one is given.
func (f Finding) Then(nextStep string) Finding {
	f.NextStep = cmp.Or(nextStep, f.NextStep)
	return f
}

// As returns the finding with another severity.
func (f Finding) As(severity Severity) Finding {
	f.Severity = severity
	return f
}

// Key is what pairs a firing with its resolve.
func (f Finding) Key() string { return string(f.Code) + " " + f.Subject }

// SortFindings puts the most urgent first, and a cluster's before its connectors', whose cause they often are.
func SortFindings(findings []Finding) {
	depth := func(f Finding) int {
		if f.Subject == f.Cluster {
			return 0
		}
		return 1
	}
	slices.SortFunc(findings, func(a, b Finding) int {
		return cmp.Or(b.Severity.Level()-a.Severity.Level(), depth(a)-depth(b), cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Code, b.Code))
	})
}

// NoticeStatus says which change a notice reports.
type NoticeStatus string

// The changes.
const (
	Firing   NoticeStatus = "firing"
	Resolved NoticeStatus = "resolved"
	Event    NoticeStatus = "event"
)

// Notice is one change, as receivers get it.
type Notice struct {
	ID     string       `json:"id"`
	Time   time.Time    `json:"time"`
	Status NoticeStatus `json:"status"`
	Finding
}

// About is the same for every daemon that sees this change.
func (n Notice) About() string {
	return fmt.Sprint(n.Status, " ", n.Key(), " ", n.Severity, " ", n.Episode)
}

// ShellWord quotes outside text for a command that people will paste.
func ShellWord(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:"
	if text != "" && strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// CommandFor writes a cdcwatch command about one connector, ready to paste.
func CommandFor(verb CommandKind, name string, flags ...string) string {
	if strings.HasPrefix(name, "-") {
		flags = append(flags, "--")
	}
	return strings.Join(slices.Concat([]string{"cdcwatch", string(verb)}, flags, []string{ShellWord(name)}), " ")
}
