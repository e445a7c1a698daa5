package install

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
)

// Alertmanager returns Debian's, and the folder in which it must run.
// Debian compiles in the path of its templates, so a copy gets a relative path of the same length.
func (c *Cache) Alertmanager(ctx context.Context) (program Program, dir string, err error) {
	const name, compiled, relative = "prometheus-alertmanager", "/usr/share/prometheus/alertmanager", "usr//share/prometheus/alertmanager"
	root, err := c.debian(ctx, "alertmanager", name)
	if err != nil {
		return Program{}, "", err
	}
	relocated, err := c.Ensure(ctx, "alertmanager-relocated", func(dir string) error {
		binary, err := os.ReadFile(filepath.Join(root, "usr", "bin", name))
		if err != nil {
			return err
		}
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, name), bytes.ReplaceAll(binary, []byte(compiled), []byte(relative)), 0o755)
	})
	return Program{Path: filepath.Join(relocated, name), Env: []string{libraryPath(root)}}, root, err
}
