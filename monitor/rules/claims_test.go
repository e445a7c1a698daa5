package rules_test

import (
	"testing"
	"time"

	"cdcwatch/monitor/model"
)

// nameless is a world with a group on the replica name, of which nothing tells one member from another.
func nameless(t *testing.T, size int) *world {
	w := newWorld(t, model.Observe)
	for _, name := range []string{"one", "two", "three"}[:size] {
		w.addConnector(name, replicaName, sharedUser)
	}
	w.run(10 * time.Second)
	w.warmUp()
	return w
}

func TestLossOfAClaimedThreadNamesItsOwner(t *testing.T) {
	w := nameless(t, 3)
	c := w.connectors[0]
	w.command(model.CommandMove, c)
	w.awaitStep(c, "verifying")
	w.awaitHealed(5*time.Second, c, w.b)
	w.b.kill(c)
	if got := w.awaitFinding(10*time.Second, model.Detached).Subject; got != c.Name {
		t.Errorf("detached is about %s, want %s", got, c.Name)
	}
	w.wantTold(0, model.GroupDetached)
}

func TestClaimIsTakenBackWhenASecondThreadFollows(t *testing.T) {
	w := nameless(t, 2)
	moved, retrying := w.connectors[0], w.connectors[1]
	w.point(replicaName, w.c)
	w.command(model.CommandMove, moved)
	w.awaitStep(moved, "resuming")
	retrying.retry()
	retrying.startAt = w.now.Add(tick)
	w.run(30 * time.Second)
	w.c.kill(moved)
	w.run(10 * time.Second)
	if f, open := w.finding(model.Detached); open && f.Subject != moved.Name || moved.reportedOn(w.c) {
		w.fatalf("the threads of the two are mixed up")
	}
}

func TestGhostThatFillsAGapPlacesNobody(t *testing.T) {
	w := newWorld(t, model.Observe)
	w.addGroup(4)
	w.run(2 * time.Second)
	stopped, placed := w.connectors[0], w.connectors[1]
	for _, c := range w.connectors {
		c.quiet = c != placed
	}
	w.run(10 * time.Second)
	w.warmUp()
	w.busy = false
	w.b.kill(placed)
	w.awaitFinding(10*time.Second, model.GroupDetached)
	stopped.stop()
	w.run(5 * time.Second)
	if other := w.connectors[3]; other.reportedOn(w.a) {
		w.fatalf("%s is reported on %s, and reads %s", other.Name, w.a, other.host())
	}
}
