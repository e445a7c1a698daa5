package topics

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"cdcwatch/monitor/model"
)

// cover says how much the last sweep saw.
func (m *Memory) cover(policy Policy) model.KafkaReport {
	report := model.KafkaReport{Swept: m.swept, Topics: len(m.Topics), Groups: len(m.knownGroups()), Storage: map[model.Storage]string{}}
	for _, storage := range model.Storages() {
		if name := m.storage(storage, policy); m.Topics[name] != nil {
			report.Storage[storage] = name
		}
	}
	for _, t := range m.Topics {
		report.Partitions += len(t.Partitions)
		for i := range t.Partitions {
			if trace := &t.Partitions[i]; !trace.witnessed() && trace.readEnd != trace.End {
				report.Unwitnessed++
			}
		}
	}
	return report
}

// unread lists the topics in which a loss may go unseen, with one of the reasons.
func (m *Memory) unread() (names []string, fault *model.Fault) {
	reasons := map[string]*model.Fault{}
	for name, t := range m.Topics {
		if (t.fault != nil || t.unreadable != nil) && t.orphaned.IsZero() && name != commitsTopic {
			reasons[name] = cmp.Or(t.fault, t.unreadable)
		}
	}
	if names = slices.Sorted(maps.Keys(reasons)); len(names) > 0 {
		fault = reasons[names[0]]
	}
	return names, fault
}

// blindness says why there is no recent sweep, or is nil.
func (m *Memory) blindness(facts Facts, policy Policy, now time.Time) *model.Fault {
	if len(m.Seeds) == 0 {
		return &model.Fault{Kind: model.Rejected, Text: "neither the config nor a connector of " + policy.Connect + " names a broker"}
	}
	if len(m.Serving()) == 0 {
		for _, address := range slices.Sorted(maps.Keys(facts.Pulses)) {
			if fault := facts.Pulses[address].Fault; fault != nil {
				return &model.Fault{Kind: fault.Kind, Text: "Kafka at " + address + ": " + fault.Text}
			}
		}
	}
	if m.sweepFault != nil {
		return m.sweepFault
	}
	if m.swept.IsZero() || now.Sub(m.swept) > sweepLife {
		return &model.Fault{Kind: model.Busy, Text: "its topics have not been read yet"}
	}
	return nil
}

// unwatched reports what cdcwatch cannot see, unless a broker that is down is the reason.
func (m *Memory) unwatched(fleet Fleet, blind *model.Fault, policy Policy, now time.Time) []model.Finding {
	const patience = 10 * time.Second
	if len(m.downIDs(now)) > 0 || len(m.Seeds) == 0 && len(fleet.Connectors) == 0 {
		return nil
	}
	var finding model.Finding
	if blind == nil && len(m.unreadTopics) == 0 && len(m.absent) > 0 {
		finding = model.TopicsUnwatched.About(policy.subject(), "the config names %s, which Kafka does not show", model.List(m.absent)).As(model.Info).
			Then("Check the name, and that cdcwatch may describe that topic. It is watched as soon as it shows.")
		// Connect makes its own topics as it starts, so one of those that is missing has a wrong name.
		if slices.ContainsFunc(slices.Collect(maps.Values(policy.Storage)), func(name string) bool { return slices.Contains(m.absent, name) }) {
			finding = finding.As(model.Warning)
		}
	} else if blind != nil {
		finding = model.TopicsUnwatched.About(policy.subject(), "no topic of %s is watched: %s", policy.Connect, blind)
	} else if len(m.unreadTopics) > 0 {
		finding = model.TopicsUnwatched.About(policy.subject(), "a loss in %s may go unseen: %s", model.List(m.unreadTopics), m.unreadFault)
		// KRaft elects no leader whose log directory was formatted anew.
		if places := m.leaderless(now); len(places) > 0 {
			finding = model.TopicsUnwatched.About(policy.subject(), "a partition has no leader on %s, although it answers, so %s cannot be read", model.List(places), model.List(m.unreadTopics)).
				As(model.Critical).Then("Do not restart the worker. Check the broker's log directory: if it was replaced, start the broker on the former one.")
		}
	} else {
		return nil
	}
	if len(policy.Brokers) == 0 && len(m.Topics) == 0 { // nobody has promised that cdcwatch can reach them
		finding = finding.As(model.Info)
	}
	return []model.Finding{finding.After(patience)}
}

// leaderless describes the brokers that answer, and hold a watched partition that has no leader.
func (m *Memory) leaderless(now time.Time) (places []string) {
	for _, id := range slices.Sorted(maps.Keys(m.Serving())) {
		if m.anyone[id] == offline {
			places = append(places, m.place(id, now))
		}
	}
	return places
}
