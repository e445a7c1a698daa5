package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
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
	downloads, state := filepath.Join(root, "downloads"), filepath.Join(root, "apt")
	if err := errors.Join(os.MkdirAll(downloads, 0o755), os.MkdirAll(filepath.Join(state, "partial"), 0o755)); err != nil {
		return err
	}
	// The system's lists may be missing or name versions that are gone, and only root can renew them.
	apt := func(args ...string) (string, error) {
		return Program{Path: "apt-get", Env: []string{"LC_ALL=C"}}.Run(ctx, downloads, append([]string{"-o", "Dir::State::Lists=" + state, "-o", "Dir::Cache=" + state}, args...)...)
	}
	_, stale := apt("update") // a source that fails may not be needed
	plan, err := apt(append([]string{"install", "--simulate", "--no-install-recommends"}, packages...)...)
	if err != nil {
		return errors.Join(stale, err)
	}
	if _, err := apt(slices.Concat([]string{"download"}, packages, newPackages(plan))...); err != nil {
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
	return errors.Join(os.RemoveAll(downloads), os.RemoveAll(state))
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

// libraryPath includes PulseAudio's own folder, which its library names by an absolute path.
func libraryPath(root string) string {
	return searchPath("LD_LIBRARY_PATH", root, "usr/lib/*-linux-gnu*", "usr/lib/*-linux-gnu*/pulseaudio", "lib/*-linux-gnu*")
}
