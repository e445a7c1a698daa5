package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// These are folders in a node's own. With the metadata log kept apart, either can be lost alone.
const (
	firstLogDir = "data"
	metadataDir = "metadata"
)

const identityFile = "meta.properties"

// LogDir is the broker's log.dirs.
func (b *Broker) LogDir() string { return *b.logDir.Load() }

func (b *Broker) partitionFolder(topic string, partition int) string {
	return filepath.Join(b.LogDir(), fmt.Sprintf("%s-%d", topic, partition))
}

// LosePartition removes a partition's folder from a broker that is down.
func (b *Broker) LosePartition(topic string, partition int) error {
	if err := b.mustBeDown(); err != nil {
		return err
	}
	folder := b.partitionFolder(topic, partition)
	if _, err := os.Stat(folder); err != nil {
		return err
	}
	return os.RemoveAll(folder)
}

// ChangeLogDir gives a broker that is down a new, formatted, empty log.dirs. The cluster's metadata
// survives, so topics that have no other replica come back as empty shells.
func (b *Broker) ChangeLogDir(context.Context) error {
	if err := b.mustBeDown(); err != nil {
		return err
	}
	// The directory keeps its id. With a new one, KRaft leaves the partitions without a leader
	// whenever it unfences the broker before it hears of their new directory.
	identity, err := os.ReadFile(filepath.Join(b.LogDir(), identityFile))
	if err != nil {
		return err
	}
	if err := b.newLogDir(); err != nil || b.lab.kafka.ZooKeeper {
		return err // with ZooKeeper the broker formats it by itself
	}
	return replaceFile(filepath.Join(b.LogDir(), identityFile), string(identity))
}

func (b *Broker) newLogDir() error {
	dir := filepath.Join(b.server.dir, fmt.Sprintf("%s-%d", firstLogDir, b.lab.serial.Add(1)))
	b.logDir.Store(&dir)
	return os.Mkdir(dir, 0o700)
}

// ChangeLogDirAndLoseMetadata is ChangeLogDir as if the metadata log had been inside the old
// directory: no topic comes back, and only the cluster id stays. It needs a single KRaft broker.
func (b *Broker) ChangeLogDirAndLoseMetadata(ctx context.Context) error {
	if !b.lab.kafka.combined() {
		return errors.New("the metadata is not on this broker")
	}
	if err := b.mustBeDown(); err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(filepath.Join(b.server.dir, metadataDir)), b.newLogDir()); err != nil {
		return err
	}
	return b.lab.format(ctx, b.server.dir, b.config())
}

// copyFormatted puts a node's empty storage into dir. It is cached, as formatting takes a JVM start.
func (l *Lab) copyFormatted(ctx context.Context, id int, dir string) error {
	cached, err := l.cache.Ensure(ctx, fmt.Sprintf("kafka-%s-node-%d", l.Versions.Kafka, id), func(dir string) error {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		// Of all this, the storage keeps only the node's id.
		alone := kafkaSetup{KafkaOptions: KafkaOptions{Brokers: 1}, controller: randomAddress(controllerPort)}
		return l.format(ctx, dir, alone.kraftConfig(id, "broker,controller", dir)+fmt.Sprintf(
			"listeners=PLAINTEXT://%s,CONTROLLER://%s\nlog.dirs=%s\n", FreeAddress(), alone.controller, filepath.Join(dir, firstLogDir)))
	})
	if err != nil {
		return err
	}
	return os.CopyFS(dir, os.DirFS(cached))
}

// format formats a config's directories.
func (l *Lab) format(ctx context.Context, dir, config string) error {
	const clusterID = "Y2Rjd2F0Y2gtbGFiLTAwMQ" // any 16 bytes in base64
	path := filepath.Join(dir, "format.properties")
	if err := replaceFile(path, config); err != nil {
		return err
	}
	_, err := l.programs.java.Run(ctx, dir, javaArgs(l.programs.brokerJars,
		"kafka.tools.StorageTool", "format", "--cluster-id", clusterID, "--config", path)...)
	return err
}
