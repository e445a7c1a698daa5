package page

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"cdcwatch/monitor/model"
)

// history reads lines such as "90m firing drift a".
func history(t *testing.T, lines ...string) (source fakeSource) {
	for _, line := range lines {
		words := strings.Fields(line)
		at, err := time.ParseDuration(words[0])
		if err != nil {
			t.Fatal(err)
		}
		r := model.Record{Time: time.Unix(0, 0).Add(at), Status: model.NoticeStatus(words[1]), Code: words[2], Subject: words[3]}
		if r.Status != model.Action {
			r.Severity = model.Code(r.Code).Entry().Severity
		}
		source.records = append(source.records, r)
	}
	return source
}

func drifts(n int) []string {
	lines := []string{"0s event failover old", "5h event switchover shop"}
	for i := range n {
		lines = append(lines, fmt.Sprint("5h firing drift c", i))
	}
	return lines
}

func TestLastIncident(t *testing.T) {
	for name, test := range map[string]struct {
		lines []string
		want  string
	}{
		"no history":       {nil, ""},
		"only information": {[]string{"0s event held a", "1m action command a"}, ""},
		"the newer of two": {[]string{"0s event failover shop", "1h event switchover shop", "61m action stop a"}, "switchover shop, stop a"},
		"a later hold":     {[]string{"0s event failover shop", "1h event held a"}, "failover shop"},
		"a slow cure":      {[]string{"0s event failover old", "1h event switchover shop", "1h firing drift a", "4h resolved drift a"}, "switchover shop, drift a, drift a"},
		"a second try":     {[]string{"0s firing drift a", "1s action stop a", "2s action stop b", "3s action stop b"}, "drift a, stop a+1, stop b"},
		"a second switch":  {[]string{"0s firing drift a", "1s event switchover shop", "2s firing drift b"}, "drift a, switchover shop, drift b"},
		"a fleet":          {drifts(1000), "switchover shop, drift c0+999"},
		"too many to read": {drifts(lastReading + 5), "cut, drift c5+9999"},
	} {
		last, err := lastIncident(history(t, test.lines...))
		var got []string
		if last.Cut {
			got = append(got, "cut")
		}
		for _, e := range last.Entries {
			got = append(got, strings.TrimSuffix(fmt.Sprintf("%s %s+%d", e.Code, e.Subject, e.Others), "+0"))
		}
		if err != nil || strings.Join(got, ", ") != test.want {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, test.want)
		}
	}
}
