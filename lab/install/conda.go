package install

import (
	"context"
	"fmt"
	"strings"
)

// conda returns the prefix of an environment with the given conda-forge packages.
// The remedy is the command to print where there is no micromamba.
func (c *Cache) conda(ctx context.Context, name, remedy string, packages ...string) (string, error) {
	return c.Ensure(ctx, name, func(dir string) error {
		micromamba, found := onPath("micromamba")
		if !found {
			return fmt.Errorf("%s is missing, and so is micromamba, which would install it; run:\n\t%s",
				strings.Join(packages, " "), remedy)
		}
		args := []string{"create", "--yes", "--quiet", "--prefix", dir, "--channel", "conda-forge", "--override-channels"}
		_, err := micromamba.Run(ctx, c.dir, append(args, packages...)...)
		return err
	})
}
