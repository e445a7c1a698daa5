package topics

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"cdcwatch/monitor/model"
)

// LogDirs is a broker's log.dirs, and its last change.
type LogDirs struct {
	Path    string    `json:"path"`
	Former  string    `json:"former,omitempty"`
	Changed time.Time `json:"changed,omitzero"`
}

func (m *Memory) noteLogDirs(id model.BrokerID, path string, now time.Time) {
	if before := m.LogDirs[id]; path != "" && path != before.Path {
		m.LogDirs[id], m.learned = LogDirs{Path: path, Former: before.Path, Changed: now}, true
	}
}

// describe writes an incident's finding.
func (m *Memory) describe(subject string, incident *Incident, policy Policy) model.Finding {
	byRole, found := map[Role][]Loss{}, time.Time{}
	for _, l := range incident.Losses {
		if byRole[l.Role] = append(byRole[l.Role], l); l.Found.After(found) {
			found = l.Found
		}
	}
	var places []string
	for _, id := range brokersOf(incident.Losses) {
		places = append(places, m.place(id, found))
	}
	where := ""
	if len(places) > 0 {
		where = " on " + model.List(places)
	}
	var parts []string
	if names, first := topicsOf(incident.Losses), incident.Losses[0]; len(names) == 1 {
		parts = []string{fmt.Sprintf("%s lost the records of %s%s; partition %d: %s", first.Role.title(names, policy), model.Count(len(incident.Losses), "partition"), where, first.Number, first.How)}
	} else {
		var among []string
		for _, role := range []Role{Configs, Offsets, Status, History, Data, Heartbeat, Other} {
			if len(byRole[role]) > 0 {
				among = append(among, role.title(topicsOf(byRole[role]), policy))
			}
		}
		parts = append([]string{fmt.Sprintf("%d topics lost their records%s: %s", len(names), where, among[0])}, among[1:]...)
	}
	for _, fate := range []Fate{PastEnd, WillSkip, MaySkip, Vanished} {
		if groups := incident.Groups[fate]; len(groups) > 0 {
			parts = append(parts, fmt.Sprintf("consumer groups %s: %s", fate, model.List(groups)))
		}
	}
	if incident.Commits != nil {
		parts = append(parts, "the consumer groups cannot be read yet, and cdcwatch status will name them")
	}
	finding := model.TopicReset.About(subject, "%s", strings.Join(parts, "; ")).Then(advice(subject, byRole, incident.Groups))
	finding.Episode = incident.Episode
	return finding
}

func (m *Memory) place(id model.BrokerID, found time.Time) string {
	text := fmt.Sprint("broker ", id)
	if b := m.Brokers[id]; b != nil {
		text += " at " + b.Address
	}
	switch dirs := m.LogDirs[id]; {
	case dirs.Path == "":
		return text + " (its log.dirs cannot be read)"
	case dirs.Former != "" && found.Sub(dirs.Changed) < 10*time.Minute:
		return fmt.Sprintf("%s (log.dirs changed from %s to %s)", text, dirs.Former, dirs.Path)
	default:
		return fmt.Sprintf("%s (log.dirs %s)", text, dirs.Path)
	}
}

func (r Role) title(names []string, policy Policy) string {
	noun := "topic"
	if len(names) > 1 {
		noun = "topics"
	}
	switch {
	case r.ofWorker():
		return fmt.Sprintf("%s's own %s %s %s", policy.Connect, r, noun, model.List(names))
	case r == History:
		return fmt.Sprintf("the schema history %s %s", noun, model.List(names))
	case r == Other:
		return fmt.Sprintf("the %s %s", noun, model.List(names))
	}
	return fmt.Sprintf("the %s %s %s", r, noun, model.List(names))
}

func advice(subject string, lost map[Role][]Loss, groups Groups) string {
	var steps []string
	step := func(applies bool, text string) {
		if applies {
			steps = append(steps, text)
		}
	}
	stateLost := len(lost[Configs])+len(lost[Offsets]) > 0
	step(stateLost, "Do not restart the worker: its memory may hold the last copy of the connectors' configs and offsets. Save them first, with cdcwatch offsets export.")
	step(len(lost[History]) > 0 && !stateLost, "Do not restart the worker or the task, which cannot start without its history.")
	step(slices.ContainsFunc(slices.Concat(lost[Configs], lost[Offsets], lost[History], lost[Data], lost[Other]), func(l Loss) bool { return l.Broker != model.NoLeader }),
		"If the broker's old log directory still exists, keep it: it holds the records.")
	step(len(lost[History]) > 0, "Rebuild each lost history with cdcwatch move --repair.")
	step(len(lost[Data]) > 0, "The lost rows are never sent again: snapshot those tables if consumers need them.")
	step(len(groups) > 0, "Set the offsets of the groups named with kafka-consumer-groups --reset-offsets.")
	step(len(steps) == 0, "Find out who or what emptied it.")
	return strings.Join(append(steps, "Then run: "+model.CommandFor(model.CommandAck, subject)), " ")
}
