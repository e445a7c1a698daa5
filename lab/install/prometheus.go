package install

import (
	"context"
	"path/filepath"
)

// Promtool returns the checker of Debian's Prometheus.
func (c *Cache) Promtool(ctx context.Context) (Program, error) {
	root, err := c.debian(ctx, "prometheus", "prometheus")
	return Program{Path: filepath.Join(root, "usr/bin/promtool")}, err
}
