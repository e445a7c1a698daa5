//go:build lab && full

package scenarios

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

// onCall is a chat and a pager at their defaults.
type onCall struct {
	*stage
	chat, pager *lab.Webhook
}

// addOnCall has the running daemon take both.
func (s *stage) addOnCall() onCall {
	o := onCall{s, must(lab.StartWebhook())(s), must(lab.StartWebhook())(s)}
	s.Cleanup(o.chat.Close)
	s.Cleanup(o.pager.Close)
	s.rewriteConfig("receivers:\n", fmt.Sprintf("receivers:\n  - {name: chat, type: slack, url: %q}\n  - {name: pager, type: pagerduty, url: %q, routing_key: %s}\n",
		o.chat.URL, o.pager.URL, strings.Repeat("k", 32)))
	s.command(0, "run --reload")
	return o
}

func said(receiver *lab.Webhook, path string) (texts []string) {
	for _, post := range receiver.Posts() {
		texts = append(texts, gjson.GetBytes(post.Raw, path).String())
	}
	return texts
}

// heardOneFailover waits for the end of an incident, and checks that it is all that either has ever heard.
func (o onCall) heardOneFailover(mentions ...string) {
	o.Helper()
	o.until("the incident to be over", func() (bool, error) {
		return slices.Contains(said(o.pager, "event_action"), "resolve") && strings.Contains(fmt.Sprint(said(o.chat, "text")), "OVER"), nil
	})
	titles, texts := said(o.chat, "text"), said(o.chat, "blocks.1.text.text")
	if pages := said(o.pager, "event_action"); len(titles) != 2 || !strings.Contains(titles[0], "master_down") || !slices.Equal(pages, []string{"trigger", "resolve"}) {
		o.Fatalf("the pager got %q, and chat %q:\n%s", pages, titles, strings.Join(texts, "\n\n"))
	}
	o.Logf("chat got:\n%s\n%s\n\n%s\n%s", titles[0], texts[0], titles[1], texts[1])
	o.mentions(texts[1], mentions...)
}

func TestOnlyTheCrashPagesAfterARollingRestartAndASwitch(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	// Four starts of a worker and the quiet minute that ends an incident outlast a stage's usual limit.
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	s.ctx = ctx
	s.StartWriter(lab.WriterOptions{})
	options := lab.WorkerOptions{FlushInterval: time.Second, Impatient: true}
	options.Join = must(shared.StartWorker(s.ctx, options))(s)
	defer options.Join.Kill()
	s.worker = must(shared.StartWorker(s.ctx, options))(s)
	defer s.worker.Kill()
	connectors := []*lab.Connector{s.onMaster(), s.onMaster()}
	healed := func(host *lab.Host) {
		for _, connector := range connectors {
			s.healed(connector, host)
		}
	}
	s.heal(connectors[0], s.a)
	onCall := s.addOnCall()

	for _, worker := range []*lab.Worker{options.Join, s.worker} {
		worker.Close()
		s.check(worker.Restart(s.ctx))
		healed(s.a)
	}
	s.switchTo(s.b)
	s.check(s.PointReplica(s.a))
	healed(s.b)
	s.post("firing", model.Drift, connectors[0].Name)

	s.Master().Kill()
	s.post("firing", model.MasterDown, s.Name)
	s.check(s.Promote(s.ctx, s.a))
	s.check(s.PointMaster(s.a))
	healed(s.a)
	onCall.heardOneFailover("cdcwatch did: ", "restarted")
}

// The dump threads are real, and Connect is a stand-in.
func TestFailoverOf200ConnectorsIsOneMessage(t *testing.T) {
	t.Parallel()
	const n = 200
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	s := &stage{T: t, ctx: ctx}
	s.Cluster, s.watch = startFleet(t, n)
	onCall := s.addOnCall()
	s.Master().Kill()
	s.post("firing", model.MasterDown, s.Name)
	s.check(s.Promote(ctx, s.Hosts[1]))
	s.check(s.PointMaster(s.Hosts[1]))
	s.until("the first message", func() (bool, error) { return len(onCall.chat.Posts()) > 0, nil })
	attachFleet(t, s.Hosts[1], n)
	onCall.heardOneFailover("and 197 more")
	if got := len(s.posts(model.Detached)); got != n {
		t.Errorf("the plain webhook got %d of detached, want %d", got, n)
	}
}
