package storm

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"cdcwatch/alert/render"
	"cdcwatch/monitor/model"
)

// These keep a digest to a few lines, and within what Discord, the smallest, takes.
const (
	maxCodes    = 6
	maxSubjects = 3
	maxName     = 60
	maxSummary  = 300
	maxNextStep = 600
)

// story counts items by code, in the order in which they were added.
type story []strand

type strand struct {
	Code     model.Code `json:"code"`
	Count    int        `json:"count"`
	Subjects []string   `json:"subjects"`
	// Summary is that of the first subject.
	Summary string `json:"summary"`
}

func (s story) has(code model.Code) bool {
	return slices.ContainsFunc(s, func(t strand) bool { return t.Code == code })
}

func (s *story) add(it *item) {
	if !s.has(it.Code) {
		*s = append(*s, strand{Code: it.Code, Summary: render.Line(it.Summary, maxSummary)})
	}
	t := &(*s)[slices.IndexFunc(*s, func(t strand) bool { return t.Code == it.Code })]
	if t.Count++; len(t.Subjects) < maxSubjects {
		t.Subjects = append(t.Subjects, render.Line(it.Subject, maxName))
	}
}

func storyOf(items []*item) (s story) {
	for _, it := range items {
		s.add(it)
	}
	return s
}

// deed reports that the strand is something that cdcwatch did.
func (t strand) deed() bool {
	return t.Code == model.Restarted || t.Code == model.Fenced || t.Code == model.HistoryRebuilt
}

func (t strand) whom() string {
	names := strings.Join(t.Subjects, ", ")
	if more := t.Count - len(t.Subjects); more > 0 {
		names += fmt.Sprintf(" and %d more", more)
	}
	return fmt.Sprintf("%s %s", t.Code, names)
}

func (t strand) line() string {
	if t.Count == 1 {
		return t.whom() + ": " + t.Summary
	}
	return fmt.Sprintf("%s. %s: %s", t.whom(), t.Subjects[0], t.Summary)
}

func (t strand) count() string {
	if t.Count == 1 {
		return string(t.Code)
	}
	return fmt.Sprintf("%s ×%d", t.Code, t.Count)
}

func (s story) list(each func(strand) string, separator string) string {
	var parts []string
	for _, t := range s {
		parts = append(parts, each(t))
	}
	return strings.Join(parts, separator)
}

// lines says what happened to whom, and then what cdcwatch did. The advice comes early, so that no limit cuts it off.
func (s story) lines(advice ...string) (lines []string) {
	var deeds, rest story
	for i, t := range s {
		switch {
		case t.deed() && i > 0:
			deeds = append(deeds, t)
		case len(lines) < maxCodes:
			lines = append(lines, t.line())
		default:
			rest = append(rest, t)
		}
	}
	if len(rest) > 0 {
		lines = append(lines, "Also: "+rest.list(strand.count, ", "))
	}
	if len(deeds) > 0 {
		advice = append([]string{"cdcwatch did: " + deeds.list(strand.whom, "; ")}, advice...)
	}
	return slices.Insert(lines, 1, advice...)
}

// sorted returns the items that pass, the most urgent first, and causes before their effects.
func (m *Memory) sorted(keys iter.Seq[string], pass func(*item) bool) (items []*item) {
	for key := range keys {
		if it := m.Items[key]; pass(it) {
			items = append(items, it)
		}
	}
	rank := func(it *item) (rank int) {
		for _, first := range []bool{it.grave(), it.Subject == it.Cluster, !it.Event} {
			if rank *= 2; !first {
				rank++
			}
		}
		return rank
	}
	slices.SortFunc(items, func(a, b *item) int {
		return cmp.Or(b.Severity.Level()-a.Severity.Level(), rank(a)-rank(b), cmp.Compare(a.Code, b.Code), cmp.Compare(a.Subject, b.Subject))
	})
	return items
}

func next(f model.Finding) []string {
	if f.NextStep == "" || f.NextStep == "None." {
		return nil
	}
	return []string{"Next: " + render.Line(f.NextStep, maxNextStep)}
}

func (m *Memory) opening(in *incident, now time.Time) model.Message {
	message := in.message(model.Firing, strings.ToUpper(string(in.Lead.Severity)), in.Story, next(in.Lead), now)
	message.Opens, in.Unheard = true, false
	m.said(in, now)
	return message
}

func (m *Memory) reminder(in *incident, open []*item, now time.Time) model.Message {
	m.said(in, now)
	return in.message(model.Firing, "STILL OPEN after "+span(in.Began, now), storyOf(open), next(open[0].Finding), now)
}

func (m *Memory) said(in *incident, now time.Time) {
	for key := range in.Members {
		in.Members[key] = true
	}
	in.Said, m.changed = now, true
}

func (in *incident) closing(open []*item, now time.Time) model.Message {
	var advice []string
	if len(open) > 0 {
		advice = append([]string{"Still open: " + storyOf(open).list(strand.whom, "; ")}, next(open[0].Finding)...)
	}
	return in.message(model.Resolved, "OVER after "+span(in.Began, cmp.Or(in.Ended, now)), in.Story, advice, now)
}

func (in *incident) message(status model.NoticeStatus, state string, s story, advice []string, now time.Time) model.Message {
	lead := in.Lead
	lead.Since = in.Began
	title := fmt.Sprintf("%s, %s: %s", state, render.Line(cmp.Or(lead.Cluster, "cdcwatch"), maxName), s[:min(len(s), maxSubjects)].list(strand.count, ", "))
	lines := append(s.lines(advice...), fmt.Sprintf("Incident %s, since %s", in.ID, in.Began.UTC().Format(time.RFC3339)))
	return model.Message{Notice: model.Notice{Time: now, Status: status, Finding: lead}, Envelope: model.Envelope{Thread: in.ID, Title: title, Lines: lines}}
}

func span(from, to time.Time) string { return max(to.Sub(from), 0).Round(time.Second).String() }
