package model

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Hold is an operator's order to leave something alone for a time.
type Hold struct {
	// Name is that of a connector or a cluster, and empty for a hold on everything.
	Name   string    `json:"name"`
	By     string    `json:"by"`
	Reason string    `json:"reason"`
	Since  time.Time `json:"since"`
	Until  time.Time `json:"until"`
	// Silence also mutes chat and pagers, and NoFences also forbids fences.
	Silence  bool `json:"silence,omitempty"`
	NoFences bool `json:"no_fences,omitempty"`
}

// Subject names what is held.
func (h Hold) Subject() string { return cmp.Or(h.Name, "everything") }

// Release is the command that ends the hold.
func (h Hold) Release() string {
	if h.Name == "" {
		return "cdcwatch release --all"
	}
	return CommandFor(CommandRelease, h.Name)
}

func (h Hold) String() string {
	terms := ""
	if h.Silence {
		terms += ", silenced"
	}
	if h.NoFences {
		terms += ", without fences"
	}
	return fmt.Sprintf("%s holds %s until %s%s (%s)", h.By, h.Subject(), h.Until.UTC().Format(time.RFC3339), terms, h.Reason)
}

// Holds has at most one hold for each name.
type Holds []Hold

// Over returns those that are in force over something with any of the names.
func (hs Holds) Over(now time.Time, names ...string) (over Holds) {
	for _, h := range hs {
		if now.Before(h.Until) && (h.Name == "" || slices.Contains(names, h.Name)) {
			over = append(over, h)
		}
	}
	return over
}

// Silence reports whether chat and pagers are to hear nothing of the finding now.
func (hs Holds) Silence(f Finding, now time.Time) bool {
	return slices.ContainsFunc(hs.Over(now, append(f.Connector.Names(), f.Subject, f.Cluster)...), func(h Hold) bool { return h.Silence })
}
