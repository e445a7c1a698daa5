package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"cdcwatch/lab/install"
)

const (
	// sshUser exists only in the sshd's namespaces, where it stands for whoever runs the lab.
	sshUser = "mha"
	// isolate gives sshd a passwd of its own, and a user other than root, as whom it would need
	// an account and a folder of the system's.
	isolate = `mount --bind "$0" /etc/passwd && exec unshare --map-user=1000 --map-group=1000 "$@"`
)

// startSSHD runs a throw-away sshd on the addresses of the cluster's hosts. It puts an ssh and an scp
// that can log in to it into dir. Sessions get the variables in env.
func (c *Cluster) startSSHD(ctx context.Context, dir string, env []string) (*process, error) {
	ssh, err := c.lab.cache.SSH(ctx)
	if err != nil {
		return nil, err
	}
	in := func(name string) string { return filepath.Join(dir, name) }
	for _, key := range []string{"host_key", "user_key"} {
		if _, err := ssh.Keygen.Run(ctx, dir, "-q", "-t", "ed25519", "-N", "", "-f", key); err != nil {
			return nil, err
		}
	}
	err = errors.Join(
		replaceFile(in("passwd"), fmt.Sprintf("%s:x:1000:1000::%s:/bin/sh\n", sshUser, dir)),
		replaceFile(in("sshd_config"), c.sshdConfig(dir, env)),
		replaceFile(in("ssh_config"), sshConfig(dir)),
		writeWrapper(in("ssh"), ssh.Client, "-F", in("ssh_config")),
		writeWrapper(in("scp"), ssh.Copy, "-S", in("ssh")),
	)
	if err != nil {
		return nil, err
	}
	sshd, err := startProcess("sshd", in("sshd.log"), install.Program{Path: "unshare", Env: ssh.Server.Env},
		"--map-root-user", "--mount", "sh", "-c", isolate, in("passwd"), ssh.Server.Path, "-D", "-e", "-f", in("sshd_config"))
	if err != nil {
		return nil, err
	}
	err = sshd.waitReady(ctx, func() error {
		_, err := install.Program{Path: in("ssh")}.Run(ctx, "", sshUser+"@"+c.Hosts[0].IP, "true")
		return err
	})
	if err != nil {
		sshd.kill()
		return nil, err
	}
	return sshd, nil
}

func (c *Cluster) sshdConfig(dir string, env []string) string {
	config := fmt.Sprintf(`HostKey %[1]s/host_key
AuthorizedKeysFile %[1]s/user_key.pub
AuthenticationMethods publickey
DisableForwarding yes
PidFile none
StrictModes no
UsePAM no
Subsystem sftp internal-sftp
SetEnv %[2]s
`, dir, shellWords(env))
	for _, host := range c.Hosts {
		config += "ListenAddress " + net.JoinHostPort(host.IP, strconv.Itoa(sshPort)) + "\n"
	}
	return config
}

// sshConfig keeps the client away from the user's own keys, agent and known hosts.
func sshConfig(dir string) string {
	return fmt.Sprintf(`Port %d
IdentityFile %s/user_key
IdentitiesOnly yes
IdentityAgent none
BatchMode yes
StrictHostKeyChecking no
UserKnownHostsFile /dev/null
LogLevel ERROR
KexAlgorithms curve25519-sha256
`, sshPort, dir)
}

// writeWrapper writes a script that runs a program with some arguments before its own.
func writeWrapper(path string, program install.Program, args ...string) error {
	command := shellWords(slices.Concat(program.Env, []string{program.Path}, args))
	return os.WriteFile(path, []byte("#!/bin/sh\nexec env "+command+` "$@"`+"\n"), 0o700)
}

// shellWords quotes words for a shell, whose rules sshd's config shares.
func shellWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}
