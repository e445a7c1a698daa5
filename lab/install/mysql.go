package install

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// MariaDB stands for MariaDB where a MySQL version is asked for.
const MariaDB = "mariadb"

const (
	defaultMySQL     = "8.0.33"
	micromambaRemedy = "conda install --channel conda-forge micromamba"
)

// Server is an installed mysqld or mariadbd.
type Server struct {
	Program
	// Base is the installation's prefix.
	Base string
	// Version is the full number, such as 8.0.33.
	Version      string
	Major, Minor int
	MariaDB      bool
}

// MySQL returns a server of the given conda-forge version, or MariaDB. With no version it takes
// the server on PATH, else MySQL 8.0, else, without micromamba, Debian's MariaDB.
func (c *Cache) MySQL(ctx context.Context, version string) (Server, error) {
	if version == "" {
		if program, found := onPath("mysqld"); found {
			return describe(ctx, program)
		}
		version = defaultServer()
	}
	if version == MariaDB {
		return c.mariaDB(ctx)
	}
	spec := "mysql-server=" + version
	if strings.HasPrefix(version, "5.") {
		spec = "mysql=" + version // the package was split in 8.0
	}
	prefix, err := c.conda(ctx, "mysql-"+version, micromambaRemedy, spec)
	if err != nil {
		return Server{}, err
	}
	return describe(ctx, Program{Path: filepath.Join(prefix, "bin", "mysqld")})
}

func defaultServer() string {
	_, hasMariaDB := onPath("mariadbd")
	_, hasMicromamba := onPath("micromamba")
	if hasMariaDB || !hasMicromamba {
		return MariaDB
	}
	return defaultMySQL
}

func (c *Cache) mariaDB(ctx context.Context) (Server, error) {
	// A user's PATH on Debian lacks /usr/sbin.
	for _, name := range []string{"mariadbd", "/usr/sbin/mariadbd"} {
		if program, found := onPath(name); found {
			return describe(ctx, program)
		}
	}
	root, err := c.debian(ctx, MariaDB, "mariadb-server")
	if err != nil {
		return Server{}, err
	}
	return describe(ctx, Program{Path: filepath.Join(root, "usr", "sbin", "mariadbd"), Env: []string{libraryPath(root)}})
}

func describe(ctx context.Context, program Program) (Server, error) {
	output, err := program.Run(ctx, "", "--no-defaults", "--version")
	if err != nil {
		return Server{}, err
	}
	match := regexp.MustCompile(`Ver ((\d+)\.(\d+)\.\d+)`).FindStringSubmatch(output)
	if match == nil {
		return Server{}, fmt.Errorf("%s names no version in %q", program.Path, output)
	}
	path, err := filepath.EvalSymlinks(program.Path)
	if err != nil {
		return Server{}, err
	}
	server := Server{
		Program: program,
		Base:    filepath.Dir(filepath.Dir(path)),
		Version: match[1],
		MariaDB: strings.Contains(output, "MariaDB"),
	}
	server.Major, _ = strconv.Atoi(match[2])
	server.Minor, _ = strconv.Atoi(match[3])
	return server, nil
}

// Clients returns the folder of a mysql and a mysqlbinlog that suit a server.
func (c *Cache) Clients(ctx context.Context, server Server) (string, error) {
	if beside := filepath.Join(server.Base, "bin"); exists(filepath.Join(beside, "mysqlbinlog")) {
		return beside, nil
	}
	prefix, err := c.conda(ctx, "mysql-client-"+server.Version, micromambaRemedy, "mysql-client="+server.Version)
	return filepath.Join(prefix, "bin"), err
}
