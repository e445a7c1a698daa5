package install

import (
	"context"
	"path/filepath"
)

// Promtool returns the checker of Debian's Prometheus.
func (c *Cache) Promtool(ctx context.Context) (Program, error) {
	return c.debianProgram(ctx, "prometheus", "promtool")
}

// Prometheus returns Debian's server.
func (c *Cache) Prometheus(ctx context.Context) (Program, error) {
	return c.debianProgram(ctx, "prometheus", "prometheus")
}

// MySQLExporter returns Debian's mysqld_exporter.
func (c *Cache) MySQLExporter(ctx context.Context) (Program, error) {
	return c.debianProgram(ctx, "prometheus-mysqld-exporter", "prometheus-mysqld-exporter")
}

func (c *Cache) debianProgram(ctx context.Context, inPackage, name string) (Program, error) {
	root, err := c.debian(ctx, inPackage, inPackage)
	return Program{Path: filepath.Join(root, "usr", "bin", name)}, err
}
