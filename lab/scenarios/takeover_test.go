//go:build lab && full

package scenarios

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

func TestTheOwnerGoesAtEachStepOfAMove(t *testing.T) {
	t.Parallel()
	for name, b := range map[string]blow{
		"killed, request lost": {lost: true}, "killed, request late": {late: true},
		"frozen, request carried out": {freeze: true}, "frozen, request late": {freeze: true, late: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t, lab.ClusterOptions{})
			s.StartWriter(lab.WriterOptions{Mixed: true})
			connector := s.onMaster()
			p := s.startPair(lab.WatchOptions{})
			p.owner()
			s.settled(connector, s.a)
			for i, step := range moveSteps {
				p.strike(b, step, connector, s.Hosts[(i+1)%2])
			}
			p.wantNoFalseAlarm()
		})
	}
}

// Without GTID the offset that is written is another host's position, so a late one or a wrong one would show.
func TestMySQLTheOwnerGoesWithoutGTID(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{NoGTID: true})
	s.StartWriter(lab.WriterOptions{Mixed: true})
	connector := s.onMaster()
	p := s.startPair(lab.WatchOptions{})
	p.owner()
	s.settled(connector, s.a)
	for i, step := range []moveStep{moveSteps[0], moveSteps[2], moveSteps[4]} {
		s.write(s.Master(), 2, connector)
		p.strike(blow{freeze: true, late: true}, step, connector, s.Hosts[(i+1)%2])
	}
	p.wantNoFalseAlarm()
}

func TestALateEditOfARepairIsSetBack(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{})
	s.StartWriter(lab.WriterOptions{Mixed: true})
	connector := s.onMaster()
	config := must(connector.Config(s.ctx))(s)
	p := s.startPair(lab.WatchOptions{Mode: "repair"})
	p.owner()
	s.shapesChecked(connector)
	s.check(s.AddNote(s.ctx, s.b))
	s.mismatch(connector, model.Info, "note")
	p.strike(blow{late: true}, moveStep{"configure", "", http.MethodPut, "/config"}, connector, s.b)
	s.repaired(connector, config)
	s.never(model.RestartFailed, model.WrongValues)
}

func TestASuccessorDeliversWhatTheDeadDaemonCouldNot(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	connector := s.onMaster()
	p := s.newPair(lab.WatchOptions{Mode: "observe", ExtraYAML: "retry: {cap: 1s}"})
	p.team(shared.BrokersYAML())
	hook, front := s.watch.Webhook, lab.FreeAddress()
	for _, s.watch = range p.daemons {
		s.rewriteConfig(hook.URL, "http://"+front)
	}
	p.startBoth()
	speaker := p.ownerOf("outbox")
	s.settled(connector, s.a)
	s.switchTo(s.b)
	s.finding(model.Drift, connector.Name, "")
	s.command(0, "move "+connector.Name)
	s.finding(model.ReceiverFailing, "ops", "")

	speaker.Kill()
	receiver := must(lab.StartTCPProxy(front, strings.TrimPrefix(hook.URL, "http://")))(s)
	defer receiver.Close()
	s.post("resolved", model.ReceiverFailing, "ops")
	s.post("firing", model.DaemonDown, speaker.Name)
	s.command(0, "ack "+speaker.Name)
	s.post("resolved", model.DaemonDown, speaker.Name)
	// What it had in its own state file is not sent again.
	p.revive(speaker)
	p.owner()
	s.command(0, "hold --all --for 1m --reason last")
	s.post("event", model.Held, "everything")
	var story []string
	for _, post := range hook.Posts() {
		if slices.Contains([]model.Code{model.Switchover, model.Drift, model.Restarted}, model.Code(post.Code)) {
			story = append(story, post.Status+" "+post.Code)
		}
	}
	if slices.Sort(story[min(2, len(story)):]); !slices.Equal(story, []string{"event switchover", "firing drift", "event restarted", "resolved drift"}) {
		t.Errorf("the receiver got %q", story)
	}
}
