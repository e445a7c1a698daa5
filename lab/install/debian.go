package install

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// debian unpacks Debian packages, and those of their dependencies that the system lacks, under
// one root folder. Nothing is installed: no package script runs.
func (c *Cache) debian(ctx context.Context, name string, packages ...string) (string, error) {
	return c.Ensure(ctx, name, func(root string) error {
		if err := unpackDebian(ctx, root, packages); err != nil {
			return fmt.Errorf("%w\nto install it yourself, run:\n\tsudo apt-get update && sudo apt-get install %s",
				err, strings.Join(packages, " "))
		}
		return nil
	})
}

func unpackDebian(ctx context.Context, root string, packages []string) error {
	apt := Program{Path: "apt-get", Env: []string{"LC_ALL=C"}}
	plan, err := apt.Run(ctx, "", append([]string{"install", "--simulate", "--no-install-recommends"}, packages...)...)
	if err != nil {
		return err
	}
	downloads := filepath.Join(root, "downloads")
	if err := os.MkdirAll(downloads, 0o755); err != nil {
		return err
	}
	args := append(append([]string{"download"}, packages...), newPackages(plan)...)
	if _, err := apt.Run(ctx, downloads, args...); err != nil {
		return err
	}
	archives, err := os.ReadDir(downloads)
	if err != nil {
		return err
	}
	for _, archive := range archives {
		if _, err := (Program{Path: "dpkg"}).Run(ctx, downloads, "--extract", archive.Name(), root); err != nil {
			return err
		}
	}
	return os.RemoveAll(downloads)
}

// newPackages reads apt's plan. It leaves out upgrades, which read "Inst name [old] (new)".
func newPackages(plan string) []string {
	var names []string
	for line := range strings.Lines(plan) {
		words := strings.Fields(line)
		if len(words) > 2 && words[0] == "Inst" && strings.HasPrefix(words[2], "(") {
			names = append(names, words[1])
		}
	}
	return names
}

// searchPath makes an environment entry that lists the folders under root that match the patterns.
func searchPath(variable, root string, patterns ...string) string {
	var dirs []string
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(filepath.Join(root, pattern)) // fails only on a malformed pattern
		dirs = append(dirs, matches...)
	}
	return variable + "=" + strings.Join(dirs, ":")
}

func libraryPath(root string) string {
	return searchPath("LD_LIBRARY_PATH", root, "usr/lib/*-linux-gnu*", "lib/*-linux-gnu*")
}
