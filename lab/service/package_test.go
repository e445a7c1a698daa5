//go:build lab && full

package service

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"cdcwatch/lab"
)

func TestPackages(t *testing.T) {
	t.Parallel()
	next := t.TempDir()
	if err := lab.Dist(t.Context(), next, "1.0.1"); err != nil {
		t.Fatal(err)
	}
	// rpm's database knows none of a Debian machine's packages.
	for format, tool := range map[string]struct{ install, remove string }{
		"deb": {"dpkg --install", "dpkg --purge"},
		"rpm": {"rpm --upgrade --nodeps", "rpm --erase"},
	} {
		t.Run(format, func(t *testing.T) {
			h := boot(t)
			install := func(dist string) {
				t.Helper()
				files, _ := filepath.Glob(filepath.Join(dist, "*."+format))
				if len(files) != 1 {
					t.Fatalf("got the packages %v, want one", files)
				}
				sums, err := os.ReadFile(filepath.Join(dist, "SHA256SUMS"))
				h.check(err)
				name := filepath.Base(files[0])
				h.put("/tmp/SHA256SUMS", string(sums))
				h.check(h.Copy(h.ctx, files[0], "/tmp/"+name))
				h.sh("cd /tmp; sha256sum --check --ignore-missing SHA256SUMS; " + tool.install + " " + name)
			}
			install(built.dist)
			h.want("ActiveState", "inactive")
			h.want("UnitFileState", "disabled")
			h.sh("stat -c '%n %U:%G %a' /etc/cdcwatch "+configPath, "/etc/cdcwatch root:cdcwatch 750", "yaml root:cdcwatch 640")
			h.fails("ldd /usr/bin/cdcwatch", "not a dynamic executable")
			h.sh("bash -c '. /usr/share/bash-completion/completions/cdcwatch; complete -p cdcwatch'")
			h.fails("systemctl start cdcwatch") // the config that it ships watches nothing

			h.put("/tmp/pass", "secret")
			h.sh(fmt.Sprintf("cat /tmp/pass | cdcwatch init --connect %s --mysql %s --password-file - --dns %s --listen %s", h.connect, lab.FreeAddress(), lab.FreeAddress(), h.listen))
			h.sh("systemctl enable --now cdcwatch; cdcwatch status; stat -c %a:%U:%G /etc/cdcwatch/mysql.pass | grep -x 640:root:cdcwatch")
			config := h.sh("cat "+configPath, "mysql.pass")
			pid := h.property("MainPID")
			install(next)
			h.want("ActiveState", "active")
			h.want("UnitFileState", "enabled")
			if h.property("MainPID") == pid {
				t.Error("the upgrade left the old daemon running")
			}
			h.sh("cat "+configPath, config)

			h.sh(tool.remove + " cdcwatch; test -s /var/lib/cdcwatch/state.db; test ! -L /etc/systemd/system/multi-user.target.wants/cdcwatch.service")
			h.want("ActiveState", "inactive")
			h.want("LoadState", "not-found")
		})
	}
}
