package rules_test

import (
	"slices"
	"testing"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules"
	"cdcwatch/monitor/rules/ledger"
)

func TestMatch(t *testing.T) {
	territories := []rules.Territory{
		{Policy: model.ClusterPolicy{Name: "users", Master: "users.db:3306"}, Addresses: []string{"10.0.9.1:3306"}},
		{Policy: model.ClusterPolicy{Name: clusterName, Master: masterName, Replica: replicaName, Hosts: []string{"db1:3306"}}, Addresses: []string{"10.0.0.1:3306"}},
	}
	cases := []struct {
		name, dials  string
		answer       model.Resolution
		cluster, via string
	}{
		{"master name", masterName, model.Resolution{}, clusterName, masterName},
		{"alias of the replica name", "cdc.db:3306", model.Resolution{Aliases: []string{replicaName}}, clusterName, replicaName},
		{"listed host", "db1:3306", model.Resolution{}, clusterName, ""},
		{"another name of a host", "old.db:3306", model.Resolution{Addresses: []string{"10.0.0.1:3306"}}, clusterName, ""},
		{"another port", "master.db:3307", model.Resolution{Addresses: []string{"10.0.0.1:3307"}}, "", ""},
	}
	for _, tc := range cases {
		if cluster, via := rules.Match(tc.dials, tc.answer, territories); cluster != tc.cluster || via != tc.via {
			t.Errorf("%s: Match = %q, %q, want %q, %q", tc.name, cluster, via, tc.cluster, tc.via)
		}
	}
}

func TestConnectorsThatAreNotWatchedAreReported(t *testing.T) {
	unmatched := []model.ConnectorFacts{
		{Connector: model.Connector{Name: "elsewhere", Dials: "other.db:3306"}},
		{Connector: model.Connector{Name: "hidden", Hidden: []string{"database.hostname"}}},
	}
	var got []string
	for _, f := range rules.DecideConnect(new(ledger.Ledger), "main", timeout(), unmatched, nil, true, time.Unix(1, 0)).Findings {
		got = append(got, f.Key())
	}
	if want := []string{"cannot_observe main", "unmatched_connector elsewhere", "config_placeholder hidden"}; !slices.Equal(got, want) {
		t.Errorf("findings = %q, want %q", got, want)
	}
}
