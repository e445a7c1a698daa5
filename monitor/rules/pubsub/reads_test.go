package pubsub_test

import (
	"fmt"
	"testing"

	"cdcwatch/monitor/model"
)

func TestReadPolicies(t *testing.T) {
	for _, c := range []struct {
		policy          model.Attach
		master, replica int64
		linkDown, want  bool
	}{
		{model.AttachMaster, 100, 0, false, false},
		{model.AttachMaster, 50, 50, false, true},
		{model.AttachMasterPreferred, 0, 100, false, true},
		{model.AttachReplica, 100, 0, true, true},
		{model.AttachAnyReplica, 100, 0, false, true},
		{model.AttachReplicaPreferred, 100, 0, false, true},
		{model.AttachReplicaPreferred, 20, 80, false, false},
		{model.AttachReplicaPreferred, 100, 0, true, false},
		{model.AttachReplicaPreferred, 0, 100, true, true},
		{model.AttachAny, 50, 50, false, false},
		{model.AttachAny, 50, 50, true, true},
		{"", 50, 50, true, false},
	} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			w := newWorld(t)
			w.policy.ReadFrom, w.servers[a].reads, w.servers[b].reads, w.servers[b].LinkUp = c.policy, c.master, c.replica, !c.linkDown
			if w.pass(12); c.want {
				w.open(model.ReadsMisplaced)
			} else {
				w.open()
			}
			if share := w.decision.Report.Nodes[0].ReadShare; share == nil || *share != float64(c.master)/100 {
				t.Errorf("the master's share is %v", share)
			}
		})
	}
}

func TestWhatProvesNothingAboutReads(t *testing.T) {
	for name, second := range map[string]func(w *world, i int){
		"little traffic": func(w *world, i int) { w.servers[a].Reads += int64(i % 2) },
		"one burst": func(w *world, i int) {
			if i == 20 {
				w.servers[a].Reads += 1e6
			}
		},
		"the replica's counters are reset": func(w *world, i int) {
			w.servers[a].reads, w.servers[b].reads = 20, 80
			if i%4 == 0 {
				w.servers[b].Reads = 0
			}
		},
		"the replica cannot be read": func(w *world, _ int) { w.servers[a].reads, w.servers[b].fault = 20, denial() },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.policy.ReadFrom, w.servers[a].Reads = model.AttachReplica, 1e9
			for i := range 300 {
				second(w, i)
				w.pass(1)
			}
			w.told(model.ReadsMisplaced, 0)
		})
	}
}

func TestMisplacedReadsStayOpenThroughAResetAndARestart(t *testing.T) {
	w := newWorld(t)
	w.policy.ReadFrom, w.servers[a].reads = model.AttachReplica, 100
	w.pass(12)
	w.servers[a].Reads = 0
	w.pass(3)
	w.restartDaemon()
	w.pass(20)
	w.told(model.ReadsMisplaced, 1)
	w.servers[a].reads, w.servers[b].reads = 0, 100
	w.pass(11)
	w.open()
}

func TestEachShardIsJudgedByItself(t *testing.T) {
	w := newWorld(t)
	w.clustered()
	w.policy.ReadFrom, w.servers[a].reads, w.servers[c].reads = model.AttachReplicaPreferred, 100, 1000
	w.pass(12)
	w.says(model.ReadsMisplaced, "but "+a+" (master) served 100% of 500 reads in 5s.")
}
