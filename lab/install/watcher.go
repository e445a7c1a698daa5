package install

import (
	"context"
	"path/filepath"
)

// ConnectWatcher returns kafka-connect-watcher, from PyPI.
func (c *Cache) ConnectWatcher(ctx context.Context) (Program, error) {
	const name, version = "kafka-connect-watcher", "0.6.0"
	python, err := c.conda(ctx, "python-3.12", micromambaRemedy, "python=3.12")
	if err != nil {
		return Program{}, err
	}
	dir, err := c.Ensure(ctx, name+"-"+version, func(dir string) error {
		_, err := Program{Path: filepath.Join(python, "bin", "python")}.Run(ctx, "", "-m", "venv", dir)
		if err == nil {
			_, err = Program{Path: filepath.Join(dir, "bin", "pip")}.Run(ctx, "", "install", name+"=="+version)
		}
		return err
	})
	return Program{Path: filepath.Join(dir, "bin", name)}, err
}
