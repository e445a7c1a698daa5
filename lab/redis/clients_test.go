//go:build lab && full

package redis

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"cdcwatch/lab"
	"cdcwatch/lab/install"
	"cdcwatch/monitor/model"
	"cdcwatch/redis"
)

func (s *stage) program(program install.Program, args ...string) *lab.Daemon {
	client, err := shared.StartClient(program, args...)
	s.ok(err)
	s.Cleanup(func() {
		if client.Kill(); s.Failed() {
			s.Log(install.Tail(client.Log()))
		}
	})
	return client
}

// prints waits until the client has printed a message that is published from now on.
func (s *stage) prints(client *lab.Daemon) {
	s.Helper()
	from := s.last()
	s.until("the client to print a message", func() (bool, error) {
		log, number := client.Log(), 0
		_, _ = fmt.Sscanf(log[max(0, strings.LastIndex(log, "got ")):], "got %d", &number)
		return number > from, nil
	})
}

// The patient client has the settings of docs/redis.md.
func TestRedisPyRunsOutOfRetries(t *testing.T) {
	python, err := shared.Cache.RedisPy(t.Context())
	s := newPair(t)
	s.ok(err)
	s.publishOn(s.a)
	plain := s.program(python, "testdata/subscriber.py", s.a.IP, s.a.Port, "orders", "default")
	patient := s.program(python, "testdata/subscriber.py", s.a.IP, s.a.Port, "prices.eu", "patient")
	s.prints(plain)
	s.prints(patient)
	s.subscribers = 2
	s.run("grace: 7s") // the patient client may sleep for 5 s

	s.a.Kill()
	s.until("redis-py to give up", func() (bool, error) { return plain.Exited(), nil })
	s.loss(model.MasterDown, s.a.Address)
	s.ok(s.a.Start(s.ctx))
	s.prints(patient)
	s.loss(model.SubscriptionMissing, `channel "orders"`)
	s.waitReport("only the lost channel", func(report model.Report) bool {
		return len(report.Findings) == 1 && !strings.Contains(report.Findings[0].Summary, "prices.eu")
	})
	if !strings.Contains(plain.Log(), "ConnectionError") {
		t.Errorf("redis-py ended for another reason: %s", install.Tail(plain.Log()))
	}
}

func (s *stage) lettuce(uris ...string) {
	java, err := shared.Cache.Java(s.ctx)
	s.ok(err)
	jars, err := shared.Cache.Lettuce(s.ctx)
	s.ok(err)
	s.program(java, append([]string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", jars, "testdata/Reader.java"}, uris...)...)
}

func (s *stage) waitReads(node *lab.Redis, role model.Role) {
	s.Helper()
	s.waitReport(fmt.Sprintf("all reads on the %s %s", role, node), func(report model.Report) bool {
		n := shown(report, node)
		return n.Role == role && n.ReadShare != nil && *n.ReadShare == 1
	})
}

// Given a list of nodes, Lettuce asks for their roles once.
func TestLettuceKeepsReadingThePromotedReplica(t *testing.T) {
	s := newPair(t)
	s.lettuce("redis://"+s.a.Address+"?clientName=catalog", "redis://"+s.b.Address+"?clientName=catalog")
	s.run("read_from: replicaPreferred")
	s.waitReads(s.b, model.RoleReplica)
	s.command(0, "check", "No findings")
	s.never(model.ReadsMisplaced)

	s.ok(s.a.Do(s.ctx, "failover").Err())
	s.waitField(s.b, "role", "master")
	s.point(s.b)
	s.alert(model.Firing, model.ReadsMisplaced, s.b.Address+" (master) served 100%", `"catalog"`)
	s.command(1, "check", "reads_misplaced", `"catalog"`)
}

// These are the settings of docs/redis.md.
func TestLettuceFollowsSentinel(t *testing.T) {
	s := newStage(t, redis.Uses{})
	sentinels, addresses := s.sentinels()
	s.lettuce("redis-sentinel://" + strings.Join(addresses, ",") + "?sentinelMasterId=main&clientName=catalog")
	s.run("read_from: REPLICA_PREFERRED")
	s.waitReads(s.b, model.RoleReplica)
	s.ok(sentinels[0].Do(s.ctx, "sentinel", "failover", "main").Err())
	s.awaitPromotion()
	s.waitReads(s.a, model.RoleReplica)
	s.outlast(time.Second)
	s.waitReport("no findings", func(report model.Report) bool { return len(report.Findings) == 0 })
}

func TestSubscriberThatStopsReading(t *testing.T) {
	s := newPair(t)
	s.publishOn(s.a)
	busy := s.read("busy", s.client("busy", s.a.Address).Subscribe(s.ctx, "orders", "bulk"))
	blocked := s.client("blocked", s.a.Address).Subscribe(s.ctx, "bulk")
	_, err := blocked.Receive(s.ctx)
	s.ok(err)
	s.subscribers++
	s.ok(s.a.ConfigSet(s.ctx, "client-output-buffer-limit", "pubsub 0 0 0").Err())
	s.run()
	for range 2500 {
		s.ok(s.a.Publish(s.ctx, "bulk", strings.Repeat("x", 8<<10)).Err())
	}
	if post := s.loss(model.SubscriberBacklog, `"blocked"`); strings.Contains(post.Summary, "busy") {
		t.Errorf("the client that reads is named too: %s", post.Summary)
	}
	s.whole(busy)
	s.command(1, "check", "subscriber_backlog")
	s.ok(blocked.Close())
	s.alert(model.Resolved, model.SubscriberBacklog)
}
