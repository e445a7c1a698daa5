package lab

import (
	"context"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"strings"
	"time"
)

const lastKafkaWithZooKeeper = "3.9"

func (l *Lab) startZooKeeper(ctx context.Context) error {
	server, err := l.newJavaServer("zookeeper")
	if err != nil {
		return err
	}
	ip, port, _ := strings.Cut(l.kafka.controller, ":")
	config := filepath.Join(server.dir, "zoo.cfg")
	err = replaceFile(config, fmt.Sprintf(`clientPortAddress=%s
clientPort=%s
dataDir=%s
tickTime=500
forceSync=no
preAllocSize=1024
admin.enableServer=false
4lw.commands.whitelist=dump
`, ip, port, server.dir))
	if err != nil {
		return err
	}
	if err := server.launch(l.programs.brokerJars, "org.apache.zookeeper.server.ZooKeeperServerMain", config); err != nil {
		return err
	}
	return server.current().waitReady(ctx, func() error {
		_, err := l.zooKeeperSessions(ctx)
		return err
	})
}

// zooKeeperSessions returns ZooKeeper's listing of its sessions and their nodes.
func (l *Lab) zooKeeperSessions(ctx context.Context) (string, error) {
	conn, err := dialBriefly(ctx, l.kafka.controller)
	if err != nil {
		return "", err
	}
	defer func() { _ = conn.Close() }()
	if _, err := io.WriteString(conn, "dump"); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(conn)
	if err == nil && !strings.Contains(string(answer), "Sessions with Ephemerals") {
		err = fmt.Errorf("ZooKeeper says %q", answer)
	}
	return string(answer), err
}

// waitUnregistered waits out the session of a killed broker, as a new one that finds it exits.
func (b *Broker) waitUnregistered(ctx context.Context) error {
	return Until(ctx, "ZooKeeper to forget "+b.server.name, func() (bool, error) {
		sessions, err := b.lab.zooKeeperSessions(ctx)
		return err == nil && !strings.Contains(sessions, fmt.Sprintf("/brokers/ids/%d\n", b.ID)), err
	})
}

// dialBriefly opens a connection for one request.
func dialBriefly(ctx context.Context, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err == nil {
		_ = conn.SetDeadline(time.Now().Add(15 * time.Second)) // fails only on a closed connection
	}
	return conn, err
}
