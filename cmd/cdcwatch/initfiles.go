package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"cdcwatch/configs"
	"cdcwatch/monitor/model"
)

// setting matches a line that is neither blank nor a comment.
var setting = regexp.MustCompile(`(?m)^\s*[^#\s]`)

// folder is the config that init writes, and the files beside it.
type folder struct {
	path  string
	force bool
	// secrets holds those that have no file yet, by path.
	secrets map[string]string
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// lasting reports whether another process would find the same text at that path.
func lasting(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && path != "/dev/stdin" && !strings.Contains(path, "/fd/")
}

// claim fails if the config cannot be written, or must not be. One with only comments, as a package installs it, is added to.
func (f *folder) claim() (err error) {
	if f.path, err = filepath.Abs(f.path); err != nil {
		return err
	}
	if exists(f.path) {
		if !lasting(f.path) {
			return fmt.Errorf("%s is not a plain file; give one with --config", f.path)
		}
		if text, err := os.ReadFile(f.path); !f.force && (err != nil || setting.Match(text)) {
			return fmt.Errorf("%s exists; give another with --config, or replace it with --force", f.path)
		}
	}
	if err := writable(f.path); err != nil {
		return fmt.Errorf("the config cannot be written: %w; give another with --config", err)
	}
	return nil
}

func (f *folder) beside(name string) string { return filepath.Join(filepath.Dir(f.path), name) }

// own keeps the files of two configs in one folder apart.
func (f *folder) own(name string) string {
	if stem := strings.TrimSuffix(filepath.Base(f.path), filepath.Ext(f.path)); stem != "cdcwatch" {
		return stem + "-" + name
	}
	return name
}

// stateDir is empty for a service, which has the default.
func (f *folder) stateDir() string {
	if f.path == configs.SystemPath {
		return ""
	}
	return f.own("state")
}

// freeListen avoids the port of another daemon, which status would take for this one.
func (f *folder) freeListen(ctx context.Context) string {
	if old, err := configs.Load(f.path); err == nil {
		return old.Listen
	}
	host, port := model.SplitEndpoint(configs.DefaultListen)
	first, _ := strconv.Atoi(port)
	for i := range 100 {
		if address := net.JoinHostPort(host, strconv.Itoa(first+i)); listenable(ctx, address) == nil {
			return address
		}
	}
	return configs.DefaultListen
}

// keep notes a secret for write, and returns the name by which the config knows its file.
func (f *folder) keep(name, secret string) string {
	if f.secrets == nil {
		f.secrets = map[string]string{}
	}
	f.secrets[f.beside(f.own(name))] = secret
	return f.own(name)
}

// write makes the secrets' files and then the config.
func (f *folder) write(config []byte) error {
	if err := f.claim(); err != nil { // the questions may have taken a while
		return err
	}
	for path := range f.secrets {
		if exists(path) && !f.force {
			return fmt.Errorf("%s exists; leave the password out to use it, or replace it with --force", path)
		}
	}
	if err := os.MkdirAll(filepath.Dir(f.path), 0o755); err != nil {
		return err
	}
	for path, secret := range f.secrets {
		if err := f.writeSecret(path, secret); err != nil {
			return err
		}
	}
	// Written in place, a config keeps its owner and group, which a service relies on.
	if comments, err := os.ReadFile(f.path); err == nil && len(comments) > 0 && !f.force {
		config = append(append(comments, '\n'), config...)
	}
	return os.WriteFile(f.path, config, 0o644)
}

// writeSecret makes the file anew: one that is there may be readable by all, or a link. Only its owner can read it,
// and for the service the folder's group too. A folder of credentials would take systemd 251.
func (f *folder) writeSecret(path, line string) error {
	dir, err := os.Stat(filepath.Dir(path))
	if err != nil {
		return err
	}
	_ = os.Remove(path) // if it stays, the next step fails
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.WriteString(line + "\n"); f.path == configs.SystemPath {
		err = errors.Join(err, file.Chown(-1, int(dir.Sys().(*syscall.Stat_t).Gid)), file.Chmod(0o640))
	}
	return errors.Join(err, file.Close())
}

// absoluteTLS is nil unless TLS is wanted. Its paths hold from any folder.
func absoluteTLS(tls configs.TLS, wanted bool) *configs.TLS {
	for _, file := range []*string{&tls.CAFile, &tls.CertFile, &tls.KeyFile} {
		if absolute, err := filepath.Abs(*file); *file != "" && err == nil {
			*file, wanted = absolute, true
		}
	}
	if !wanted {
		return nil
	}
	return &tls
}
