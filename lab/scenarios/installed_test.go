//go:build lab && full

package scenarios

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cdcwatch/lab"
	"cdcwatch/lab/install"
	"cdcwatch/monitor/model"
)

const (
	hookPath = "/usr/local/bin/note-move"
	slowHook = "#!/bin/sh\ncd /var/lib/cdcwatch; touch began; until test -e go; do sleep 0.1; done; touch ended\n"
)

// Each way to install ends in the main job, under a real systemd on a machine that has no checkout.
func TestInstalled(t *testing.T) {
	t.Parallel()
	for name, build := range map[string]builder{"deb": buildDeb, "clone": buildClone} {
		t.Run(name, func(t *testing.T) {
			s, machine := installedStage(t, build)
			s.StartWriter(lab.WriterOptions{})
			connector := s.onMaster()

			s.configure(uncached(lab.WatchOptions{ExtraYAML: "hooks: {after_move: [" + hookPath + "], timeout: 1m}"}))
			s.check(machine.Put(s.ctx, hookPath, strings.NewReader(slowHook)))
			s.rewriteConfig("state_dir: state\n", "")
			s.rewriteConfig("password: "+lab.MonitorPassword, "password_file: credentials/mysql.pass")
			s.check(machine.Copy(s.ctx, s.watch.Config, "/etc/cdcwatch/cdcwatch.yaml"))
			s.check(machine.Put(s.ctx, "/etc/cdcwatch/credentials/mysql.pass", strings.NewReader(lab.MonitorPassword+"\n")))
			s.mentions(must(machine.Run(s.ctx, "chmod -R go= /etc/cdcwatch/credentials; systemctl enable --now cdcwatch"))(s), "multi-user.target")
			s.settled(connector, s.a)

			s.switchTo(s.b)
			s.post("event", model.Switchover, s.Name)
			s.post("event", model.Restarted, connector.Name)
			s.healed(connector, s.b)
			s.mentions(must(machine.Run(s.ctx, "cdcwatch check || test $? = 1"))(s), connector.Name, s.b.Address())

			// Neither a reload nor a stop may cut the hook short.
			run := func(script string, mentions ...string) {
				s.mentions(must(machine.Run(s.ctx, "cd /var/lib/cdcwatch; "+script))(s), mentions...)
			}
			run("until test -e began; do sleep 0.1; done; systemctl reload cdcwatch || echo refused", "refused")
			s.finding(model.ReloadFailed, "config", "try again")
			run("systemctl stop --no-block cdcwatch; until journalctl -u cdcwatch | grep 'stopping, once'; do sleep 0.1; done")
			run("touch go; systemctl stop cdcwatch; test -e ended; systemctl start cdcwatch")

			s.switchAnd(s.a, moveSteps[1], func() { run("systemctl stop --no-block cdcwatch") })
			run("systemctl stop cdcwatch; systemctl show cdcwatch -p Result -p NRestarts", "Result=success", "NRestarts=0")
			s.check(connector.WaitStreaming(s.ctx, s.a))
			s.whole(connector)
		})
	}
}

// builder makes cdcwatch in a folder, and returns what installs it from there.
type builder func(s *stage, dir string) (install func(*stage, *lab.Machine))

// installedStage builds before the stage's time limit begins: with a cold cache that alone takes minutes.
func installedStage(t *testing.T, build builder) (*stage, *lab.Machine) {
	t.Parallel()
	installOn := build(&stage{T: t, ctx: t.Context()}, t.TempDir())
	s := stageIn(t, shared.Lab, lab.ClusterOptions{})
	machine := must(lab.Boot(s.ctx, os.Stderr))(s)
	t.Cleanup(machine.Close)
	installOn(s, machine)
	return s, machine
}

func buildDeb(s *stage, dir string) func(*stage, *lab.Machine) {
	s.check(lab.Dist(s.ctx, dir, "1.0.0"))
	return func(s *stage, machine *lab.Machine) {
		s.check(machine.Copy(s.ctx, must(filepath.Glob(filepath.Join(dir, "*.deb")))(s)[0], "/tmp/cdcwatch.deb"))
		must(machine.Run(s.ctx, "dpkg --install /tmp/cdcwatch.deb"))(s)
	}
}

// buildClone builds what is committed.
func buildClone(s *stage, dir string) func(*stage, *lab.Machine) {
	must(install.Program{Path: "git"}.Run(s.ctx, dir, "clone", "file://"+must(lab.Checkout(s.ctx))(s), "."))(s)
	must(install.Program{Path: "make"}.Run(s.ctx, dir, "build"))(s)
	return func(s *stage, machine *lab.Machine) {
		s.check(machine.InstallFrom(s.ctx, dir, filepath.Join(dir, "bin/cdcwatch")))
	}
}
