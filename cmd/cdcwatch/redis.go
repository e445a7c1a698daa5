package main

import (
	"fmt"
	"strconv"

	"cdcwatch/monitor/model"
)

// redis prints where each subscription lives, and who serves the reads.
func (p *page) redis(reports []model.RedisReport) {
	rows := [][]string{{"REDIS", "NODE", "ROLE", "READS", "SUBSCRIBERS", "SUBSCRIPTIONS", "PROBLEM"}}
	for _, report := range reports {
		for _, n := range report.Nodes {
			var reads, subscribers string
			if n.ReadShare != nil {
				reads = fmt.Sprintf("%.0f%%", 100**n.ReadShare)
			}
			if n.Subscribers != nil {
				subscribers = strconv.Itoa(*n.Subscribers)
			}
			var subscriptions []string
			for _, s := range n.Subscriptions {
				subscriptions = append(subscriptions, fmt.Sprintf("%s (%d)", s.Channel, s.Count))
			}
			rows = append(rows, []string{report.Name, n.Address, string(n.Role), reads, subscribers, model.List(subscriptions), n.Problem})
		}
	}
	p.section(rows)
}
