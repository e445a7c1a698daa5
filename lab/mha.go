package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cdcwatch/lab/install"
)

// MHA is a run of one of MHA's programs on a cluster. Its hooks move the master name and keep
// Cluster.Master right. They leave the replica name alone.
type MHA struct {
	dir     string
	hooks   httpServer
	process *process
}

// StartMHA starts masterha_manager and waits until it watches the master. It ends by itself after
// one failover. It needs GTID, and MySQL 5.7 or 8.0.
func (c *Cluster) StartMHA(ctx context.Context) (*MHA, error) {
	m, err := c.runMHA(ctx, func(mha install.MHA) install.Program { return mha.Manager })
	if err != nil {
		return nil, err
	}
	err = m.process.waitReady(ctx, func() error {
		health, err := os.ReadFile(filepath.Join(m.dir, "app.master_status.health"))
		if err == nil && !strings.Contains(string(health), "PING_OK") {
			return fmt.Errorf("its status is %q", health)
		}
		return err
	})
	if err != nil {
		m.Stop()
		return nil, err
	}
	return m, nil
}

// WaitFailover waits until the manager has finished a failover and ended.
func (m *MHA) WaitFailover(ctx context.Context) error { return m.process.wait(ctx) }

// Stop ends the manager, if it still runs.
func (m *MHA) Stop() {
	m.process.kill()
	m.hooks.Close()
}

// Log returns what MHA has logged.
func (m *MHA) Log() string { return m.process.log() }

// MHASwitch runs MHA's online switch, after which the old master is a replica. Its hook kills the
// old master's sessions, Debezium's dump threads among them. No manager may be running.
func (c *Cluster) MHASwitch(ctx context.Context, to *Host) error {
	m, err := c.runMHA(ctx, func(mha install.MHA) install.Program { return mha.MasterSwitch },
		"--master_state=alive", "--interactive=0", "--orig_master_is_new_slave",
		"--new_master_host="+to.IP, fmt.Sprintf("--new_master_port=%d", c.Port),
		// On a busy machine a healthy replica can be a second behind, which MHA would refuse.
		"--running_updates_limit=10")
	if err != nil {
		return err
	}
	defer m.Stop()
	old := c.Master()
	if err := m.process.wait(ctx); err != nil {
		return err
	}
	old.setHandover(nil)
	return nil
}

func (c *Cluster) runMHA(ctx context.Context, choose func(install.MHA) install.Program, args ...string) (*MHA, error) {
	if server := c.lab.programs.server; !c.gtid || server.MariaDB || server.modern() {
		return nil, errors.New("MHA 0.58 without ssh needs GTID, and MySQL 5.7 or 8.0: set LAB_MYSQL=8.0")
	}
	installed, err := c.lab.cache.MHA(ctx)
	if err != nil {
		return nil, err
	}
	// In a new folder MHA does not know of an earlier failover, which would make it refuse the next.
	m := &MHA{dir: filepath.Join(c.dir, fmt.Sprintf("mha-%d", c.lab.serial.Add(1)))}
	if err := m.hooks.serve(c.serveHook); err != nil {
		return nil, err
	}
	c.parts.add(m.hooks.Close)
	config := filepath.Join(m.dir, "app.cnf")
	err = errors.Join(
		os.Mkdir(m.dir, 0o700),
		replaceFile(config, c.mhaConfig(m.dir)),
		os.WriteFile(filepath.Join(m.dir, "hook"), []byte(hookScript(m.hooks.URL)), 0o700),
		// MHA tries ssh even where it can do without, and must not reach this machine's sshd.
		os.WriteFile(filepath.Join(m.dir, "ssh"), []byte("#!/bin/sh\nexit 255\n"), 0o700),
	)
	if err != nil {
		return nil, err
	}
	program := choose(installed)
	path := strings.Join([]string{m.dir, filepath.Dir(program.Path), os.Getenv("PATH")}, ":")
	program.Env = slices.Concat(program.Env, []string{"PATH=" + path})
	m.process, err = startProcess(filepath.Base(program.Path), filepath.Join(m.dir, "log"), program,
		append(args, "--conf="+config, "--global_conf="+config)...)
	if err != nil {
		return nil, err
	}
	c.parts.add(m.Stop)
	return m, nil
}

// mhaConfig lists the live hosts only, as MHA will not start with a dead one.
func (c *Cluster) mhaConfig(dir string) string {
	config := fmt.Sprintf(`[server default]
user=%s
password=%s
repl_user=%s
repl_password=%s
ping_interval=1
manager_workdir=%[5]s
remote_workdir=%[5]s
master_ip_failover_script=%[5]s/hook failover
master_ip_online_change_script=%[5]s/hook online
`, rootUser, rootPassword, replicationUser, replicationPassword, dir)
	for _, host := range c.liveHosts() {
		config += fmt.Sprintf("[server%d]\nhostname=%s\nport=%d\n", host.ServerID, host.IP, c.Port)
	}
	return config
}
