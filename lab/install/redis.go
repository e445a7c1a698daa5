package install

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"
)

// Redis returns a server: "debian" for Debian's, a conda-forge version such as 7.4.7, or one such as
// valkey-9.1.0. With no version it takes Redis 8, or without micromamba Debian's.
func (c *Cache) Redis(ctx context.Context, version string) (Program, error) {
	if _, hasMicromamba := onPath("micromamba"); version == "debian" || version == "" && !hasMicromamba {
		root, err := c.debian(ctx, "redis", "redis-server", "redis-tools")
		return Program{Path: filepath.Join(root, "usr", "bin", "redis-server"), Env: []string{libraryPath(root)}}, err
	}
	name := "redis-server"
	version, valkey := strings.CutPrefix(cmp.Or(version, "8.8.0"), "valkey-")
	if valkey {
		name = "valkey-server"
	}
	prefix, err := c.conda(ctx, name+"-"+version, micromambaRemedy, name+"="+version)
	return Program{Path: filepath.Join(prefix, "bin", name)}, err
}

// RedisPy returns a Python that has redis-py.
func (c *Cache) RedisPy(ctx context.Context) (Program, error) {
	prefix, err := c.conda(ctx, "redis-py-7.4.0", micromambaRemedy, "python=3.12", "redis-py=7.4.0")
	return Program{Path: filepath.Join(prefix, "bin", "python")}, err
}

// Lettuce returns the class path of Lettuce.
func (c *Cache) Lettuce(ctx context.Context) (string, error) {
	dir, err := c.Jars(ctx, "lettuce-6.8.1", Artifact{Group: "io.lettuce", Name: "lettuce-core", Version: "6.8.1.RELEASE"})
	return filepath.Join(dir, "lib", "*"), err
}
