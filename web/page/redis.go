package page

import "cdcwatch/monitor/model"

// redisView is a Redis name with only the first few subscriptions and clients of each node.
type redisView struct {
	model.RedisReport
	Nodes []redisNode `json:"nodes"`
}

type redisNode struct {
	model.RedisNodeReport
	MoreSubscriptions int `json:"more_subscriptions,omitempty"`
	MoreClients       int `json:"more_clients,omitempty"`
}

func redisViews(reports []model.RedisReport) (views []redisView) {
	const shown = 5
	for _, report := range reports {
		v := redisView{RedisReport: report, Nodes: []redisNode{}}
		for _, n := range report.Nodes {
			node := redisNode{n, max(0, len(n.Subscriptions)-shown), max(0, len(n.Clients)-shown)}
			node.Subscriptions, node.Clients = n.Subscriptions[:min(shown, len(n.Subscriptions))], n.Clients[:min(shown, len(n.Clients))]
			v.Nodes = append(v.Nodes, node)
		}
		views = append(views, v)
	}
	return views
}
