//go:build lab && full

package scenarios

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

// The daemons meet in a Kafka of their own, behind a login, so that Connect goes on while that is down.
func TestWithoutItsKafkaNobodyActsAndEverybodyAlerts(t *testing.T) {
	secure := lab.KafkaOptions{SASL: "scram-sha-512", TLS: true}
	meeting := damageable(t, secure).broker
	s := stageIn(t, shared.Lab, lab.ClusterOptions{})
	s.StartWriter(lab.WriterOptions{})
	connector := s.onMaster()
	p := s.newPair(lab.WatchOptions{})
	p.team(secureKeys(meeting, secure))
	p.startBoth()
	outages := []struct{ begin, end func() }{{meeting.Freeze, meeting.Thaw}, {meeting.Kill, func() { s.check(meeting.Start(s.ctx)) }}}
	for i, outage := range outages {
		p.owner()
		s.settled(connector, s.Master())
		heard, writes := len(s.watch.Webhook.Posts()), len(writesOf(p.daemons[0]))+len(writesOf(p.daemons[1]))
		ids := func(status string, code model.Code) (ids []string) {
			for _, post := range s.watch.Webhook.Posts()[heard:] {
				if post.Status == status && post.Code == string(code) {
					ids = append(ids, post.ID)
				}
			}
			return ids
		}
		outage.begin()
		for _, s.watch = range p.daemons {
			s.finding(model.HAUnavailable, s.Name, "no move is made")
			s.settled(connector, s.Master())
			s.command(3, "hold --all --for 1h --reason now", "no command is taken")
		}
		s.switchTo(s.Hosts[(i+1)%2])
		for status, code := range map[string]model.Code{"firing": model.Drift, "event": model.Switchover} {
			s.until("both to post "+string(code), func() (bool, error) { return len(ids(status, code)) == 2, nil })
		}
		for status, codes := range map[string][]model.Code{"firing": {model.Drift, model.HAUnavailable}, "event": {model.Switchover}} {
			for _, code := range codes {
				if got := ids(status, code); len(got) != 2 || got[0] != got[1] {
					t.Errorf("%s has the ids %v, want one twice", code, got)
				}
			}
		}
		if now := len(writesOf(p.daemons[0])) + len(writesOf(p.daemons[1])); now != writes {
			t.Fatal("a daemon acted without its group")
		}

		outage.end()
		p.owner()
		s.healed(connector, s.Master())
		s.until("the alerts to be resolved", func() (bool, error) {
			last := map[string]string{}
			for _, post := range s.watch.Webhook.Posts() {
				last[post.Code] = post.Status
			}
			return last[string(model.Drift)] == "resolved" && last[string(model.HAUnavailable)] == "resolved", nil
		})
	}
	s.never(model.StateUnwritable, model.DaemonDown, model.RestartFailed)
}

func (p *pair) stopBoth() {
	for _, daemon := range p.daemons {
		p.check(daemon.Stop())
	}
}

func stateFile(daemon *lab.Watch) string {
	return filepath.Join(filepath.Dir(daemon.Config), "state", "state.db")
}

func TestTheSharedStateOutlastsCompactionAndTheLossOfEitherCopy(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	connector := s.onMaster()
	p := s.startPair(lab.WatchOptions{})
	topic := s.Name + ".state"
	p.owner()
	s.settled(connector, s.a)
	s.command(0, "hold "+connector.Name+" --for 1h --reason precious")
	s.switchTo(s.b)
	intact := func() {
		s.Helper()
		p.owner()
		for _, s.watch = range p.daemons {
			s.finding(model.RestartBlocked, connector.Name, "precious")
			s.untouched()
		}
	}
	intact()

	s.check(shared.Broker.DeleteTopic(s.ctx, topic))
	s.post("resolved", model.HAUnavailable, s.Name)
	intact()
	if policy := must(shared.Broker.Setting(s.ctx, topic, "cleanup.policy"))(s); policy != "compact" {
		t.Fatalf("the new topic has the policy %s", policy)
	}

	for key, value := range map[string]string{"segment.ms": "500", "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "0"} {
		s.check(shared.Broker.ConfigureTopic(s.ctx, topic, key, value))
	}
	for range 2 {
		owner := p.owner()
		s.check(owner.Stop())
		p.revive(owner)
	}
	s.until("the topic to be compacted", func() (bool, error) {
		kept, written, err := shared.Broker.Count(s.ctx, topic)
		return 2*kept < written, err
	})
	p.stopBoth()
	s.check(errors.Join(os.Remove(stateFile(p.daemons[0])), os.Remove(stateFile(p.daemons[1]))))
	p.startBoth()
	intact()
	s.command(0, "release "+connector.Name)
	s.healed(connector, s.b)
	ids := map[string]bool{}
	for _, post := range s.posts(model.Drift) {
		ids[post.ID] = true
	}
	if len(ids) != 1 {
		t.Errorf("the drift fired %d times", len(ids))
	}
}

func TestTurningHAOnAndOff(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	connector := s.onMaster()
	p := s.newPair(lab.WatchOptions{})
	first, second := p.daemons[0], p.daemons[1]
	s.watch = first
	p.revive(first)
	s.command(0, "hold "+connector.Name+" --for 1h --reason before")
	p.team(shared.BrokersYAML())
	s.command(3, "run --reload", "takes a restart")
	s.check(first.Stop())
	p.startBoth()
	s.watch = second
	s.command(0, "hold --all --for 1h --reason during", "before", "during")

	p.stopBoth()
	s.rewriteConfig("\nha:", "\n#ha:")
	p.revive(second)
	s.command(0, "release --all", "during", "before")

	// Now the topic and this state folder have each a truth of their own.
	s.check(second.Stop())
	s.rewriteConfig("\n#ha:", "\nha:")
	p.revive(second)
	s.finding(model.HAUnavailable, s.Name, "move state.db away")
	if holds := must(s.watch.Report(s.ctx))(s).Holds; len(holds) != 1 {
		t.Errorf("the holds are %v", holds)
	}
	s.check(second.Stop())
	s.check(os.Remove(stateFile(second)))
	p.revive(second)
	s.command(0, "status", "before", "during")
}

func TestATopicOfSomeoneElseIsNotWritten(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	topic := s.Name + ".state"
	s.check(shared.Broker.CreateTopic(s.ctx, topic))
	s.check(shared.Broker.Produce(s.ctx, topic, 0, 3))
	s.startPair(lab.WatchOptions{})
	s.finding(model.HAUnavailable, s.Name, "its cleanup.policy is delete")
	s.check(shared.Broker.ConfigureTopic(s.ctx, topic, "cleanup.policy", "compact"))
	s.finding(model.HAUnavailable, s.Name, "is not cdcwatch's")
	if _, written, err := shared.Broker.Count(s.ctx, topic); err != nil || written != 3 {
		t.Errorf("it has %d records (%v), and had 3", written, err)
	}
}

func TestAClusterUnderTwoNamesIsMovedByNeitherDaemon(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	connector := s.onMaster()
	p := s.startPair(lab.WatchOptions{})
	p.owner()
	s.settled(connector, s.a)
	rename := func() {
		s.rewriteConfig("{name: "+s.Name+",", "{name: renamed,")
		s.command(0, "run --reload")
	}
	rename()
	s.finding(model.HAMismatch, s.watch.Name, "neither moves nor fences")
	s.switchTo(s.b)
	for _, s.watch = range []*lab.Watch{s.watch, p.other(s.watch)} {
		s.finding(model.Drift, connector.Name, "")
		s.command(1, "move "+connector.Name, "watches the connectors of")
		s.untouched()
	}
	rename()
	s.healed(connector, s.b)
	s.post("resolved", model.HAMismatch, p.other(s.watch).Name)
	if stops := slices.DeleteFunc(append(writesOf(p.daemons[0]), writesOf(p.daemons[1])...), func(r lab.Request) bool { return !strings.HasSuffix(r.Path, "/stop") }); len(stops) != 1 {
		t.Errorf("it was stopped %d times", len(stops))
	}
}

func TestANewReceiverIsServedAndATwinIsNoticed(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	p := s.startPair(lab.WatchOptions{})
	p.ownerOf("outbox")
	s.rewriteConfig("receivers:\n", fmt.Sprintf("receivers:\n  - {name: added, type: webhook, url: %q}\n", s.watch.Webhook.URL))
	s.command(0, "run --reload")
	added := s.watch
	s.until("the daemon with the receiver to speak", func() (bool, error) { return p.ownerOf("outbox") == added, nil })

	s.check(s.watch.Stop())
	s.rewriteConfig(s.watch.Name, added.Name)
	p.revive(s.watch)
	s.post("firing", model.HAMismatch, added.Name)
}

func TestClustersAreSharedAndLeaveOneConfigAtATime(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	p := s.newPair(lab.WatchOptions{})
	p.team(shared.BrokersYAML())
	dead := fmt.Sprintf("clusters:\n  - {name: dead, master: %q, user: cdcwatch}\n", lab.FreeAddress())
	for _, s.watch = range p.daemons {
		s.rewriteConfig("clusters:\n", dead)
	}
	p.startBoth()
	s.until("each to have a cluster", func() (bool, error) { return p.ownerOf("cluster/dead") != p.owner(), nil })
	s.post("firing", model.CannotObserve, "dead")

	s.watch = p.ownerOf("cluster/dead")
	last := s.watch
	s.watch = p.other(last)
	s.rewriteConfig(dead, "clusters:\n")
	s.command(0, "run --reload")
	s.until("the other to take it", func() (bool, error) { return p.ownerOf("cluster/dead") == last, nil })
	s.finding(model.CannotObserve, "dead", "")
	if slices.ContainsFunc(s.watch.Webhook.Posts(), func(p lab.Post) bool { return p.Status == "resolved" && p.Subject == "dead" }) {
		t.Error("it was resolved while a daemon still watched it")
	}

	s.watch = last
	s.rewriteConfig(dead, "clusters: [\n")
	s.command(3, "run --reload")
	s.check(last.Signal(syscall.SIGHUP))
	s.post("firing", model.ReloadFailed, last.Name)
	s.rewriteConfig("clusters: [\n", "clusters:\n")
	s.command(0, "run --reload")
	s.post("resolved", model.CannotObserve, "dead")
	s.post("resolved", model.ReloadFailed, last.Name)
	for _, s.watch = range p.daemons {
		s.until("it to leave the status", func() (bool, error) {
			output, _, err := s.watch.Run(s.ctx, "status")
			return !strings.Contains(output, "dead"), err
		})
	}
}
