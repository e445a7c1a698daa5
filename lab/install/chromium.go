package install

import (
	"context"
	"path/filepath"
)

// Chromium returns the machine's browser, or else Debian's.
func (c *Cache) Chromium(ctx context.Context) (Program, error) {
	if chromium, found := onPath("chromium"); found {
		return chromium, nil
	}
	root, err := c.debian(ctx, "chromium", "chromium", "chromium-common", "fontconfig-config", "fonts-dejavu-core")
	// Debian's /usr/bin/chromium is a script that looks under /usr/lib. Fontconfig looks under XDG_DATA_HOME too.
	return Program{
		Path: filepath.Join(root, "usr/lib/chromium/chromium"),
		Env:  []string{libraryPath(root), "FONTCONFIG_PATH=" + filepath.Join(root, "etc/fonts"), "XDG_DATA_HOME=" + filepath.Join(root, "usr/share")},
	}, err
}
