package rules_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules"
)

func wantNotices(t *testing.T, notices []model.Notice, want ...string) {
	t.Helper()
	var got []string
	for _, n := range notices {
		got = append(got, fmt.Sprint(n.Status, " ", n.Code, " ", n.Subject))
	}
	if !slices.Equal(got, want) {
		t.Errorf("notices = %q, want %q", got, want)
	}
}

func TestLifeOfAHold(t *testing.T) {
	self, now := &rules.Self{}, time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	for _, command := range []model.Command{{Name: "orders", For: "9h"}, {For: "1h", Silence: true}, {Name: "orders", For: "2h"}} {
		command.By, command.Reason = "dba", "ALTER"
		if err := self.Hold(command, now); err != nil {
			t.Fatal(err)
		}
	}
	wantNotices(t, self.Decide(rules.Daemon{}, now).Notices, "event held orders", "event held everything", "event held orders")
	stored, err := json.Marshal(self)
	self = &rules.Self{}
	if err := errors.Join(err, json.Unmarshal(stored, self)); err != nil {
		t.Fatal(err)
	}
	drift := model.Finding{Subject: "cdc", Cluster: "orders"}
	if later := now.Add(time.Hour); len(self.Holds) != 2 || !self.Holds.Silence(drift, now) || self.Holds.Silence(drift, later) {
		t.Errorf("holds = %v, want two, and silence for an hour", self.Holds)
	}
	wantNotices(t, self.Decide(rules.Daemon{}, now.Add(time.Hour)).Notices, "event released everything")
	if err := self.Release(model.Command{Name: "cdc"}); err == nil || !strings.Contains(err.Error(), "cdcwatch release orders") {
		t.Errorf("got %v, want the hold that there is", err)
	}
	if err := self.Release(model.Command{Name: "orders"}); err != nil || len(self.Holds) > 0 {
		t.Errorf("got %v and %v, want no hold", err, self.Holds)
	}
}

func TestHoldNeedsATimeAndAReason(t *testing.T) {
	for _, command := range []model.Command{
		{For: "2", Reason: "x"}, {For: "-1h", Reason: "x"}, {For: "9999h", Reason: "x"}, {For: "1h", Reason: " "}, {For: "1h", Reason: strings.Repeat("x", 501)},
	} {
		if self := (&rules.Self{}); self.Hold(command, time.Time{}) == nil || len(self.Holds) > 0 {
			t.Errorf("%+v was taken", command)
		}
	}
}

func TestFailingReceiverStaysOpenUntilItHasBeenTried(t *testing.T) {
	self := &rules.Self{}
	decide := func(r model.ReceiverReport) []model.Notice {
		r.Name = "ops"
		return self.Decide(rules.Daemon{Receivers: []model.ReceiverReport{r}}, time.Time{}).Notices
	}
	wantNotices(t, decide(model.ReceiverReport{Queued: 1, Problem: "HTTP 500"}), "firing receiver_failing ops")
	wantNotices(t, decide(model.ReceiverReport{Queued: 2})) // as after a restart
	wantNotices(t, decide(model.ReceiverReport{Queued: 1, Sent: 1}), "resolved receiver_failing ops")
}

func TestClusterThatLeavesTheConfig(t *testing.T) {
	w, c := watched(t, model.Heal, replicaName)
	endangered(w)
	w.awaitFinding(15*time.Second, model.LeftStopped)
	open := len(w.daemon.decision.Findings)
	notices := w.daemon.memory.Drop(clusterName, w.now)
	if last := notices[len(notices)-1]; len(notices) != open+1 || notices[0].Status != model.Resolved || last.Severity != model.Critical || last.Subject != c.Name {
		w.fatalf("got %v, want %d resolves and word of the stopped connector", notices, open)
	}
	wantNotices(t, w.daemon.memory.Drop(clusterName, w.now))
	w.c.adjust = nil
	w.awaitHealed(5*time.Second, c, w.c)
}
