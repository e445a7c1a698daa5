//go:build lab && full

package redis

import (
	"net"
	"testing"
	"time"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
	"cdcwatch/redis"
)

const expectAll = `expect: [{channel: orders}, {shard_channel: stock}, {client: "app*", min: 3}, {user: default, min: 3}]`

// subscribed publishes on a, and subscribes in each way through the primary name.
func (s *stage) subscribed() []*subscriber {
	s.publishOn(s.a)
	return s.eachKind(s.client("app", s.primary()))
}

func TestPairRepointedASecondLaterIsHarmless(t *testing.T) {
	// A ping from a in that second would force a full resync, which does not replay the gap.
	s := newStage(t, redis.Uses{}).pair(lab.RedisOptions{Config: []string{"repl-ping-replica-period 3600", "repl-timeout 7200"}})
	subscribers := s.subscribed()
	s.run(expectAll)
	s.pause()
	position, err := s.a.Field(s.ctx, "Replication", "master_repl_offset")
	s.ok(err)
	s.waitField(s.b, "master_repl_offset", position)
	s.leaveBehind()
	time.Sleep(time.Second)
	s.follow(s.a, s.b)
	s.alert(model.Event, model.Failover)
	s.calm()
	s.whole(subscribers...)
}

func TestPairOldMasterLeftAMaster(t *testing.T) {
	s := newPair(t)
	subscribers := s.subscribed()
	s.run(expectAll, "reconnects: [app]")
	s.leaveBehind()
	s.loss(model.SubscriberStranded, s.a.Address, "second master")
	s.loss(model.SubscriptionMissing, `channel "orders" has 0 of 1`, `shard channel "stock" has 0`, `client "app*" has 0 of 3`, `user "default" has 0 of 3`)
	s.loss(model.SplitBrain, s.a.Address)
	s.losing(subscribers...) // observe mode cuts nobody

	// A restart neither repeats nor resolves what is open.
	s.ok(s.watch.Stop())
	posts := len(s.watch.Webhook.Posts())
	s.ok(s.watch.Start(s.ctx))
	s.outlast(3 * time.Second)
	if after := s.watch.Webhook.Posts()[posts:]; len(after) > 0 {
		t.Errorf("a restart sent %s", after[0].Raw)
	}
}

// throughProxy has the replica follow its master over a link that the test can break.
func (s *stage) throughProxy(replica, master *lab.Redis) *lab.TCPProxy {
	proxy, err := lab.StartTCPProxy(lab.FreeAddress(), master.Address)
	s.ok(err)
	s.Cleanup(proxy.Close)
	ip, port, _ := net.SplitHostPort(proxy.Address)
	s.ok(replica.ConfigSet(s.ctx, "replica-announce-ip", replica.IP).Err())
	s.follow(replica, &lab.Redis{IP: ip, Port: port})
	return proxy
}

func TestPairLink(t *testing.T) {
	for name, c := range map[string]struct {
		fault func(*lab.TCPProxy)
		words string
	}{"down": {(*lab.TCPProxy).Close, "is down"}, "drops": {(*lab.TCPProxy).Swallow, "nothing arrives"}} {
		t.Run(name, func(t *testing.T) {
			s := newPair(t)
			subscribers := s.subscribed()
			s.run()
			s.leaveBehind()
			link := s.throughProxy(s.a, s.b)
			s.receiving(subscribers...)
			s.waitRole(s.a, model.RoleReplica)
			c.fault(link)
			s.loss(model.SubscriberStranded, s.a.Address, c.words)
			s.losing(subscribers...)
		})
	}
}

func TestPairKillIsCuredByItself(t *testing.T) {
	s := newPair(t)
	subscribers := s.subscribed()
	s.run()
	s.a.Kill()
	s.leaveBehind()
	s.receiving(subscribers...)
	s.alert(model.Event, model.Failover)
	s.calm(model.HostUnreachable)
}

func TestPairOldMasterReturnsEmptyBeforeTheNameMoves(t *testing.T) {
	s := newPair(t)
	subscribers := s.subscribed()
	s.run()
	s.a.Kill()
	s.promote(s.b)
	s.publishOn(s.b)
	s.waitRole(s.b, model.RoleMaster)
	s.ok(s.a.Start(s.ctx))
	s.waitReport("the subscribers back on a", func(report model.Report) bool { return len(shown(report, s.a).Subscriptions) == 3 })
	s.loss(model.NameMismatch, s.name, s.a.Address)
	s.point(s.b)
	s.alert(model.Resolved, model.NameMismatch)
	s.loss(model.SubscriberStranded, s.a.Address)
	s.losing(subscribers...)
}

func TestShortRestartIsHarmless(t *testing.T) {
	s := newPair(t)
	subscribers := s.subscribed()
	s.run()
	s.a.Kill()
	time.Sleep(500 * time.Millisecond)
	s.ok(s.a.Start(s.ctx))
	s.receiving(subscribers...)
	s.calm()
	s.never(model.Failover)
}

func TestFrozenOldMaster(t *testing.T) {
	s := newStage(t, redis.Uses{Probe: true}).pair(lab.RedisOptions{})
	subscribers := s.subscribed()
	s.run("probe: true")
	s.pause()
	s.a.Freeze()
	s.leaveBehind()
	s.loss(model.SubscriptionMissing, `channel "orders"`, `shard channel "stock"`, "patterns")
	s.alert(model.Firing, model.HostUnreachable, s.a.Address, "it had 3 subscribers")
	s.losing(subscribers...)

	s.a.Thaw()
	s.follow(s.a, s.b)
	s.alert(model.Resolved, model.HostUnreachable)
	s.alert(model.Resolved, model.SubscriptionMissing)
	s.receiving(subscribers...)
	s.never(model.DeliveryBroken)
}

func TestFrozenMasterIsDownWhileItsLinkIsStillUp(t *testing.T) {
	s := newPair(t)
	s.run()
	s.a.Freeze()
	s.alert(model.Firing, model.MasterDown, s.a.Address)
	if link, err := s.b.Field(s.ctx, "Replication", "master_link_status"); err != nil || link != "up" {
		t.Errorf("the link is %q (%v), so the finding came only with its timeout", link, err)
	}
}

func TestNameLeadsToAReplica(t *testing.T) {
	s := newPair(t)
	s.subscribed()
	s.keys = []string{"primary: " + s.primary()} // the nodes are found by their links
	s.run()
	s.point(s.b)
	s.loss(model.NameMismatch, s.b.Address+" (replica)", "the master is "+s.a.Address)
	s.command(2, "check", "name_mismatch", "the master is "+s.a.Address)
	s.never(model.Failover, model.SubscriberStranded)
}

func TestCutsStopWhenTheFirstDoesNotHelp(t *testing.T) {
	s := newStage(t, redis.Uses{Cut: true}).pair(lab.RedisOptions{})
	s.publishOn(s.a)
	pinned := s.eachKind(s.client("app", s.a.Address))
	s.run("mode: heal", "reconnects: [app]", "grace: 2s")
	s.leaveBehind()
	s.alert(model.Event, model.CutFailed, `"app"`, "came back to a stale node")
	s.outlast(3 * time.Second)
	s.losing(pinned...)
	if cuts := s.calls(s.a, "client|kill"); cuts != 1 {
		t.Errorf("want one cut, got %d", cuts)
	}
}
