package install

import (
	"context"
	"os"
	"path/filepath"
	"strings"
)

// MHA is an installed MHA manager.
type MHA struct{ Manager, MasterSwitch Program }

// MHA returns the MHA on PATH or else Debian's, made to run on a current Perl.
func (c *Cache) MHA(ctx context.Context) (MHA, error) {
	modules, libraries := "PERL5LIB="+os.Getenv("PERL5LIB"), "LD_LIBRARY_PATH="+os.Getenv("LD_LIBRARY_PATH")
	manager, found := onPath("masterha_manager")
	if !found {
		root, err := c.debian(ctx, "mha", "mha4mysql-manager", "mha4mysql-node")
		if err != nil {
			return MHA{}, err
		}
		manager.Path = filepath.Join(root, "usr", "bin", "masterha_manager")
		modules, libraries = searchPath("PERL5LIB", root, "usr/share/perl5", "usr/lib/*/perl5/*"), libraryPath(root)
	}
	mended, err := c.Ensure(ctx, "mha-mended", func(dir string) error {
		return mendMHA(ctx, Program{Path: "perl", Env: []string{modules, libraries}}, dir)
	})
	if err != nil {
		return MHA{}, err
	}
	manager.Env = []string{strings.Replace(modules, "=", "="+mended+":", 1), libraries}
	masterSwitch := Program{Path: filepath.Join(filepath.Dir(manager.Path), "masterha_master_switch"), Env: manager.Env}
	return MHA{manager, masterSwitch}, nil
}

// mendMHA puts a changed copy of one module into dir. MHA 0.58 makes all warnings fatal, and newer
// Perls warn about a spare argument where it parses the server's version.
func mendMHA(ctx context.Context, perl Program, dir string) error {
	const module = "MHA/NodeUtil.pm"
	perl.Env = append(perl.Env, "LC_ALL=C") // a locale warning would spoil the answer
	path, err := perl.Run(ctx, "", "-e", "require $ARGV[0]; print $INC{$ARGV[0]}", module)
	if err != nil {
		return err
	}
	source, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(dir, filepath.Dir(module)), 0o755); err != nil {
		return err
	}
	before, after, _ := strings.Cut(string(source), "use warnings")
	after = strings.Replace(after, ";", "; no warnings 'redundant';", 1)
	return os.WriteFile(filepath.Join(dir, module), []byte(before+"use warnings"+after), 0o644)
}
