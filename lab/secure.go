package lab

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl/scram"
)

// KafkaUser and KafkaPassword are the account that a broker's SASL listener accepts.
const (
	KafkaUser     = "cdcwatch"
	KafkaPassword = "kafka-secret"
)

// secureProtocol is Kafka's name for what the second listener requires.
func (o KafkaOptions) secureProtocol() string {
	switch {
	case o.SASL == "":
		return "SSL"
	case o.TLS:
		return "SASL_SSL"
	}
	return "SASL_PLAINTEXT"
}

// secureConfig holds the settings of the second listener.
func (k kafkaSetup) secureConfig() string {
	const prefix, modules = "listener.name.secure.", "org.apache.kafka.common.security."
	var config string
	if k.TLS {
		config += prefix + "ssl.keystore.type=PEM\n" + prefix + "ssl.keystore.location=" + k.keyFile + "\n"
	}
	if k.SASL == "" {
		return config
	}
	login := modules + "scram.ScramLoginModule required;"
	if k.SASL == "plain" {
		login = fmt.Sprintf("%splain.PlainLoginModule required user_%s=%q;", modules, KafkaUser, KafkaPassword)
	}
	return config + prefix + "sasl.enabled.mechanisms=" + strings.ToUpper(k.SASL) + "\n" + prefix + k.SASL + ".sasl.jaas.config=" + login + "\n"
}

// makeCertificate signs one certificate for all brokers with its own key, so that it is also the CA.
func (l *Lab) makeCertificate() error {
	c := Certificate{CAFile: filepath.Join(l.dir, "kafka-ca.pem"), KeyFile: filepath.Join(l.dir, "kafka-key.pem")}
	l.kafka.keyFile = c.KeyFile
	for _, broker := range l.Brokers {
		ip, _, _ := strings.Cut(broker.SecureAddress, ":")
		c.IPs = append(c.IPs, net.ParseIP(ip))
		broker.CAFile = c.CAFile
	}
	return c.Write()
}

// Certificate is its own CA. KeyFile holds both the key and the certificate.
type Certificate struct {
	CAFile, KeyFile string
	IPs             []net.IP
	Names           []string
}

// Write makes a new key, and writes both files.
func (c Certificate) Write() error {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "cdcwatch lab"}, IPAddresses: c.IPs, DNSNames: c.Names,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 1, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	keyBytes, keyErr := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(certificateErr, keyErr); err != nil {
		return err
	}
	public := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))
	private := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyBytes}))
	return errors.Join(replaceFile(c.CAFile, public), replaceFile(c.KeyFile, private+public))
}

// addScramUser stores the account in the cluster's metadata, and waits until this broker has it.
func (b *Broker) addScramUser(ctx context.Context) error {
	const iterations = 4096 // the least that Kafka takes
	mechanism, hash := kafka.ScramMechanismSha256, sha256.New
	if b.lab.kafka.SASL == "scram-sha-512" {
		mechanism, hash = kafka.ScramMechanismSha512, sha512.New
	}
	// With a fixed salt, storing it again does not disturb a login that is under way.
	salt := []byte("cdcwatch-lab")
	salted, err := pbkdf2.Key(hash, KafkaPassword, salt, iterations, hash().Size())
	if err != nil {
		return err
	}
	err = b.admin(ctx, "the SCRAM account", func(client *kafka.Client) error {
		answer, err := client.AlterUserScramCredentials(ctx, &kafka.AlterUserScramCredentialsRequest{Upsertions: []kafka.UserScramCredentialsUpsertion{
			{Name: KafkaUser, Mechanism: mechanism, Iterations: iterations, Salt: salt, SaltedPassword: salted},
		}})
		if err != nil {
			return err
		}
		return answer.Results[0].Error
	})
	if err != nil {
		return err
	}
	return Until(ctx, "a SCRAM login", func() (bool, error) {
		err := b.logInWithScram(ctx)
		return err == nil, err
	})
}

func (b *Broker) logInWithScram(ctx context.Context) (err error) {
	algorithm := scram.SHA256
	if b.lab.kafka.SASL == "scram-sha-512" {
		algorithm = scram.SHA512
	}
	dialer := kafka.Dialer{Timeout: 10 * time.Second}
	if dialer.SASLMechanism, err = scram.Mechanism(algorithm, KafkaUser, KafkaPassword); err != nil {
		return err
	}
	if b.lab.kafka.TLS {
		if dialer.TLS, err = b.TLSConfig(); err != nil {
			return err
		}
	}
	conn, err := dialer.DialContext(ctx, "tcp", b.SecureAddress)
	if err != nil {
		return err
	}
	return conn.Close()
}

// TLSConfig trusts CAFile.
func (b *Broker) TLSConfig() (*tls.Config, error) {
	certificate, err := os.ReadFile(b.CAFile)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	return &tls.Config{RootCAs: roots}, err
}
