package lab

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"cdcwatch/lab/install"
)

// dialect hides how MySQL 5.7 to 9 and MariaDB differ in options and statements.
type dialect struct{ install.Server }

// modern tells the servers that lack MASTER and SLAVE statements and native passwords.
func (d dialect) modern() bool {
	return !d.MariaDB && (d.Major > 8 || d.Major == 8 && d.Minor >= 4)
}

// spell takes a replication statement in the old words, which all but modern servers know.
func (d dialect) spell(statement string) string {
	if !d.modern() {
		return statement
	}
	return strings.NewReplacer(
		"SHOW MASTER STATUS", "SHOW BINARY LOG STATUS",
		"CHANGE MASTER", "CHANGE REPLICATION SOURCE",
		"MASTER_", "SOURCE_",
		"SLAVE", "REPLICA",
	).Replace(statement)
}

// oldColumnName lets callers read the status of every server by one set of names.
func oldColumnName(name string) string {
	return strings.NewReplacer("Source", "Master", "Replica_", "Slave_").Replace(name)
}

// account is a user with its global privileges.
type account struct{ user, password, privileges string }

// create returns statements that may be run again.
func (d dialect) create(a account) []string {
	method := "WITH mysql_native_password "
	if d.MariaDB || d.modern() {
		method = ""
	}
	grant := fmt.Sprintf("GRANT %s ON *.* TO '%s'@'%%'", a.privileges, a.user)
	if a.user == rootUser {
		grant += " WITH GRANT OPTION"
	}
	return []string{fmt.Sprintf("CREATE USER IF NOT EXISTS '%s'@'%%' IDENTIFIED %sBY '%s'", a.user, method, a.password), grant}
}

// statusPrivileges allow reading a server's binlog position and replication status.
func (d dialect) statusPrivileges() string {
	if d.MariaDB {
		return "REPLICATION CLIENT, SLAVE MONITOR"
	}
	return "REPLICATION CLIENT"
}

// storageArgs make a small server that does not wait for the disk. Every commit still reaches
// the kernel, so it survives kill -9.
func (d dialect) storageArgs(dataDir string) []string {
	args := []string{
		"--no-defaults", "--basedir=" + d.Base, "--datadir=" + dataDir,
		"--innodb-buffer-pool-size=16M", "--innodb-flush-log-at-trx-commit=2", "--innodb-doublewrite=0",
		"--innodb-use-native-aio=0", "--sync-binlog=0",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--user=root")
	}
	switch {
	case d.MariaDB:
		return append(args, "--innodb-log-file-size=8M", "--debug-no-sync")
	case d.Major == 5:
		return append(args, "--innodb-log-file-size=8M", "--innodb-flush-method=nosync",
			"--lc-messages-dir="+filepath.Join(d.Base, "share", "mysql"))
	}
	return append(args, "--loose-innodb-redo-log-capacity=8M", "--innodb-flush-method=nosync", "--loose-mysqlx=OFF")
}

// replicationArgs set a server up as a member of an MHA cluster.
func (d dialect) replicationArgs(gtid bool) []string {
	args := []string{
		"--log-bin=mysql-bin", "--relay-log=relay-bin", "--binlog-format=ROW", "--log-slave-updates=ON",
		"--relay-log-recovery=ON", "--relay-log-purge=OFF",
	}
	if d.MariaDB {
		return args
	}
	if d.Major == 5 {
		args = append(args, "--master-info-repository=TABLE", "--relay-log-info-repository=TABLE")
	}
	if !gtid && d.Major == 8 {
		// Hosts are compared by the position that they have applied, which parallel workers blur.
		args = append(args, "--replica-parallel-workers=0")
	}
	// The default differs between versions.
	return append(args, "--gtid-mode="+onOff(gtid), "--enforce-gtid-consistency=ON")
}

// noReplicationArg starts a replica with its threads stopped.
func (d dialect) noReplicationArg() string {
	return strings.ToLower(d.spell("--SKIP-SLAVE-START"))
}

// dataTemplate returns an initialised data directory for hosts to copy.
func (d dialect) dataTemplate(ctx context.Context, cache *install.Cache) (string, error) {
	return cache.Ensure(ctx, filepath.Base(d.Path)+"-"+d.Version+"-data", func(dir string) error {
		program, option := d.Program, "--initialize-insecure"
		if d.MariaDB {
			program.Path, option = filepath.Join(d.Base, "bin", "mariadb-install-db"), "--skip-test-db"
		}
		if _, err := program.Run(ctx, "", append(d.storageArgs(dir), option)...); err != nil {
			return err
		}
		// Without this file each copy makes up a server_uuid of its own.
		return os.RemoveAll(filepath.Join(dir, "auto.cnf"))
	})
}
