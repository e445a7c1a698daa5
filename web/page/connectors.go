package page

import (
	"cmp"
	"slices"
	"strings"

	"cdcwatch/monitor/model"
)

const pageSize = 20

// tone is how a connector is marked. Each has a symbol as well as a colour.
type tone string

const (
	critical      = tone(model.Critical)
	warning       = tone(model.Warning)
	moving   tone = "moving"
	unsure   tone = "unsure"
	idle     tone = "idle"
	well     tone = "ok"
)

func (t tone) rank() int {
	return slices.Index([]tone{critical, warning, moving, unsure, idle, well}, t)
}

// standing is what connectors must share to be drawn as one.
type standing struct {
	// Key names it in links.
	Key   string `json:"key"`
	Tone  tone   `json:"tone"`
	Label string `json:"label"`
	// Bound is where it belongs or is going, if that is not where it reads.
	Bound []string `json:"bound,omitempty"`
}

type connector struct {
	*model.ConnectorReport
	standing
	findings []model.Finding
}

// assess returns the connectors with those in most trouble first.
func assess(report model.Report) []*connector {
	about := map[model.ConnectorID][]model.Finding{}
	for _, f := range report.Findings {
		about[f.Connector] = append(about[f.Connector], f)
	}
	connectors := make([]*connector, len(report.Connectors))
	for i := range connectors {
		c := &report.Connectors[i]
		connectors[i] = &connector{c, standingOf(c, about[c.ID]), about[c.ID]}
	}
	slices.SortStableFunc(connectors, func(a, b *connector) int { return a.Tone.rank() - b.Tone.rank() })
	return connectors
}

// standingOf takes the connector's findings with the most urgent first.
func standingOf(c *model.ConnectorReport, findings []model.Finding) standing {
	s := streamStanding(c)
	var troubles []string
	misplaced := c.Move != ""
	if c.Move != "" {
		s.Tone = moving
	}
	for _, f := range findings {
		if f.Severity != model.Info {
			s.Tone, troubles = tone(findings[0].Severity), append(troubles, string(f.Code))
		}
		misplaced = misplaced || f.Code == model.Drift || f.Code == model.SourceStale
	}
	if c.Move != "" {
		troubles = append(troubles, "move: "+c.Move)
	}
	s.Label = cmp.Or(strings.Join(troubles, ", "), s.Label)
	if misplaced {
		s.Bound = slices.DeleteFunc(slices.Clone(c.Landing), func(host string) bool { return host == reads(c) })
	}
	s.Key = strings.Join(slices.Concat([]string{c.Cluster, string(s.Tone), s.Label, reads(c)}, c.Candidates, []string{"to"}, s.Bound), " ")
	return s
}

func streamStanding(c *model.ConnectorReport) standing {
	switch {
	case c.Stream == model.StreamNone:
		return standing{Tone: idle, Label: strings.ToLower(string(c.State))}
	case c.AttachedRole == model.RoleStale:
		return standing{Tone: unsure, Label: "on a stale host"}
	case c.Stream == model.StreamAttached && c.Attached != nil:
		return standing{Tone: well, Label: "attached"}
	case c.Stream == model.StreamAttached || c.Stream == model.StreamUnknown || c.Stream == "":
		return standing{Tone: unsure, Label: "host not known"}
	}
	return standing{Tone: unsure, Label: string(c.Stream)}
}

func reads(c *model.ConnectorReport) string {
	if c.Attached == nil {
		return ""
	}
	return *c.Attached
}

// group is the connectors of one standing.
type group struct {
	standing
	Cluster    string   `json:"cluster"`
	Host       string   `json:"host"`
	Candidates []string `json:"candidates,omitempty"`
	Count      int      `json:"count"`
	Shown      []member `json:"shown"`
}

type member struct {
	ID   model.ConnectorID `json:"id"`
	Name string            `json:"name"`
}

func groupsOf(connectors []*connector) (groups []*group) {
	byKey := map[string]*group{}
	for _, c := range connectors {
		g := byKey[c.Key]
		if g == nil {
			g = &group{standing: c.standing, Cluster: c.Cluster, Host: reads(c.ConnectorReport), Candidates: c.Candidates}
			byKey[c.Key], groups = g, append(groups, g)
		}
		if g.Count++; g.Count <= few {
			g.Shown = append(g.Shown, member{c.ID, c.Name})
		}
	}
	return groups
}

// table is one page of the connectors that the reader has selected.
type table struct {
	Total    int   `json:"total"`
	Selected int   `json:"selected"`
	From     int   `json:"from"`
	Size     int   `json:"size"`
	Rows     []row `json:"rows,omitempty"`
}

// row has its gates and findings only when it is open.
type row struct {
	model.ConnectorReport
	Tone  tone   `json:"tone"`
	Label string `json:"label"`
	// Safety is the worst of its gates' verdicts, and absent if it has no gates.
	Safety   *model.Verdict  `json:"safety,omitempty"`
	Findings []model.Finding `json:"findings,omitempty"`
}

func tableOf(connectors []*connector, chosen choice) table {
	words := strings.Fields(strings.ToLower(chosen.search))
	selected := slices.DeleteFunc(slices.Clone(connectors), func(c *connector) bool {
		return chosen.group != "" && c.Key != chosen.group || len(words) > 0 && !c.matches(words)
	})
	t := table{Total: len(connectors), Selected: len(selected), Size: pageSize}
	from := chosen.from
	// The page follows the open row, wherever its troubles take it.
	if at := slices.IndexFunc(selected, func(c *connector) bool { return c.ID == chosen.open }); at >= 0 {
		from = at
	}
	t.From = max(0, min(from, len(selected)-1)) / pageSize * pageSize
	for _, c := range selected[t.From:min(t.From+pageSize, len(selected))] {
		r := row{ConnectorReport: *c.ConnectorReport, Tone: c.Tone, Label: c.Label, Findings: c.findings}
		if worst, _ := c.Gates.Blocker(); len(c.Gates) > 0 {
			r.Safety = &model.Verdict{Gate: worst.Gate, Outcome: worst.Outcome}
		}
		if r.DryRun = nil; c.ID != chosen.open {
			r.Gates, r.Findings, r.Offset, r.LastMove = nil, nil, "", nil
		}
		t.Rows = append(t.Rows, r)
	}
	return t
}

func (c *connector) matches(words []string) bool {
	text := strings.ToLower(strings.Join([]string{c.Name, c.Cluster, c.Label, string(c.Tone), reads(c.ConnectorReport), string(c.AttachedRole)}, " "))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}
