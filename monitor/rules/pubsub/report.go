package pubsub

import (
	"cmp"
	"slices"

	"cdcwatch/monitor/model"
)

func (l *look) report() model.RedisReport {
	report := model.RedisReport{Name: l.policy.Name, Kind: "primary", LookedAt: l.now, Mode: l.policy.Mode, ReadFrom: l.policy.ReadFrom, Nodes: []model.RedisNodeReport{}}
	if l.clustered() {
		report.Kind = "cluster"
	} else if l.policy.Primary == "" {
		report.Kind = "sentinel"
	}
	if l.master != nil {
		report.Master = new(l.master.address)
	}
	for _, n := range l.nodes {
		entry := model.RedisNodeReport{Address: n.address, Role: n.role, Version: n.Version, Reachable: n.answers(), Problem: n.problem}
		if !n.answers() {
			entry.Problem = n.fact.Why()
		}
		if census := n.census(); census != nil {
			entry.Subscribers, entry.Subscriptions, entry.Clients = new(len(census.Subscribers)), census.Subscriptions, groups(census.Subscribers)
			if entry.ListedAt = n.past.census.At; census.Unlisted {
				entry.Problem = cmp.Or(entry.Problem, "it has too many channels to list")
			}
		}
		if share, known := l.m.reads.shares[n.address]; known {
			entry.ReadShare = &share
		}
		report.Nodes = append(report.Nodes, entry)
	}
	return report
}

func groups(clients []model.RedisClient) (groups []model.ClientGroup) {
	counts := map[model.ClientGroup]int{}
	for _, client := range clients {
		counts[model.ClientGroup{Name: client.Name, User: client.User}]++
	}
	for group, count := range counts {
		group.Count = count
		groups = append(groups, group)
	}
	slices.SortFunc(groups, func(a, b model.ClientGroup) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.User, b.User))
	})
	return groups
}
