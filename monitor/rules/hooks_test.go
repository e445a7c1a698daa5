package rules_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"cdcwatch/monitor/model"
)

func (w *world) withHooks() {
	w.policy.BeforeMove, w.policy.AfterMove, w.hookFaults = true, true, map[model.HookEvent]*model.Fault{}
}

func changeFreeze() *model.Fault {
	return &model.Fault{Kind: model.Rejected, Text: "check: exit status 1: change freeze"}
}

// wantPrograms takes each call as its event and its outcome.
func (w *world) wantPrograms(want ...string) {
	w.t.Helper()
	var got []string
	for _, call := range w.journal.programs {
		got = append(got, strings.TrimSpace(string(call.Event)+" "+call.Outcome))
	}
	if !slices.Equal(got, want) {
		w.fatalf("programs = %q, want %q", got, want)
	}
}

func TestHooksSurroundAMove(t *testing.T) {
	w, c := drifting(t)
	w.withHooks()
	w.awaitHealed(5*time.Second, c, w.c)
	w.wantActions("before_move", "move_began", "stop", "write_offset", "resume", "move_ended", "after_move")
	w.wantPrograms("before_move", "after_move arrived")
	for _, call := range w.journal.programs {
		if call.Connector != c.Name || call.Cluster != clusterName || !slices.Equal(call.From, []string{w.b.address}) || !slices.Equal(call.To, []string{w.c.address}) {
			w.fatalf("the hook got %+v", call)
		}
	}
}

func TestVetoLeavesTheConnectorAloneAndCostsNoBudget(t *testing.T) {
	w, c := drifting(t)
	w.withHooks()
	w.policy.Budget, w.hookFaults[model.BeforeMove] = 1, changeFreeze()
	w.awaitFinding(2*time.Second, model.RestartBlocked, "change freeze", "--waive hook")
	w.run(70 * time.Second)
	w.wantWrites()
	w.wantPrograms("before_move", "before_move", "before_move")
	w.startDaemon()
	w.run(5 * time.Second)
	w.wantTold(1, model.RestartBlocked)
	clear(w.hookFaults)
	w.awaitHealed(35*time.Second, c, w.c)
}

func TestVetoRefusesAnOperatorUnlessWaived(t *testing.T) {
	w, c := watched(t, model.Observe, replicaName)
	w.withHooks()
	w.hookFaults[model.BeforeMove] = changeFreeze()
	w.point(replicaName, w.c)
	w.command(model.CommandMove, c)
	w.within(5*time.Second, "the refusal", func() bool { return c.report().LastMove != nil })
	if summary := c.report().LastMove.Summary; !strings.Contains(summary, "change freeze") {
		w.fatalf("the move ended with %q", summary)
	}
	w.command(model.CommandMove, c, model.GateHook)
	w.awaitHealed(5*time.Second, c, w.c)
	w.wantPrograms("before_move", "after_move arrived")
}

func TestFenceDoesNotWaitForTheHookButItsResumeDoes(t *testing.T) {
	w, c := watched(t, model.Heal, replicaName)
	w.withHooks()
	w.hookFaults[model.BeforeMove] = changeFreeze()
	endangered(w)
	w.within(5*time.Second, "it is stopped", func() bool { return c.status.Halted() })
	w.wantPrograms()
	w.c.adjust = nil
	w.awaitFinding(15*time.Second, model.LeftStopped, "change freeze")
	w.startDaemon()
	w.run(15 * time.Second)
	w.wantTold(1, model.LeftStopped)
	w.wantWrites(model.Stop)
	if !w.journal.programs[0].Stopped {
		w.fatalf("the hook was not told that the connector is stopped")
	}
	clear(w.hookFaults)
	w.awaitHealed(35*time.Second, c, w.c)
}

func TestHookThatAgreedHearsOfAMoveThatNeverBegan(t *testing.T) {
	w, _ := drifting(t)
	w.withHooks()
	w.within(2*time.Second, "the hook", func() bool { return len(w.journal.programs) > 0 })
	w.point(replicaName, w.b)
	w.run(time.Minute)
	w.wantWrites()
	w.wantPrograms("before_move", "after_move not_started")
}

func TestFailingAfterHookIsToldOnce(t *testing.T) {
	w, c := drifting(t)
	w.withHooks()
	w.hookFaults[model.AfterMove] = changeFreeze()
	w.awaitHealed(5*time.Second, c, w.c)
	w.run(time.Minute)
	w.wantTold(1, model.HookFailed, model.Restarted)
}

func TestHooksRunAtLeastOnceWheneverTheDaemonDies(t *testing.T) {
	for looks := range 24 {
		w, c := drifting(t)
		w.withHooks()
		w.worker.latency = func() time.Duration { return tick }
		w.run(time.Duration(looks) * 2 * tick)
		w.calls = slices.DeleteFunc(w.calls, func(c call) bool { return c.Kind == model.RunHook })
		w.startDaemon()
		w.awaitHealed(20*time.Second, c, w.c)
		w.run(2 * time.Second)
		if calls := w.journal.programs; len(calls) < 2 || calls[0].Event != model.BeforeMove || calls[len(calls)-1].Outcome != "arrived" {
			w.fatalf("after %d looks: programs = %+v", looks, calls)
		}
	}
}

func (w *world) mhaCalls(kind model.Code, step string, from *host) {
	w.daemon.commands = append(w.daemon.commands, model.Command{Kind: model.CommandMHA, MHA: model.MHACall{Kind: kind, Step: step, From: from.address}})
	w.step()
}

func TestMHASaysWhatKindOfChangeItIs(t *testing.T) {
	for name, tc := range map[string]struct {
		call func(*world)
		want model.Code
	}{
		"no call":                     {func(*world) {}, model.Failover},
		"a switch":                    {func(w *world) { w.mhaCalls(model.Switchover, "start", w.a) }, model.Switchover},
		"a switch that broke off":     {func(w *world) { w.mhaCalls(model.Switchover, "stop", w.a) }, model.Failover},
		"a switch from another host":  {func(w *world) { w.mhaCalls(model.Switchover, "start", w.c) }, model.Failover},
		"a switch that was long past": {func(w *world) { w.mhaCalls(model.Switchover, "start", w.a); w.run(time.Hour / 10) }, model.Failover},
	} {
		t.Run(name, func(t *testing.T) {
			w, c := watched(t, model.Heal, masterName)
			tc.call(w)
			// The old master is shut down before any look has seen it read-only.
			w.loseTransactions(1)
			w.failOver(w.b)
			w.awaitHealed(15*time.Second, c, w.b)
			w.wantTold(1, tc.want, model.PhantomEvents)
		})
	}
}

func TestMHACallHurriesTheLooksAndMovesNothing(t *testing.T) {
	w, _ := watched(t, model.Heal, masterName)
	w.mhaCalls(model.Failover, "start", w.a)
	hurried := w.daemon.decision.Hurry
	if w.run(time.Minute); !hurried || w.daemon.decision.Hurry {
		w.fatalf("hurried at the call: %t, a minute later: %t", hurried, w.daemon.decision.Hurry)
	}
	w.wantWrites()
	w.wantOnlyAlarms()
}
