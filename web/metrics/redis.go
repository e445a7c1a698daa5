package metrics

import "cdcwatch/monitor/model"

// redis names no channel and no client, of which there may be any number.
func (s scrape) redis(reports []model.RedisReport) {
	looked := s.gauge("redis_last_look_timestamp_seconds", "When the Redis name was last looked at.", "cluster")
	info := s.gauge("redis_node_info", "A Redis node's role. Messages do not reach a stale one.", "cluster", "host", "role")
	up := s.gauge("redis_node_up", "Whether the node answers.", "cluster", "host")
	subscribers := s.gauge("redis_subscribers", "Connections that are subscribed on the node.", "cluster", "host")
	share := s.gauge("redis_read_ratio", "The node's part of all reads, while there are enough to tell.", "cluster", "host")
	for _, r := range reports {
		looked(timestamp(r.LookedAt), r.Name)
		for _, n := range r.Nodes {
			info(1, r.Name, n.Address, string(n.Role))
			up(flag(n.Reachable), r.Name, n.Address)
			if n.Subscribers != nil {
				subscribers(float64(*n.Subscribers), r.Name, n.Address)
			}
			if n.ReadShare != nil {
				share(*n.ReadShare, r.Name, n.Address)
			}
		}
	}
}
