package metrics

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"cdcwatch/monitor/model"
)

type redisOnly struct{ Source }

func (redisOnly) Alive() error                    { return nil }
func (redisOnly) Tallies() map[model.Tally]uint64 { return nil }
func (redisOnly) Report() model.Report {
	return model.Report{Redis: []model.RedisReport{{Name: "events", Nodes: []model.RedisNodeReport{
		{Address: "a", Role: model.RoleStale, Reachable: true, Subscribers: new(3), ReadShare: new(0.25)}, {Address: "b", Role: model.RoleUnknown},
	}}}}
}

func TestARedisNodeThatIsNotReadHasNoCount(t *testing.T) {
	answer := httptest.NewRecorder()
	Handler(redisOnly{}, slog.New(slog.DiscardHandler)).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for series, want := range map[string]bool{
		`cdcwatch_redis_subscribers{cluster="events",host="a"} 3`:   true,
		`cdcwatch_redis_read_ratio{cluster="events",host="a"} 0.25`: true,
		`cdcwatch_redis_node_up{cluster="events",host="b"} 0`:       true,
		`cdcwatch_events_total{cluster="events",code="failover"} 0`: true,
		`cdcwatch_redis_subscribers{cluster="events",host="b"}`:     false,
	} {
		if strings.Contains(answer.Body.String(), series) != want {
			t.Errorf("%s: want it shown: %t", series, want)
		}
	}
}
