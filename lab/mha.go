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
	parts   closers
}

// StartMHA starts masterha_manager and waits until it watches the master. It ends by itself after
// one failover. It needs MySQL 5.7 or 8.0. Without GTID it reaches every host by ssh, a killed one
// too, so it saves what only the dead master had logged.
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
func (m *MHA) WaitFailover(ctx context.Context) error {
	err := m.process.wait(ctx)
	if m.process.exited() {
		m.Stop() // the next run's sshd needs the port
	}
	return err
}

// Stop ends the manager, if it still runs.
func (m *MHA) Stop() { m.parts.close() }

// Log returns what MHA has logged.
func (m *MHA) Log() string { return m.process.log() }

// MHASwitch runs MHA's online switch, after which the old master is a replica. Its hook kills the
// old master's sessions, and with GTID Debezium's dump threads too. No manager may be running.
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
	if server := c.lab.programs.server; server.MariaDB || server.modern() {
		return nil, errors.New("MHA 0.58 needs MySQL 5.7 or 8.0: set LAB_MYSQL=8.0")
	}
	installed, err := c.lab.cache.MHA(ctx)
	if err != nil {
		return nil, err
	}
	// In a new folder MHA does not know of an earlier failover, which would make it refuse the next.
	m := &MHA{dir: filepath.Join(c.dir, fmt.Sprintf("mha-%d", c.lab.serial.Add(1)))}
	c.parts.add(m.Stop)
	if err := m.start(ctx, c, choose(installed), args); err != nil {
		m.Stop()
		return nil, err
	}
	return m, nil
}

func (m *MHA) start(ctx context.Context, c *Cluster, program install.Program, args []string) (err error) {
	if err := m.hooks.serve(c.serveHook); err != nil {
		return err
	}
	m.parts.add(m.hooks.Close)
	config := filepath.Join(m.dir, "app.cnf")
	err = errors.Join(
		os.Mkdir(m.dir, 0o700),
		replaceFile(config, c.mhaConfig(m.dir)),
		os.WriteFile(filepath.Join(m.dir, "hook"), []byte(hookScript(m.hooks.URL, c.MHAHook)), 0o700),
	)
	if err != nil {
		return err
	}
	path := strings.Join([]string{m.dir, filepath.Dir(program.Path), os.Getenv("PATH")}, ":")
	program.Env = slices.Concat(program.Env, []string{"PATH=" + path})
	if c.gtid {
		// MHA tries ssh even where it can do without.
		err = os.WriteFile(filepath.Join(m.dir, "ssh"), []byte("#!/bin/sh\nexit 255\n"), 0o700)
	} else {
		err = m.equipNodes(ctx, c, program.Env)
	}
	if err != nil {
		return err
	}
	m.process, err = startProcess(filepath.Base(program.Path), filepath.Join(m.dir, "log"), program,
		append(args, "--conf="+config, "--global_conf="+config)...)
	if err == nil {
		m.parts.add(m.process.kill)
	}
	return err
}

// equipNodes provides what MHA needs without GTID to carry logs from one host to another and apply them.
func (m *MHA) equipNodes(ctx context.Context, c *Cluster, env []string) error {
	clients, err := c.lab.cache.Clients(ctx, c.lab.programs.server.Server)
	if err != nil {
		return err
	}
	for _, name := range []string{"mysql", "mysqlbinlog"} {
		if err := writeWrapper(filepath.Join(m.dir, name), install.Program{Path: filepath.Join(clients, name)}, "--no-defaults"); err != nil {
			return err
		}
	}
	sshd, err := c.startSSHD(ctx, m.dir, env)
	if err == nil {
		m.parts.add(sshd.kill)
	}
	return err
}

// mhaConfig lists the live hosts only, as MHA will not start with a dead one.
func (c *Cluster) mhaConfig(dir string) string {
	config := fmt.Sprintf(`[server default]
user=%s
password=%s
repl_user=%s
repl_password=%s
ssh_user=%s
ssh_port=%d
ping_interval=1
manager_workdir=%[7]s
master_ip_failover_script=%[7]s/hook failover
master_ip_online_change_script=%[7]s/hook online
`, rootUser, rootPassword, replicationUser, replicationPassword, sshUser, sshPort, dir)
	if len(c.MHAHook) > 0 {
		config += "report_script=" + strings.Join(c.MHAHook, " ") + "\n"
	}
	for _, host := range c.liveHosts() {
		// With one work folder for all, MHA would copy a file onto itself.
		config += fmt.Sprintf("[server%d]\nhostname=%s\nport=%d\nmaster_binlog_dir=%s\nremote_workdir=%s\n",
			host.ServerID, host.IP, c.Port, host.dataDir(), filepath.Join(dir, host.IP))
	}
	return config
}
