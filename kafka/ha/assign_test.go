package ha

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// rebalance has every member bid for every cluster, and returns the new owners.
func rebalance(t *testing.T, members []string, clusters int, owners map[string]string, busy map[string]bool) map[string]string {
	bids, next := map[string][]Bid{}, map[string]string{}
	for _, member := range members {
		for i := range clusters {
			name := fmt.Sprint("cluster/", i)
			bids[member] = append(bids[member], Bid{Subject: name, Held: owners[name] == member, Busy: busy[name]})
		}
	}
	for member, places := range assign(bids) {
		for _, place := range places {
			if name := bids[member][place].Subject; next[name] != "" {
				t.Fatalf("%s has two owners", name)
			} else {
				next[name] = member
			}
		}
	}
	if len(next) != clusters {
		t.Fatalf("%d of %d clusters have an owner", len(next), clusters)
	}
	return next
}

func TestClustersAreSpreadEvenlyAndThenStay(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		clusters, owners := 1+random.IntN(12), map[string]string{}
		for range 6 {
			members := []string{"a", "b", "c", "d"}
			random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
			members = members[:1+random.IntN(len(members))]
			owners = rebalance(t, members, clusters, owners, nil)
			loads := make([]int, len(members))
			for _, owner := range owners {
				loads[slices.Index(members, owner)]++
			}
			if slices.Max(loads)-slices.Min(loads) > 1 {
				t.Fatalf("seed %d: the loads are %v", seed, loads)
			}
			if again := rebalance(t, members, clusters, owners, nil); !maps.Equal(again, owners) {
				t.Fatalf("seed %d: with the same members, %v became %v", seed, owners, again)
			}
		}
	}
}

func TestAClusterStaysDuringItsMove(t *testing.T) {
	owners := rebalance(t, []string{"a"}, 4, nil, nil)
	busy := map[string]bool{"cluster/1": true, "cluster/2": true, "cluster/3": true}
	want := map[string]string{"cluster/0": "b", "cluster/1": "a", "cluster/2": "a", "cluster/3": "a"}
	if got := rebalance(t, []string{"a", "b"}, 4, owners, busy); !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestAClusterGoesOnlyToADaemonThatHasIt(t *testing.T) {
	got := assign(map[string][]Bid{"a": {{Subject: "cluster/both", Held: true}, {Subject: "cluster/new"}}, "b": {{Subject: "cluster/both"}}, "garbled": nil})
	if !slices.Equal(got["a"], []int{1}) || !slices.Equal(got["b"], []int{0}) || got["garbled"] != nil {
		t.Errorf("got %v", got)
	}
}
