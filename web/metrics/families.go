package metrics

import (
	"slices"

	"cdcwatch/monitor/model"
)

func (s scrape) findings(report model.Report) {
	s.gauge("severity", "The most urgent open finding: 0 none or info, 1 warning, 2 critical.")(float64(report.Level()))
	open := s.gauge("findings", "Open findings.", "code", "severity", "cluster")
	counts := map[[3]string]float64{}
	for _, f := range report.Findings {
		counts[[3]string{string(f.Code), string(f.Severity), f.Cluster}]++
	}
	for labels, count := range counts {
		open(count, labels[:]...)
	}
}

func (s scrape) tallies(report model.Report, tallies map[model.Tally]uint64) {
	counters := map[model.NoticeStatus]family{
		model.Event:  s.counter("events_total", "Events, such as failovers and verified moves.", "code", "cluster"),
		model.Firing: s.counter("findings_raised_total", "Times that a finding has fired.", "code", "cluster"),
		model.Action: s.counter("actions_total", "Steps of moves, and operators' commands.", "code", "cluster"),
	}
	for tally, count := range tallies {
		if add := counters[tally.Status]; add != nil {
			add(float64(count), tally.Code, tally.Cluster)
		}
	}
	// Unless a counter starts at zero, increase() misses the first failover.
	var names []string
	for _, cluster := range report.Clusters {
		names = append(names, cluster.Name)
	}
	for _, redis := range report.Redis {
		names = append(names, redis.Name)
	}
	for _, entry := range model.Catalogue() {
		for _, name := range names {
			if _, counted := tallies[model.Tally{Status: model.Event, Code: string(entry.Code), Cluster: name}]; entry.Event && !counted {
				counters[model.Event](0, string(entry.Code), name)
			}
		}
	}
}

func (s scrape) clusters(clusters []model.ClusterReport) {
	looked := s.gauge("cluster_last_look_timestamp_seconds", "When the cluster was last looked at.", "cluster")
	master := s.gauge("cluster_has_master", "Whether the cluster has a master that answers.", "cluster")
	info := s.gauge("host_info", "A MySQL host's role.", "cluster", "host", "role")
	up := s.gauge("host_up", "Whether the host answers.", "cluster", "host")
	healthy := s.gauge("host_healthy", "Whether the host is fit for connectors to read.", "cluster", "host")
	lag := s.gauge("host_replication_lag_seconds", "The lag of the host's slowest working replication link.", "cluster", "host")
	for _, c := range clusters {
		looked(timestamp(c.LookedAt), c.Name)
		master(flag(c.Master != nil), c.Name)
		for _, h := range c.Hosts {
			// A host may be known only by a virtual IP that has since gone to another.
			if !h.Reachable && slices.ContainsFunc(c.Hosts, func(other model.HostReport) bool { return other.Reachable && other.Address == h.Address }) {
				continue
			}
			info(1, c.Name, h.Address, string(h.Role))
			up(flag(h.Reachable), c.Name, h.Address)
			healthy(flag(h.Healthy), c.Name, h.Address)
			var lags []float64
			for _, source := range h.Sources {
				if source.Working {
					lags = append(lags, source.LagSeconds)
				}
			}
			if len(lags) > 0 {
				lag(slices.Max(lags), c.Name, h.Address)
			}
		}
	}
}

func (s scrape) connectors(report model.Report) {
	who := []string{"cluster", "connect", "connector"}
	info := s.gauge("connector_info", "A connector's state, and the host that it reads.", append(who, "state", "stream", "host", "role", "mode")...)
	severity := s.gauge("connector_severity", "Its most urgent open finding: 0 none or info, 1 warning, 2 critical.", who...)
	safe := s.gauge("connector_move_safe", "Whether every gate would let it move now.", who...)
	lagTime := s.gauge("connector_lag_seconds", "How far behind its committed offset was when last read.", who...)
	lagCount := s.gauge("connector_lag_transactions", "The same in transactions, which takes GTID.", who...)
	levels, moves := map[model.ConnectorID]int{}, map[string]float64{}
	for _, f := range report.Findings {
		levels[f.Connector] = max(levels[f.Connector], f.Severity.Level())
	}
	for _, c := range report.Connectors {
		connect, name := c.ID.Split()
		who, host := []string{c.Cluster, connect, name}, ""
		if c.Attached != nil {
			host = *c.Attached
		}
		info(1, append(who, string(c.State), string(c.Stream), host, string(c.AttachedRole), string(c.Mode))...)
		severity(float64(levels[c.ID]), who...)
		if _, blocked := c.Gates.Blocker(); len(c.Gates) > 0 {
			safe(flag(!blocked), who...)
		}
		if c.Lag != nil && c.Lag.Seconds != nil {
			lagTime(*c.Lag.Seconds, who...)
		}
		if c.Lag != nil && c.Lag.Transactions != nil {
			lagCount(float64(*c.Lag.Transactions), who...)
		}
		moves[c.Cluster] += flag(c.Move != "")
	}
	moving := s.gauge("moves", "Moves that are queued, under way or held.", "cluster")
	for _, c := range report.Clusters {
		moving(moves[c.Name], c.Name)
	}
}

func (s scrape) kafka(reports []model.KafkaReport) {
	swept := s.gauge("kafka_last_sweep_timestamp_seconds", "When the watched topics were last read.", "connect")
	topics := s.gauge("kafka_topics", "Watched topics.", "connect")
	partitions := s.gauge("kafka_partitions", "Watched partitions.", "connect")
	for _, k := range reports {
		if !k.Swept.IsZero() {
			swept(timestamp(k.Swept), k.Connect)
			topics(float64(k.Topics), k.Connect)
			partitions(float64(k.Partitions), k.Connect)
		}
	}
}

func (s scrape) receivers(receivers []model.ReceiverReport) {
	failing := s.gauge("receiver_failing", "Whether alerts do not get through to the receiver.", "receiver")
	queued := s.gauge("receiver_queued_messages", "Messages that wait for the receiver.", "receiver")
	sent := s.counter("receiver_sent_messages_total", "Messages delivered.", "receiver")
	dropped := s.counter("receiver_dropped_messages_total", "Messages given up.", "receiver")
	failures := s.counter("receiver_failures_total", "Attempts at delivery that failed.", "receiver")
	for _, r := range receivers {
		failing(flag(r.Problem != ""), r.Name)
		queued(float64(r.Queued), r.Name)
		sent(float64(r.Sent), r.Name)
		dropped(float64(r.Dropped), r.Name)
		failures(float64(r.Failures), r.Name)
	}
}

func (s scrape) daemons(team *model.TeamReport) {
	if team == nil {
		return
	}
	up := s.gauge("daemon_up", "Whether this daemon hears from that one through their group.", "daemon")
	for _, d := range team.Daemons {
		up(flag(d.Self || !d.Down && team.Problem == ""), d.Name)
	}
}
