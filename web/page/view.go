package page

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"cdcwatch/monitor/model"
)

const (
	// few is how many of a kind are shown one by one, and many how many once the reader asks for more.
	few  = 3
	many = 200
)

// choice is what the reader has asked to see.
type choice struct {
	// search, group and from select the table's rows, and open is the one that shows its details.
	search, group string
	from          int
	open          model.ConnectorID
	// findings is the key of the pile that is spread out.
	findings string
}

// view is all that the page shows but the incident.
type view struct {
	Time time.Time `json:"time"`
	// Stuck says why the daemon does not watch everything.
	Stuck string `json:"stuck,omitempty"`
	// History changes when the incident may have.
	History    string                 `json:"history"`
	Clusters   []cluster              `json:"clusters"`
	Groups     []*group               `json:"groups,omitempty"`
	Table      table                  `json:"table"`
	Severities map[model.Severity]int `json:"severities"`
	Findings   []*pile                `json:"findings,omitempty"`
	Holds      []hold                 `json:"holds,omitempty"`
	Kafka      []model.KafkaReport    `json:"kafka,omitempty"`
	Redis      []redisView            `json:"redis,omitempty"`
	Receivers  []model.ReceiverReport `json:"receivers,omitempty"`
	Daemons    []daemon               `json:"daemons,omitempty"`
}

type daemon struct {
	Name string `json:"name"`
	Up   bool   `json:"up"`
	Does string `json:"does"`
}

// pile is the findings of one code and severity in one cluster.
type pile struct {
	Key   string          `json:"key"`
	Count int             `json:"count"`
	Shown []model.Finding `json:"shown"`
}

type cluster struct {
	model.ClusterReport
	Troubled bool `json:"troubled"`
}

type hold struct {
	model.Hold
	Subject string `json:"subject"`
	Release string `json:"release"`
}

func newView(report model.Report, chosen choice) view {
	connectors := assess(report)
	v := view{
		Time: report.Time, Clusters: clustersOf(report, connectors), Kafka: report.Kafka, Redis: redisViews(report.Redis), Receivers: report.Receivers,
		Groups: groupsOf(connectors), Table: tableOf(connectors, chosen), Severities: map[model.Severity]int{},
	}
	piles := map[string]*pile{}
	for _, f := range report.Findings {
		v.Severities[f.Severity]++
		key := string(f.Severity) + " " + string(f.Code) + " " + f.Cluster
		p := piles[key]
		if p == nil {
			p = &pile{Key: key}
			piles[key], v.Findings = p, append(v.Findings, p)
		}
		if p.Count++; p.Count <= few || key == chosen.findings && p.Count <= many {
			p.Shown = append(p.Shown, f)
		}
	}
	for _, d := range cmp.Or(report.HA, &model.TeamReport{}).Daemons {
		state, owns := report.HA.InWords(d)
		v.Daemons = append(v.Daemons, daemon{d.Name, state == "up", strings.TrimSuffix(state+": "+owns, ": ")})
	}
	for _, h := range report.Holds {
		v.Holds = append(v.Holds, hold{h, h.Subject(), h.Release()})
	}
	return v
}

// clustersOf puts those in most trouble first.
func clustersOf(report model.Report, connectors []*connector) []cluster {
	levels := map[string]int{}
	for _, f := range report.Findings {
		levels[f.Cluster] = max(levels[f.Cluster], f.Severity.Level())
	}
	clusters := make([]cluster, len(report.Clusters))
	for i, c := range report.Clusters {
		busy := slices.ContainsFunc(connectors, func(k *connector) bool { return k.Tone == moving && k.Cluster == c.Name })
		clusters[i] = cluster{c, levels[c.Name] > 0 || c.Master == nil || busy}
	}
	slices.SortStableFunc(clusters, func(a, b cluster) int { return levels[b.Name] - levels[a.Name] })
	return clusters
}
