package monitor

import (
	"cdcwatch/monitor/model"
	"cdcwatch/redis"
)

// checkup is the doctor's part. It prints the ACL in any case: the right to cut or publish cannot be tried without using it.
func (w *redisWatch) checkup() (checks []model.Check) {
	settings, name := w.nodes.settings, w.policy.Name
	clustered := len(settings.Cluster) > 0
	uses := redis.Uses{Cluster: clustered, Probe: settings.Probe, Cut: settings.Mode.Heals() && len(settings.Reconnects) > 0 && !clustered}
	acl := "Run this on each node and save it, as users do not replicate. A new user also needs >ITS_PASSWORD: " + redis.SetUser(settings.User, uses.ACL())
	for _, n := range w.decision.Load().Report.Nodes {
		if n.Reachable {
			checks = append(checks, model.Fine.About(name, "%s answers: %s, %s", n.Address, n.Version, n.Role))
		} else {
			checks = append(checks, model.Amiss.About(name, "%s: %s", n.Address, n.Problem).Then("Check that it runs and can be reached from here, and then tls, the login and the ACL."))
		}
	}
	checks = append(checks, model.Tip.About(name, "this is the least ACL for this config").Then(acl))
	if sentinel := settings.Sentinel; sentinel != nil {
		checks = append(checks, model.Tip.About(name, "this is the least ACL for the Sentinels").Then("On each Sentinel: "+redis.SetUser(sentinel.User, redis.SentinelACL)))
	}
	if len(settings.Expect) == 0 {
		checks = append(checks, model.Tip.About(name, "without expect, only a channel that loses all its subscribers in a failover is missed").
			Then("List what must be subscribed, such as expect: [{channel: orders, min: 2}]."))
	}
	if clustered && len(settings.Reconnects) > 0 {
		checks = append(checks, model.Tip.About(name, "reconnects has no effect in a cluster, where a client that is cut comes back to the same node").Then("Take it out."))
	}
	return checks
}
