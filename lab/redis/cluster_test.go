//go:build lab && full

package redis

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
	"cdcwatch/redis"
)

func (s *stage) id(node *lab.Redis) string {
	id, err := node.ClusterMyID(s.ctx).Result()
	s.ok(err)
	return id
}

// newCluster starts three masters with a replica each. a has the slots of both orders and stock, and the daemon is told only of another master.
func newCluster(t *testing.T, uses redis.Uses) *stage {
	uses.Cluster = true
	s := newStage(t, uses)
	for range 6 {
		s.addNode(lab.RedisOptions{Config: []string{"cluster-enabled yes", "cluster-node-timeout 4000", "cluster-allow-replica-migration no"}})
	}
	s.a, s.b = s.nodes[0], s.nodes[3]
	for i, slots := range [][2]int{{0, 16000}, {16001, 16200}, {16201, 16383}} {
		s.ok(s.nodes[i].Do(s.ctx, "cluster", "addslotsrange", slots[0], slots[1]).Err())
	}
	for i, node := range s.nodes {
		s.ok(node.Do(s.ctx, "cluster", "set-config-epoch", i+1).Err())
	}
	for i, node := range s.nodes {
		for _, other := range s.nodes[:i] {
			s.ok(node.Do(s.ctx, "cluster", "meet", other.IP, other.Port, other.BusPort).Err())
		}
	}
	for i, replica := range s.nodes[3:] {
		s.until("a replica to know its master", func() (bool, error) {
			err := replica.ClusterReplicate(s.ctx, s.id(s.nodes[i])).Err()
			return err == nil, err
		})
		s.waitField(replica, "master_link_status", "up")
	}
	for _, node := range s.nodes {
		s.until("the cluster to form", func() (bool, error) {
			nodes, err := node.ClusterNodes(s.ctx).Result()
			return strings.Count(nodes, "slave") == 3 && strings.Contains(node.ClusterInfo(s.ctx).Val(), "cluster_state:ok"), err
		})
	}
	s.keys = []string{fmt.Sprintf("cluster: [%q]", s.nodes[1])}
	s.publishOn(s.a)
	return s
}

// clusterSubscribers returns one of a channel and one of a shard channel, both on a.
func (s *stage) clusterSubscribers() (plain, sharded *subscriber) {
	client := goredis.NewClusterClient(&goredis.ClusterOptions{Addrs: []string{s.nodes[1].Address}, ClientName: "app"})
	s.Cleanup(func() { _ = client.Close() })
	return s.read("channel", client.Subscribe(s.ctx, "orders")), s.read("shard", client.SSubscribe(s.ctx, "stock"))
}

func (s *stage) clusterFailover() {
	s.ok(s.b.ClusterFailover(s.ctx).Err())
	s.awaitPromotion()
	s.alert(model.Event, model.Failover, s.b.Address+" has taken over as master from "+s.a.Address)
}

func TestClusterLosesOnlyTheShardChannel(t *testing.T) {
	for name, event := range map[string]func(*stage){
		"failover": (*stage).clusterFailover,
		"slot": func(s *stage) {
			to, slot := s.nodes[2], model.SlotOf("stock")
			s.ok(to.Do(s.ctx, "cluster", "setslot", slot, "importing", s.id(s.a)).Err())
			s.ok(s.a.Do(s.ctx, "cluster", "setslot", slot, "migrating", s.id(to)).Err())
			s.ok(to.Do(s.ctx, "cluster", "setslot", slot, "node", s.id(to)).Err())
			s.ok(s.a.Do(s.ctx, "cluster", "setslot", slot, "node", s.id(to)).Err())
			s.publishOn(to)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newCluster(t, redis.Uses{})
			plain, sharded := s.clusterSubscribers()
			pattern := s.read("pattern", s.client("app", s.a.Address).PSubscribe(s.ctx, "prices.*"))
			s.run()
			event(s)
			if post := s.loss(model.SubscriptionMissing, `shard channel "stock"`); strings.Contains(post.Summary, "orders") || strings.Contains(post.Summary, "patterns") {
				t.Errorf("only the shard channel is lost: %s", post.Summary)
			}
			s.losing(sharded)
			s.whole(plain, pattern)
			s.never(model.SubscriberStranded, model.MasterDown, model.CannotObserve)

			s.command(0, "ack events", "subscription_missing")
			s.alert(model.Resolved, model.SubscriptionMissing)
		})
	}
}

// go-redis dials a until its map of the slots is a minute old.
func TestClusterKill(t *testing.T) {
	s := newCluster(t, redis.Uses{})
	plain, sharded := s.clusterSubscribers()
	s.run("expect: [{channel: orders}, {shard_channel: stock}]")
	s.a.Kill()
	s.awaitPromotion()
	s.alert(model.Event, model.Failover, s.b.Address)
	s.loss(model.SubscriptionMissing, `channel "orders" has 0`, `shard channel "stock" has 0`)
	s.losing(plain, sharded)
}

func TestClusterForgetsANode(t *testing.T) {
	s := newCluster(t, redis.Uses{})
	plain, sharded := s.clusterSubscribers()
	s.run("mode: heal", "reconnects: [app]")
	s.clusterFailover()
	s.waitField(s.a, "role", "slave")
	id := s.id(s.a)
	for _, node := range s.nodes[1:] {
		_ = node.ClusterForget(s.ctx, id).Err() // since 7.2 the others may have told it
	}
	s.ok(s.a.ClusterResetSoft(s.ctx).Err())
	s.loss(model.SubscriberStranded, s.a.Address, "the cluster has forgotten it", `channel "orders"`)
	s.losing(plain, sharded)
	s.never(model.CutFailed)
}

func TestClusterProbeStaysAwayFromPatterns(t *testing.T) {
	s := newCluster(t, redis.Uses{Probe: true})
	all := s.read("all", s.client("app", s.nodes[4].Address).PSubscribe(s.ctx, "*"))
	s.run("probe: true")
	s.calm()
	s.untouched(all)
	for _, node := range s.nodes {
		if s.calls(node, "ssubscribe") == 0 {
			t.Errorf("%s was not probed", node)
		}
	}

	s.ok(s.nodes[4].Do(s.ctx, "acl", "setuser", "default", "resetchannels").Err()) // closes the subscriber for good
	s.until("a probe across the shards", func() (bool, error) {
		return !slices.ContainsFunc(s.nodes, func(node *lab.Redis) bool { return s.calls(node, "subscribe") < 6 }), nil
	})
	s.never(model.DeliveryBroken, model.CannotObserve)
}
