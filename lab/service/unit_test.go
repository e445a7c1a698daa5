//go:build lab && full

package service

import (
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"
)

func TestReadyAndReload(t *testing.T) {
	h := installed(t)
	h.sh("systemctl start cdcwatch; systemctl status cdcwatch; cdcwatch status", `Status: "clusters: 1, connectors: 0`, "orders")
	pid := h.property("MainPID")
	h.sh("stat -c '%U %a' /var/lib/cdcwatch; ps -o user= "+pid+" | grep -x cdcwatch", "cdcwatch 750")

	for why, config := range map[string]string{
		"unknown keys: bogus": h.config + "bogus: 1",
		"takes a restart":     h.config + "state_dir: /var/lib/elsewhere",
		"no such file":        h.config + "    user: me\n    password_file: none",
	} {
		h.put(configPath, config)
		h.fails("systemctl reload cdcwatch")
		h.eventually("cdcwatch status --url http://" + h.listen + " | grep -F '" + why + "'")
	}
	h.put(configPath, strings.Replace(h.config, "orders", "billing", 1))
	h.sh("systemctl reload cdcwatch; cdcwatch status", "billing")
	h.eventually("cdcwatch status > /tmp/status && ! grep reload_failed /tmp/status")
	h.want("MainPID", pid)

	h.sh("systemctl stop cdcwatch")
	h.want("Result", "success")
}

func TestWatchdogRestartsAFrozenDaemon(t *testing.T) {
	h := installed(t)
	h.sh("systemctl start cdcwatch")
	for range 2 {
		h.eventually("test $(systemctl show cdcwatch --value -p WatchdogTimestampMonotonic) -gt " + h.property("WatchdogTimestampMonotonic"))
	}
	h.want("NRestarts", "0")
	h.sh("kill -STOP " + h.property("MainPID"))
	h.logged("Watchdog timeout")
	h.eventually("systemctl show cdcwatch -p NRestarts | grep -x NRestarts=1 && systemctl is-active cdcwatch")
	h.sh("cdcwatch status", "orders")
}

func TestTroubleThatNeedsAPersonFailsTheUnit(t *testing.T) {
	h := installed(t)
	failed := func(why string) {
		t.Helper()
		h.fails("systemctl start cdcwatch")
		h.want("ActiveState", "failed")
		h.logged(why)
		h.sh("systemctl show cdcwatch -p StatusText", why)
	}
	h.put(configPath, "bogus: 1")
	failed("unknown keys: bogus")

	h.put(configPath, h.config)
	h.sh("systemctl start cdcwatch; systemctl stop cdcwatch; truncate -s 9000 /var/lib/cdcwatch/state.db; cp /var/lib/cdcwatch/state.db /tmp")
	failed("it is damaged")
	h.sh("cmp /var/lib/cdcwatch/state.db /tmp/state.db; mv /var/lib/cdcwatch/state.db /root; systemctl start cdcwatch")
}

func TestTroubleThatPassesIsOutlasted(t *testing.T) {
	h := installed(t)
	taken, err := net.Listen("tcp", h.listen)
	h.check(err)
	h.sh("systemctl start --no-block cdcwatch")
	h.logged("address already in use")
	h.check(taken.Close())
	h.eventually("systemctl is-active cdcwatch")
	h.fails("cdcwatch run", "another cdcwatch is using it")
}

// Each config is read by the daemon, and by root's check.
func TestSecrets(t *testing.T) {
	h := installed(t)
	for _, way := range []struct{ name, file, setUp string }{
		{"group", "/etc/cdcwatch/a.pass", "chgrp cdcwatch a.pass; chmod 640 a.pass"},
		{"relative", "b.pass", "chgrp cdcwatch b.pass; chmod 640 b.pass"},
		{"credential", "credentials/c.pass", "chmod -R go= credentials"},
		{"absolute credential", "/etc/cdcwatch/credentials/d.pass", "chmod -R go= credentials"},
		{"drop-in", "/root/e.pass", `mkdir /etc/systemd/system/cdcwatch.service.d
			printf '[Service]\nLoadCredential=root_e.pass:/root/e.pass\n' > /etc/systemd/system/cdcwatch.service.d/e.conf; systemctl daemon-reload`},
	} {
		h.put(configPath, h.config+"    user: me\n    password_file: "+way.file)
		h.sh("cd /etc/cdcwatch; mkdir -p $(dirname " + way.file + "); echo '" + way.name + "' > " + way.file + "; " + way.setUp)
		for _, script := range []string{"systemctl start cdcwatch; systemctl reload cdcwatch; systemctl stop cdcwatch", "cdcwatch check || test $? = 1"} {
			h.password.Store("")
			if h.sh(script); h.password.Load() != way.name {
				t.Errorf("%s: Connect got the password %q, want %q", script, h.password.Load(), way.name)
			}
		}
	}
}

func TestAChangedCredentialTakesARestart(t *testing.T) {
	h := installed(t)
	h.put(configPath, h.config+"    user: me\n    password_file: credentials/pass")
	const write = "cd /etc/cdcwatch; install -d -m 700 credentials; echo %s > credentials/pass; systemctl %s cdcwatch"
	for _, step := range [][3]string{{"old", "start", "old"}, {"new", "reload", "old"}, {"new", "restart", "new"}} {
		if h.sh(fmt.Sprintf(write, step[0], step[1])); h.password.Load() != step[2] {
			t.Errorf("after a %s Connect got the password %q, want %q", step[1], h.password.Load(), step[2])
		}
	}
}

func TestStateThatRootCreatedOpens(t *testing.T) {
	for name, setUp := range map[string]string{"no folder": "true", "empty folder": "install -d -o cdcwatch -g cdcwatch /var/lib/cdcwatch"} {
		t.Run(name, func(t *testing.T) {
			installed(t).sh(setUp+"; cdcwatch hold orders --for 1h --reason mending; systemctl start cdcwatch; cdcwatch status", "mending")
		})
	}
}

func TestExposure(t *testing.T) {
	h := installed(t)
	h.sh("systemd-analyze verify --recursive-errors=no cdcwatch.service")
	// The threshold is in tenths.
	t.Log(h.sh("systemd-analyze security --offline=true --threshold=20 /etc/systemd/system/cdcwatch.service > /tmp/score; tail -1 /tmp/score"))
}

// A command of the unit has the limits that the daemon's hooks inherit.
func TestLimitsAreInForce(t *testing.T) {
	h := installed(t)
	h.sh("install -d -m 777 /var/open /var/allowed; touch /home/seen /tmp/seen; mknod /dev/seen c 1 3")
	h.put("/usr/local/bin/probe", `#!/bin/sh
exec > /var/lib/cdcwatch/probe 2>&1
grep -E '^(NoNewPrivs|Seccomp|CapBnd|Umask):' /proc/self/status | tr -d '\t'
echo core:$(ulimit -Hc)
for path in /home/seen /tmp/seen /dev/seen /proc/1; do test -e $path || echo hidden:$path; done
for path in /var/open /var/allowed /tmp; do touch $path/new && echo written:$path; done
findmnt -no TARGET -O ro /sys/fs/cgroup
unshare --user true
chmod u+s /tmp/new
setarch -R true
exit 0
`)
	h.put("/etc/systemd/system/cdcwatch.service.d/probe.conf", "[Service]\nExecStartPost=probe\nReadWritePaths=/var/allowed\n")
	h.sh("systemctl start cdcwatch; cat /var/lib/cdcwatch/probe",
		"NoNewPrivs:1", "Seccomp:2", "CapBnd:0000000000000000", "Umask:0027", "core:0",
		"hidden:/home/seen", "hidden:/tmp/seen", "hidden:/dev/seen", "hidden:/proc/1",
		"'/var/open/new': Read-only file system", "written:/var/allowed", "written:/tmp", "/sys/fs/cgroup",
		"unshare failed: Operation not permitted", "'/tmp/new': Operation not permitted", "failed to set personality")
}

func TestPolkitLetsTheDaemonRestartAReader(t *testing.T) {
	h := installed(t)
	for _, unit := range []string{"maxwell", "other"} {
		h.put("/etc/systemd/system/"+unit+".service", "[Service]\nExecStart=sleep infinity\n")
	}
	h.check(h.Copy(h.ctx, filepath.Join(built.checkout, "configs/polkit.rules"), "/etc/polkit-1/rules.d/50-cdcwatch.rules"))
	h.put("/etc/systemd/system/cdcwatch.service.d/probe.conf", "[Service]\nExecStartPost=systemctl restart maxwell\nExecStartPost=-systemctl restart other\n")
	h.sh("systemctl start cdcwatch; systemctl is-active maxwell")
	h.fails("systemctl is-active other")
}
