package lab

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// hookScript hands a hook's call to the lab, which holds the names and roles, after it has run the command also.
// The first argument tells which hook it is, and the rest are MHA's --key=value options.
func hookScript(url string, also []string) string {
	return `#!/usr/bin/env perl
use strict;
use HTTP::Tiny;
my %form = (hook => shift, map { /^--(command|new_master_ip)=(.*)/ } @ARGV);
my @also = qw(` + strings.Join(also, " ") + `);
exit 1 if @also && system(@also, @ARGV) != 0;
my $client = HTTP::Tiny->new(proxy => undef, http_proxy => undef, https_proxy => undef);
my $answer = $client->post_form('` + url + `', \%form);
print $answer->{content};
exit($answer->{success} ? 0 : 1);
`
}

func (c *Cluster) serveHook(response http.ResponseWriter, request *http.Request) {
	var err error
	switch command := request.FormValue("command"); {
	case command == "start":
		err = c.activate(request.Context(), request.FormValue("new_master_ip"))
	case command == "stop" && request.FormValue("hook") == "online":
		err = c.Master().quiesce(request.Context())
	}
	if err != nil {
		http.Error(response, err.Error(), http.StatusInternalServerError)
	}
}

// activate sends writes and the master name to the host that MHA has chosen.
func (c *Cluster) activate(ctx context.Context, ip string) error {
	i := slices.IndexFunc(c.Hosts, func(h *Host) bool { return h.IP == ip })
	if i < 0 {
		return fmt.Errorf("%q is not a host of %s", ip, c.Name)
	}
	if _, err := c.openForWrites(ctx, c.Hosts[i]); err != nil {
		return err
	}
	return c.PointMaster(c.Hosts[i])
}

// quiesce treats an outgoing master as MHA's sample hook does. That spares a dump by file and
// position but not one by GTID, whose command has a longer name.
func (h *Host) quiesce(ctx context.Context) error {
	const busy = "USER <> 'system user' AND COMMAND <> 'Binlog Dump' AND NOT (COMMAND = 'Sleep' AND TIME >= 1)"
	if err := h.allowToLeave(ctx, busy, 1500*time.Millisecond); err != nil {
		return err
	}
	if err := h.Exec(ctx, "SET GLOBAL read_only=ON"); err != nil {
		return err
	}
	if err := h.allowToLeave(ctx, busy, 500*time.Millisecond); err != nil {
		return err
	}
	return h.killSessions(ctx, busy)
}

// allowToLeave gives the sessions that meet a condition some time to end. They need not.
func (h *Host) allowToLeave(ctx context.Context, condition string, grace time.Duration) error {
	end := time.Now().Add(grace)
	return Until(ctx, "sessions to leave "+h.IP, func() (bool, error) {
		ids, err := h.sessionIDs(ctx, condition)
		return len(ids) == 0 || time.Now().After(end), err
	})
}
