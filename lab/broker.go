package lab

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/segmentio/kafka-go"
)

// Broker is a Kafka broker. Its calls about topics and groups go to the whole cluster.
type Broker struct {
	// ID is its node id. They count from 1.
	ID int
	// Address is the ip:port for clients.
	Address string
	// SecureAddress is the ip:port that requires the SASL and TLS of KafkaOptions, if they ask for any.
	SecureAddress string
	// CAFile is the PEM file that vouches for SecureAddress, with TLS.
	CAFile string

	lab    *Lab
	server *javaServer
	logDir atomic.Pointer[string]
}

func (l *Lab) newBroker(ctx context.Context, id int) (*Broker, error) {
	server, err := l.newJavaServer(fmt.Sprintf("broker-%d", id))
	if err != nil {
		return nil, err
	}
	b := &Broker{ID: id, Address: FreeAddress(), lab: l, server: server}
	if l.kafka.SASL != "" || l.kafka.TLS {
		b.SecureAddress = randomAddress(securePort)
	}
	b.logDir.Store(new(filepath.Join(server.dir, firstLogDir)))
	if l.kafka.ZooKeeper {
		return b, nil
	}
	return b, l.copyFormatted(ctx, id, server.dir)
}

// Start starts a broker that is down, on the same address. If no other broker is down, it also
// waits until the broker's partitions have leaders and it is in sync with them.
func (b *Broker) Start(ctx context.Context) error {
	if err := b.mustBeDown(); err != nil {
		return err
	}
	if err := b.launch(ctx); err != nil {
		return err
	}
	defer disconnect(b.lab.client) // its connections to the old process are dead
	return waitBrokers(ctx, b)
}

func (b *Broker) launch(ctx context.Context) error {
	if b.lab.kafka.ZooKeeper {
		if err := b.waitUnregistered(ctx); err != nil {
			return err
		}
	}
	return b.server.launchKafkaNode(b.config())
}

// waitBrokers adds the account last, because that request may go to any of them.
func waitBrokers(ctx context.Context, brokers ...*Broker) error {
	for _, b := range brokers {
		if err := b.waitServing(ctx); err != nil {
			return err
		}
	}
	for _, b := range brokers {
		if strings.HasPrefix(b.lab.kafka.SASL, "scram") {
			if err := b.addScramUser(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *Broker) waitServing(ctx context.Context) error {
	return b.server.current().waitReady(ctx, func() error {
		client := newKafkaClient(10*time.Second, b.Address)
		defer disconnect(client)
		metadata, err := client.Metadata(ctx, &kafka.MetadataRequest{})
		if err != nil {
			return err
		}
		if !b.among(metadata.Brokers) {
			return errors.New("it has not registered yet")
		}
		if slices.ContainsFunc(b.lab.Brokers, func(other *Broker) bool { return !other.server.running() }) {
			return nil
		}
		return b.inSync(metadata.Topics)
	})
}

func (b *Broker) inSync(topics []kafka.Topic) error {
	for _, topic := range topics {
		for _, partition := range topic.Partitions {
			if b.among(partition.Replicas) && (partition.Leader.Host == "" || !b.among(partition.Isr)) {
				return fmt.Errorf("it does not serve %s-%d yet", topic.Name, partition.ID)
			}
		}
	}
	return nil
}

func (b *Broker) among(brokers []kafka.Broker) bool {
	return slices.ContainsFunc(brokers, func(other kafka.Broker) bool { return other.ID == b.ID })
}

func (b *Broker) mustBeDown() error {
	if b.server.running() {
		return fmt.Errorf("broker %d is running", b.ID)
	}
	return nil
}

// Kill crashes the broker with SIGKILL. It cannot register again until its session has run out.
func (b *Broker) Kill() { b.server.current().kill() }

// Shutdown stops the broker in good order, which hands its partitions to other replicas.
func (b *Broker) Shutdown(ctx context.Context) error { return b.server.shutdown(ctx) }

// Freeze stops the broker with SIGSTOP: it accepts connections and answers nothing.
func (b *Broker) Freeze() { b.server.current().freeze() }

// Thaw undoes Freeze.
func (b *Broker) Thaw() { b.server.current().thaw() }

// Log returns the warnings of all its runs.
func (b *Broker) Log() string { return b.server.current().log() }
