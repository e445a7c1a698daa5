package model_test

import (
	"testing"

	"cdcwatch/monitor/model"
)

func TestEverySpellingOfAPlacementPolicy(t *testing.T) {
	for want, spellings := range map[model.Attach][]string{
		model.AttachMaster:           {"master", "upstream", "MASTER"},
		model.AttachMasterPreferred:  {"master_preferred", "upstream_preferred"},
		model.AttachReplica:          {"replica"},
		model.AttachReplicaPreferred: {"replica_preferred", "slave", "slave_preferred"},
		model.AttachAnyReplica:       {"any_replica"},
		model.AttachAny:              {"any", "master_slave", "nearest"},
		"":                           {"", "primary"},
	} {
		for _, spelling := range spellings {
			var got model.Attach
			if err := got.UnmarshalText([]byte(spelling)); got != want || (err != nil) != (want == "") {
				t.Errorf("%q is read as %q, %v, want %q", spelling, got, err, want)
			}
		}
	}
}
