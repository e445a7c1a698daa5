package install

import (
	"context"
	"path/filepath"
)

// SSH is an unpacked OpenSSH.
type SSH struct{ Server, Client, Copy, Keygen Program }

// SSH returns Debian's OpenSSH. No package script runs, so the machine gets no ssh service.
func (c *Cache) SSH(ctx context.Context) (SSH, error) {
	root, err := c.debian(ctx, "openssh", "openssh-server", "openssh-client")
	if err != nil {
		return SSH{}, err
	}
	program := func(path string) Program {
		return Program{Path: filepath.Join(root, "usr", path), Env: []string{libraryPath(root)}}
	}
	return SSH{program("sbin/sshd"), program("bin/ssh"), program("bin/scp"), program("bin/ssh-keygen")}, nil
}
