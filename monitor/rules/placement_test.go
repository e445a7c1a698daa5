package rules_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"cdcwatch/monitor/model"
)

func TestEveryPlacementPolicy(t *testing.T) {
	// Each way is the host that the connector reads, and those that its name then leads to.
	// The master is a, b and c are healthy replicas, and the replication of s has stopped.
	ways := []string{"a>a", "a>b", "b>b", "b>a", "b>c", "a>s", "b>s", "s>a", "s>b", "s>s", "b>cs", "b>ac"}
	cases := []struct {
		policy model.Attach
		dials  string
		// moves are the ways that drift and are cured, and stuck those that drift with nowhere better to go.
		moves, stuck string
	}{
		{model.AttachMaster, replicaName, "b>a s>a", "b>b b>c b>s s>b s>s b>cs b>ac"},
		{model.AttachMasterPreferred, replicaName, "b>a s>a s>b", "s>s"},
		{model.AttachReplica, replicaName, "a>b b>c s>b", "a>a a>s s>a s>s"},
		{model.AttachReplicaPreferred, replicaName, "a>b b>a b>c s>a s>b b>ac", "s>s"},
		{model.AttachAnyReplica, replicaName, "a>b s>b", "a>a a>s s>a s>s"},
		{model.AttachAny, replicaName, "s>a s>b", "s>s"},
		{"", replicaName, "a>b b>a b>c s>a s>b b>ac", "s>s"},
		{"", masterName, "b>a s>a", "b>b b>c b>s s>b s>s b>cs b>ac"},
	}
	for _, tc := range cases {
		for _, way := range ways {
			t.Run(string(tc.policy)+" by "+tc.dials+"/"+way, func(t *testing.T) {
				w := newWorld(t, model.Heal)
				stale := w.addHost()
				stale.follow(w.a)
				hosts := map[rune]*host{'a': w.a, 'b': w.b, 'c': w.c, 's': stale}
				w.point(tc.dials, hosts[rune(way[0])])
				c := w.addConnector("cdc", tc.dials, func(c *connector) { c.policy.Attach = tc.policy })
				w.run(2 * time.Second)
				w.flush()
				stale.applying, w.names[tc.dials] = false, nil
				for _, letter := range way[2:] {
					w.names[tc.dials] = append(w.names[tc.dials], hosts[letter])
				}
				w.startDaemon()
				w.run(8 * time.Second)

				wantMove := slices.Contains(strings.Fields(tc.moves), way)
				wantDrift := wantMove || slices.Contains(strings.Fields(tc.stuck), way)
				if gotDrift, gotMove := w.told(model.Drift) > 0, c.sent(model.Stop) > 0; gotDrift != wantDrift || gotMove != wantMove {
					w.fatalf("drift, move = %t, %t, want %t, %t", gotDrift, gotMove, wantDrift, wantMove)
				}
			})
		}
	}
}

func TestPhysicalHostIsRightInAnyRole(t *testing.T) {
	w := newWorld(t, model.Heal)
	c := w.addConnector("cdc", w.a.address)
	w.warmUp()
	w.switchOver(w.b, masterName)
	w.run(20 * time.Second)
	if got := c.report(); got.Policy != model.AttachAny || got.AttachedRole != model.RoleReplica {
		t.Errorf("policy, role = %s, %s, want any, replica", got.Policy, got.AttachedRole)
	}
	w.wantOnlyAlarms()
}

func TestLastingLagMakesAReplicaUnhealthy(t *testing.T) {
	w, c := watched(t, model.Heal, replicaName, func(c *connector) { c.policy.Attach = model.AttachAnyReplica })
	w.b.held = true
	w.point(replicaName, w.c)
	w.run(w.policy.MaxLag + 5*time.Second)
	w.wantWrites()
	w.awaitHealed(time.Minute, c, w.c)
}

func TestThereIsNoDriftWhileTheMasterIsUnknown(t *testing.T) {
	w, _ := watched(t, model.Heal, replicaName)
	w.a.crash()
	w.point(replicaName, w.c)
	w.run(30 * time.Second)
	w.wantOnlyAlarms(model.MasterDown)
	w.wantWrites()
}
