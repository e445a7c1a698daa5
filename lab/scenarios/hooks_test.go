//go:build lab && full

package scenarios

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cdcwatch/configs"
	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

// hookCalls waits for that many lines of JSON in a file.
func (s *stage) hookCalls(path string, count int) []model.HookCall {
	s.Helper()
	s.until(fmt.Sprint(count, " calls in ", path), func() (bool, error) { return len(lab.Lines(path)) >= count, nil })
	lines := lab.Lines(path)
	calls := make([]model.HookCall, len(lines))
	for i, line := range lines {
		s.check(json.Unmarshal([]byte(line), &calls[i]))
	}
	return calls
}

func TestHooksVetoAndSurroundMovesOneAtATime(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	s.StartWriter(lab.WriterOptions{})
	connectors := []*lab.Connector{s.onMaster(), s.onMaster(), s.onMaster()}
	calls, freeze := filepath.Join(t.TempDir(), "calls"), filepath.Join(t.TempDir(), "freeze")
	s.check(os.WriteFile(freeze, []byte("change freeze\n"), 0o600))
	s.start(uncached(lab.WatchOptions{
		ConnectYAML: []string{"max_moves: 1"},
		ExtraYAML:   fmt.Sprintf(`hooks: {before_move: [sh, -c, "! cat %s && cat >> %s"], after_move: [tee, -a, %[2]s]}`, freeze, calls),
	}))
	for _, connector := range connectors {
		s.settled(connector, s.a)
	}
	s.switchTo(s.b)
	for _, connector := range connectors {
		s.finding(model.RestartBlocked, connector.Name, "change freeze")
	}
	s.untouched()

	s.check(os.Remove(freeze))
	for _, connector := range connectors {
		s.healed(connector, s.b)
	}
	for _, connector := range connectors {
		own := slices.DeleteFunc(s.hookCalls(calls, 6), func(call model.HookCall) bool { return call.Connector != connector.Name })
		if len(own) != 2 || own[0].Event != model.BeforeMove || own[0].From[0] != s.a.Address() || own[1].Outcome != "arrived" || own[1].OffsetAfter == "" {
			t.Errorf("the hooks got %+v", own)
		}
	}
	underWay := 0
	for _, record := range s.history(s.Name) {
		if underWay += map[string]int{"move_began": 1, "move_ended": -1}[record.Code]; underWay > 1 {
			t.Errorf("%s was moved beside another", record.Subject)
		}
	}
}

func TestFullStateFolderStopsMovesButNoAlert(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	s.StartWriter(lab.WriterOptions{})
	connector := s.onMaster()
	s.heal(connector, s.a)
	free := must(s.watch.FillDisk())(s)
	s.switchTo(s.b)
	s.post("firing", model.StateUnwritable, s.Name)
	s.post("firing", model.Drift, connector.Name)
	s.command(3, "move "+connector.Name, "cannot be stored")
	s.untouched()
	s.check(free())
	s.healed(connector, s.b)
	s.post("resolved", model.StateUnwritable, s.Name)
}

func TestReaderIsMovedByItsRestartCommand(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{Hosts: 3})
	moved, watched := must(s.StartReader(s.ctx, "moved"))(s), must(s.StartReader(s.ctx, "watched"))(s)
	waive := ""
	if shared.Versions.MySQL == "mariadb" {
		waive = "gtid"
	}
	s.start(uncached(lab.WatchOptions{ClusterYAML: []string{fmt.Sprintf(
		"readers: [{name: moved, user: moved, dials: %s, restart: [tee, -a, %s], waive: [%s]}, {name: watched, user: watched, dials: %[1]s}]", s.MasterName, moved.Trigger, waive)}}))
	var rows []int64
	arrived := func(host *lab.Host, restarts int) {
		s.Helper()
		s.check(s.watch.WaitReport(s.ctx, "the reader on "+host.Address(), func(report model.Report) error {
			if c := lab.Find(report, &lab.Connector{Name: "moved"}); c.Attached == nil || *c.Attached != host.Address() || c.Move != "" {
				return fmt.Errorf("it is %+v, with %v", c, report.Findings)
			}
			return nil
		}))
		rows = append(rows, s.write(host, 3)...)
		if s.check(moved.WaitRows(s.ctx, rows)); len(moved.Restarts()) != restarts {
			t.Fatalf("the restart command got %q, want %d calls", moved.Restarts(), restarts)
		}
	}
	arrived(s.a, 0)
	s.command(0, "preflight "+s.Name+" --restart")

	s.check(s.Switch(s.ctx, s.b))
	rows = append(rows, s.write(s.b, 3)...)
	s.check(s.PointMaster(s.b))
	arrived(s.b, 1)
	s.post("firing", model.Drift, "watched", "restart it")
	s.command(1, "move watched", "no restart command")
	s.check(watched.WaitRows(s.ctx, rows)) // from the old master, which replicates

	s.crashTo(s.c)
	rows = append(rows, s.write(s.c, 3)...)
	s.check(s.PointMaster(s.c))
	arrived(s.c, 2)
	s.mentions(moved.Restarts()[1], `"event":"restart"`, s.c.Address())
	s.never(model.RestartFailed, model.HealUnavailable)
	s.untouched()
}

func TestMHARunsTheHook(t *testing.T) {
	const token = "a-token-of-the-api-secret"
	s := newStage(t, lab.ClusterOptions{Hosts: 3})
	s.configure(uncached(lab.WatchOptions{ExtraYAML: "api: {token: " + token + "}"}))
	s.MHAHook = []string{shared.Binary, "mha-hook", "--config", s.watch.Config}
	// With the daemon down, MHA is none the worse.
	s.check(s.MHASwitch(s.ctx, s.c))
	s.check(s.watch.Start(s.ctx))
	s.write(s.c, 2)
	s.check(s.MHASwitch(s.ctx, s.b))
	s.post("event", model.Switchover, s.Name, "MHA's hook")

	// As from a manager on another host.
	tokenFile := filepath.Join(t.TempDir(), "token")
	s.check(os.WriteFile(tokenFile, []byte(token+"\r\n"), 0o600))
	s.MHAHook = []string{shared.Binary, "mha-hook", "--url", "http://" + must(configs.Load(s.watch.Config))(s).Listen, "--token-file", tokenFile}
	manager := must(s.StartMHA(s.ctx))(s)
	s.b.Kill()
	s.check(manager.WaitFailover(s.ctx))
	s.post("event", model.Failover, s.Name, "MHA's hook")
	s.finding(model.MHANotWatching, s.Name, "")

	var calls []string
	for _, record := range s.history(s.Name) {
		if record.Code == "mha_hook" {
			calls = append(calls, strings.TrimPrefix(record.Summary, "MHA called its hook with "))
		}
	}
	switched, failed := fmt.Sprintf(", in a switchover from %s to %s", s.c, s.b), ", in a failover from "
	want := []string{
		"stop" + switched, "start" + switched, "status", "stop" + failed + s.b.Address(),
		fmt.Sprintf("start%s%s to %s", failed, s.b, s.Master()), fmt.Sprintf("report%s%s to %s", failed, s.b.IP, s.Master().IP),
	}
	if !slices.Equal(slices.Compact(calls), want) {
		t.Errorf("the daemon heard %q, want %q", calls, want)
	}
	if said := manager.Log() + s.command(0, "history"); strings.Contains(said, "cdcwatch: ") || strings.Contains(said, "-secret") {
		t.Errorf("the hook has complained, or a password has been logged:\n%s", said)
	}
}
