package main

import (
	"net"
	"strings"
	"testing"

	"cdcwatch/monitor/model"
)

func TestMHAHookNeverFailsOrQuotesAPassword(t *testing.T) {
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = silent.Close() }()
	const fromMHA = " --command=start --orig_master_ip=10.0.0.1 --new_master_password=" + password
	for args, want := range map[string]string{
		"--config " + writeConfig(t, closedPort(), "") + fromMHA: "no daemon answers",
		"--config=/nowhere" + fromMHA:                            "no such file",
		"--url http://" + silent.Addr().String() + fromMHA:       "was not told",
		"--command=" + password + " " + password + fromMHA:       "not the arguments",
	} {
		if got := cdcwatch(t, append([]string{"mha-hook"}, strings.Fields(args)...)...); got.code != 0 || !strings.Contains(got.stderr, want) {
			t.Errorf("got %+v, want exit status 0 and %q", got, want)
		}
	}
}

func TestMHAHookTakesOnlyTheHosts(t *testing.T) {
	got, err := mhaCall(mhaOptions(strings.Fields("--command=stop --orig_master_ip=fd00::1 --orig_master_port=3307 --orig_master_user=root " +
		"--new_master_ip=10.0.0.2 --new_master_password=a --command=start --orig_master_is_new_slave")))
	if want := (model.MHACall{Kind: model.Switchover, Step: "stop", From: "[fd00::1]:3307", To: "10.0.0.2:3306"}); err != nil || got != want {
		t.Errorf("got %+v and %v, want %+v", got, err, want)
	}
}
