package lab

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/segmentio/kafka-go"
)

// KafkaOptions shape a lab's Kafka. The zero value is one KRaft broker that is its own controller.
type KafkaOptions struct {
	// Brokers is their number. Several get a separate controller, so any of them may be stopped,
	// and every topic is on all of them unless it asks otherwise.
	Brokers int
	// ZooKeeper runs Kafka and Connect 3.9 with ZooKeeper, whatever Versions ask for.
	ZooKeeper bool
	// SASL is "plain", "scram-sha-256" or "scram-sha-512", which Broker.SecureAddress then requires.
	SASL string
	// TLS makes Broker.SecureAddress require TLS.
	TLS bool
}

// kafkaSetup is what the nodes of a lab's Kafka have in common.
type kafkaSetup struct {
	KafkaOptions
	// controller is the ip:port of the KRaft controller or of ZooKeeper.
	controller string
	// keyFile holds the brokers' TLS key and certificate.
	keyFile string
}

// combined tells whether the only broker is also the controller.
func (k kafkaSetup) combined() bool { return k.Brokers == 1 && !k.ZooKeeper }

// launchKafka does not wait for the brokers to be ready.
func (l *Lab) launchKafka(ctx context.Context, options KafkaOptions) (err error) {
	if !slices.Contains([]string{"", "plain", "scram-sha-256", "scram-sha-512"}, options.SASL) {
		return fmt.Errorf("unknown SASL mechanism %q", options.SASL)
	}
	options.Brokers = max(1, options.Brokers)
	l.kafka = kafkaSetup{KafkaOptions: options, controller: randomAddress(controllerPort)}
	for id := 1; id <= options.Brokers; id++ {
		broker, err := l.newBroker(ctx, id)
		if err != nil {
			return err
		}
		l.Brokers = append(l.Brokers, broker)
	}
	l.Broker = l.Brokers[0]
	if options.TLS {
		if err := l.makeCertificate(); err != nil {
			return err
		}
	}
	// The client knows topics only from its cached metadata, so a new one must show up there soon.
	l.client = newKafkaClient(100*time.Millisecond, l.brokerAddresses()...)
	l.parts.add(func() { disconnect(l.client) })

	switch {
	case options.ZooKeeper:
		err = l.startZooKeeper(ctx)
	case !l.kafka.combined():
		err = l.launchController(ctx)
	}
	if err != nil {
		return err
	}
	for _, broker := range l.Brokers {
		if err := broker.launch(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (l *Lab) launchController(ctx context.Context) error {
	server, err := l.newJavaServer("controller")
	if err != nil {
		return err
	}
	if err := l.copyFormatted(ctx, controllerID, server.dir); err != nil {
		return err
	}
	return server.launchKafkaNode(l.kafka.kraftConfig(controllerID, "controller", server.dir) +
		fmt.Sprintf("listeners=CONTROLLER://%s\nlog.dirs=%s\n", l.kafka.controller, filepath.Join(server.dir, firstLogDir)) +
		l.kafka.topicDefaults())
}

func (s *javaServer) launchKafkaNode(config string) error {
	path := filepath.Join(s.dir, "server.properties")
	if err := replaceFile(path, config); err != nil {
		return err
	}
	return s.launch(s.lab.programs.brokerJars, "kafka.Kafka", path)
}

func (l *Lab) brokerAddresses() []string {
	var addresses []string
	for _, broker := range l.Brokers {
		addresses = append(addresses, broker.Address)
	}
	return addresses
}

func (l *Lab) bootstrapServers() string { return strings.Join(l.brokerAddresses(), ",") }

// newKafkaClient's metadataTTL also bounds each request for metadata.
func newKafkaClient(metadataTTL time.Duration, addresses ...string) *kafka.Client {
	transport := &kafka.Transport{MetadataTTL: metadataTTL, Dial: new(net.Dialer).DialContext}
	return &kafka.Client{Addr: kafka.TCP(addresses...), Transport: transport, Timeout: 10 * time.Second}
}

// disconnect drops the client's connections and metadata. It can be used again.
func disconnect(client *kafka.Client) { client.Transport.(*kafka.Transport).CloseIdleConnections() }
