//go:build lab

package redis

import (
	"slices"
	"strings"
	"testing"
	"time"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
	"cdcwatch/redis"
)

func TestHealCutsOnlyTheListedAndNotUnderAHold(t *testing.T) {
	s := newStage(t, redis.Uses{Cut: true}).pair(lab.RedisOptions{})
	s.publishOn(s.a)
	listed := append(s.eachKind(s.client("orders-1", s.primary())), s.subscribe("orders-2", s.primary()))
	others := []*subscriber{s.subscribe("billing", s.primary()), s.subscribe("", s.primary())}
	s.run("mode: heal", "reconnects: [orders-*]", "grace: 2s")
	s.command(0, "hold events --for 1h --reason test")

	s.leaveBehind()
	s.alert(model.Event, model.Failover, s.b.Address)
	post := s.loss(model.SubscriberStranded, s.a.Address, "6 subscribers", `"orders-1" x3`, `"billing"`, `shard channel "stock"`, "patterns")
	if !strings.Contains(post.NextStep, "holds events") {
		t.Errorf("the next step does not name the hold: %s", post.NextStep)
	}
	s.outlast(2 * time.Second)
	s.losing(slices.Concat(listed, others)...)

	s.command(0, "release events")
	s.alert(model.Event, model.SubscribersMoved, "4 clients")
	s.receiving(listed...)
	s.outlast(3 * time.Second)
	s.losing(others...) // a cut would have cured them
	s.command(0, "history", `cutting "orders-2" on `+s.a.Address, `cutting "orders-1" x3 on`, "second master")
	s.command(2, "check", "subscriber_stranded", `"billing"`, "split_brain")

	s.follow(s.a, s.b)
	s.receiving(others...)
	s.alert(model.Resolved, model.SubscriberStranded)
	s.never(model.CutFailed)
}

func TestPairFailoverCommandIsHarmless(t *testing.T) {
	s := newStage(t, redis.Uses{Cut: true}).pair(lab.RedisOptions{})
	s.publishOn(s.a)
	subscribers := s.eachKind(s.client("orders-1", s.primary()))
	s.run("mode: heal", "reconnects: [orders-*]")

	s.ok(s.a.Do(s.ctx, "failover").Err())
	s.waitField(s.b, "role", "master")
	s.point(s.b)
	s.publishOn(s.b)
	s.alert(model.Event, model.Failover, s.b.Address)
	s.calm()
	s.whole(subscribers...)
	s.waitReport("the subscriptions on the replica", func(report model.Report) bool {
		a := shown(report, s.a)
		return a.Role == model.RoleReplica && len(a.Subscriptions) == 3 && slices.Equal(a.Clients, []model.ClientGroup{{Name: "orders-1", User: "default", Count: 3}})
	})
	s.command(0, "check", s.a.Address, "orders", "No findings")
	s.command(0, "doctor", s.uses.ACL())
}
