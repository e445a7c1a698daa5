package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/segmentio/kafka-go"
)

// Broker is a single-node Kafka cluster.
type Broker struct {
	// Address is the ip:port for clients.
	Address string

	process *process
	client  *kafka.Client
}

// javaArgs favour a quick start and little memory over peak speed.
func javaArgs(jars string, more ...string) []string {
	return append([]string{
		"-Xms128m", "-Xmx768m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData",
		"-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote",
		"-Djava.net.preferIPv4Stack=true",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-Dorg.slf4j.simpleLogger.showDateTime=true",
		"-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
		"-cp", filepath.Join(jars, "lib", "*"),
	}, more...)
}

func writeBrokerConfig(dir, address string) (path string, err error) {
	path = filepath.Join(dir, "broker.properties")
	return path, replaceFile(path, fmt.Sprintf(`process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s
advertised.listeners=PLAINTEXT://%[1]s
controller.listener.names=CONTROLLER
controller.quorum.voters=1@%[2]s
log.dirs=%[3]s
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
log.cleaner.dedupe.buffer.size=4194304
`, address, randomAddress(controllerPort), filepath.Join(dir, "data")))
}

// formattedStorage returns an empty log directory. It is cached, as formatting takes a JVM start.
func (l *Lab) formattedStorage(ctx context.Context) (string, error) {
	dir, err := l.cache.Ensure(ctx, "kafka-"+l.Versions.Kafka+"-storage", func(dir string) error {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		config, err := writeBrokerConfig(dir, FreeAddress())
		if err != nil {
			return err
		}
		const clusterID = "Y2Rjd2F0Y2gtbGFiLTAwMQ" // any 16 bytes in base64
		_, err = l.programs.java.Run(ctx, dir, javaArgs(l.programs.brokerJars,
			"kafka.tools.StorageTool", "format", "--cluster-id", clusterID, "--config", config)...)
		return err
	})
	return filepath.Join(dir, "data"), err
}

func (l *Lab) launchBroker(ctx context.Context) (*Broker, error) {
	storage, err := l.formattedStorage(ctx)
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(l.dir, "broker")
	if err := os.CopyFS(filepath.Join(dir, "data"), os.DirFS(storage)); err != nil {
		return nil, err
	}
	b := &Broker{Address: FreeAddress()}
	config, err := writeBrokerConfig(dir, b.Address)
	if err != nil {
		return nil, err
	}
	b.process, err = startProcess("the Kafka broker", filepath.Join(dir, "log"), l.programs.java,
		javaArgs(l.programs.brokerJars, "-Djava.io.tmpdir="+dir, "-Djdk.net.hosts.file="+l.DNS.hostsFile, "kafka.Kafka", config)...)
	if err != nil {
		return nil, err
	}
	// The client knows topics only from its cached metadata, so a new one must show up there soon.
	transport := &kafka.Transport{MetadataTTL: 100 * time.Millisecond, Dial: new(net.Dialer).DialContext}
	b.client = &kafka.Client{Addr: kafka.TCP(b.Address), Transport: transport, Timeout: 10 * time.Second}
	l.parts.add(b.process.kill)
	l.parts.add(transport.CloseIdleConnections)
	return b, nil
}

func (b *Broker) waitReady(ctx context.Context) error {
	return b.process.waitReady(ctx, func() error {
		metadata, err := b.client.Metadata(ctx, &kafka.MetadataRequest{})
		if err == nil && len(metadata.Brokers) == 0 {
			return errors.New("it has not registered yet")
		}
		return err
	})
}

// Freeze stops the broker with SIGSTOP: it accepts connections and answers nothing.
func (b *Broker) Freeze() { b.process.freeze() }

// Thaw undoes Freeze.
func (b *Broker) Thaw() { b.process.thaw() }
