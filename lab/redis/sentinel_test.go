//go:build lab && full

package redis

import (
	"fmt"
	"strings"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
	"cdcwatch/redis"
)

// sentinels starts a pair under three Sentinels, which alone the daemon is told of.
func (s *stage) sentinels() (sentinels []*lab.Redis, addresses []string) {
	s.pair(lab.RedisOptions{})
	for range 3 {
		sentinels = append(sentinels, s.start(lab.RedisOptions{Sentinel: true, Config: []string{
			fmt.Sprintf("sentinel monitor main %s %s 2", s.a.IP, s.a.Port), "sentinel down-after-milliseconds main 3000", "sentinel failover-timeout main 10000",
			"user watcher on >" + password + " " + redis.SentinelACL,
		}}))
		addresses = append(addresses, sentinels[len(sentinels)-1].Address)
	}
	for _, sentinel := range sentinels {
		s.until("the Sentinels to meet", func() (bool, error) {
			state, err := sentinel.Field(s.ctx, "Sentinel", "master0")
			replicas, _ := sentinel.Do(s.ctx, "sentinel", "replicas", "main").Result()
			return strings.HasSuffix(state, "slaves=1,sentinels=3") && strings.Contains(fmt.Sprint(replicas), "master-link-status ok"), err
		})
	}
	s.keys = []string{fmt.Sprintf("sentinel: {master: main, addresses: [%s], user: watcher, password: %q}", strings.Join(addresses, ", "), password)}
	s.publishOn(s.a)
	return sentinels, addresses
}

func (s *stage) throughSentinels(addresses []string) []*subscriber {
	client := goredis.NewFailoverClient(&goredis.FailoverOptions{MasterName: "main", SentinelAddrs: addresses, ClientName: "app"})
	s.Cleanup(func() { _ = client.Close() })
	return s.eachKind(client)
}

// awaitPromotion moves the publisher to b as soon as that is a master.
func (s *stage) awaitPromotion() {
	s.waitField(s.b, "role", "master")
	s.publishOn(s.b)
}

// The subscribers stay on a for some 11 s, until a Sentinel demotes it and closes them.
func TestSentinelManualFailover(t *testing.T) {
	s := newStage(t, redis.Uses{})
	sentinels, addresses := s.sentinels()
	subscribers := s.throughSentinels(addresses)
	s.run("grace: 2s")
	s.ok(sentinels[0].Do(s.ctx, "sentinel", "failover", "main").Err())
	s.awaitPromotion()
	s.losing(subscribers...)
	s.alert(model.Event, model.Failover, s.b.Address)
	s.loss(model.SubscriberStranded, s.a.Address, "3 subscribers")
	s.receiving(subscribers...)
	s.waitReport("no findings", func(report model.Report) bool { return len(report.Findings) == 0 })
}

func TestSentinelKillIsCuredByItself(t *testing.T) {
	s := newStage(t, redis.Uses{})
	_, addresses := s.sentinels()
	subscribers := s.throughSentinels(addresses)
	s.run(expectAll)
	s.a.Kill()
	s.awaitPromotion()
	s.receiving(subscribers...)
	s.alert(model.Event, model.Failover, s.b.Address)
	s.calm(model.HostUnreachable, model.MasterDown) // an election that is split is held again after 20 s
}
