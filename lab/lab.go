// Package lab runs real MySQL clusters, Kafka, Kafka Connect with Debezium, and DNS on loopback,
// without root or containers. It stages failovers, and audits what reached Kafka.
//
// It serves the tests and the demo, runs on Linux, and is never linked into the daemon.
package lab

import (
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/segmentio/kafka-go"
	"golang.org/x/sync/errgroup"

	"cdcwatch/lab/install"
)

// Options configure a lab.
type Options struct {
	Versions Versions
	Kafka    KafkaOptions
	// Worker configures the first worker.
	Worker WorkerOptions
	// Progress gets a line for each thing that is installed. It may be nil.
	Progress io.Writer
}

// Lab is a DNS server, a Kafka broker and a Connect worker, and whatever is started through it.
// Its methods may be called from parallel tests.
type Lab struct {
	// Versions are the full versions in use. MySQL is "mariadb" for MariaDB.
	Versions Versions
	DNS      *DNS
	// Broker is the first of Brokers.
	Broker  *Broker
	Brokers []*Broker
	Worker  *Worker
	// Binary is the path of the daemon that StartWithDaemon has built.
	Binary string

	dir      string
	cache    *install.Cache
	programs programs
	kafka    kafkaSetup
	client   *kafka.Client
	serial   atomic.Int64
	parts    closers
}

// Start installs what is missing and starts a lab. Ctx bounds the start only.
func Start(ctx context.Context, options Options) (*Lab, error) {
	cache, err := install.Open(options.Progress)
	if err != nil {
		return nil, err
	}
	if options.Kafka.ZooKeeper {
		options.Versions.Kafka = lastKafkaWithZooKeeper
	}
	l := &Lab{cache: cache}
	if l.Versions, l.programs, err = findPrograms(ctx, cache, options.Versions); err != nil {
		return nil, err
	}
	if err := l.startServers(ctx, options); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *Lab) startNames() (err error) {
	l.removeAbandonedFolders()
	if err := l.makeFolder(); err != nil {
		return err
	}
	if l.DNS, err = StartDNS(l.dir); err != nil {
		return err
	}
	l.parts.add(l.DNS.Close)
	return nil
}

func (l *Lab) startServers(ctx context.Context, options Options) error {
	if err := l.startNames(); err != nil {
		return err
	}
	if err := l.launchKafka(ctx, options.Kafka); err != nil {
		return err
	}
	// The worker waits for the broker by itself, so the two can load side by side.
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return waitBrokers(ctx, l.Brokers...) })
	group.Go(func() (err error) {
		l.Worker, err = l.StartWorker(ctx, options.Worker)
		return err
	})
	return group.Wait()
}

// Close ends every process of the lab and removes its folder.
func (l *Lab) Close() {
	// With the brokers gone first, closing clusters know not to delete their connectors.
	for _, broker := range l.Brokers {
		broker.server.close()
	}
	l.parts.close()
}

// closers is a stack of clean-ups. One that is added after close runs at once.
type closers struct {
	mu     sync.Mutex
	stack  []func()
	closed bool
}

func (c *closers) add(cleanUp func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		cleanUp()
		return
	}
	c.stack = append(c.stack, cleanUp)
}

func (c *closers) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, cleanUp := range slices.Backward(c.stack) {
		cleanUp()
	}
	c.stack, c.closed = nil, true
}
