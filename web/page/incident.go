package page

import (
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

const (
	// calm is how long nothing must happen between two incidents. While a finding stays open it is lull.
	calm = 10 * time.Minute
	lull = 12 * time.Hour
	// Most incidents lie within the first reading of the history.
	firstReading, lastReading = 100, 10_000
	maxEntries                = 60
)

// incident is a timeline, oldest first.
type incident struct {
	Entries []*entry `json:"entries,omitempty"`
	// Cut is set when its beginning is not shown.
	Cut bool `json:"cut,omitempty"`
}

// entry is a record, and those that said the same of other subjects up to Until.
type entry struct {
	model.Record
	Others int       `json:"others,omitempty"`
	Until  time.Time `json:"until"`
}

func lastIncident(source Source) (incident, error) {
	for limit := firstReading; ; limit *= 10 {
		records, err := source.History(model.RecordFilter{Limit: limit})
		if err != nil {
			return incident{}, err
		}
		from, to := lastTrouble(records)
		if whole := from > 0 || len(records) < limit; whole || limit == lastReading {
			entries := fold(records[from:to])
			return incident{Entries: entries[max(0, len(entries)-maxEntries):], Cut: !whole || len(entries) > maxEntries}, nil
		}
	}
}

// lastTrouble finds the newest run of records that has more than information in it.
func lastTrouble(records []model.Record) (from, to int) {
	open := map[[2]string]bool{}
	to = len(records)
	for from = to - 1; from >= 0; from-- {
		r := records[from]
		if key := [2]string{r.Code, r.Subject}; r.Status == model.Resolved && troubled(r) {
			open[key] = true
		} else if r.Status == model.Firing {
			delete(open, key)
		}
		if from > 0 {
			if gap := r.Time.Sub(records[from-1].Time); gap < calm || len(open) > 0 && gap < lull {
				continue
			}
		}
		if slices.ContainsFunc(records[from:to], troubled) {
			return from, to
		}
		to = from
	}
	return 0, 0
}

func troubled(r model.Record) bool {
	return r.Severity.Level() > 0 || newMaster(r) || r.Code == string(model.ConnectorMoved) || r.Code == string(model.Restarted)
}

func newMaster(r model.Record) bool {
	return r.Code == string(model.Failover) || r.Code == string(model.Switchover)
}

// fold makes one entry of what happened to many connectors alike.
func fold(records []model.Record) (entries []*entry) {
	type kind struct {
		model.Tally
		severity model.Severity
	}
	type batch struct {
		*entry
		subjects map[string]bool
	}
	latest := map[kind]batch{}
	for _, r := range records {
		if newMaster(r) {
			clear(latest)
		}
		k := kind{model.Tally{Status: r.Status, Code: r.Code, Cluster: r.Cluster}, r.Severity}
		if b, begun := latest[k]; begun && !b.subjects[r.Subject] && r.Time.Sub(b.Until) < time.Minute {
			b.Others, b.Until, b.subjects[r.Subject] = b.Others+1, r.Time, true
			continue
		}
		r.Gates = nil
		latest[k] = batch{&entry{Record: r, Until: r.Time}, map[string]bool{r.Subject: true}}
		entries = append(entries, latest[k].entry)
	}
	return entries
}
