//go:build lab && full

package scenarios

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

// The master name never changes its address: the proxy behind it does.
func TestProxyThatMovesBetweenHosts(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	s.StartWriter(lab.WriterOptions{Mixed: true})
	ip, _, err := net.SplitHostPort(lab.FreeAddress())
	s.check(err)
	proxy := must(lab.StartTCPProxy(net.JoinHostPort(ip, strconv.Itoa(s.Port)), s.a.Address()))(s)
	defer proxy.Close()
	s.check(shared.DNS.Set(s.MasterName, ip))
	alias := "alias." + s.MasterName
	s.check(shared.DNS.Alias(alias, s.MasterName))
	connector := s.connect(s.a, lab.ConnectorOptions{Dial: alias})
	s.start(lab.WatchOptions{})
	s.settled(connector, s.a)

	s.check(s.Switch(s.ctx, s.b))
	proxy.Point(s.b.Address())
	s.post("firing", model.Drift, connector.Name)
	s.healed(connector, s.b)
	s.never(model.NameMismatch, model.HostUnreachable, model.CannotObserve)

	proxy.Close()
	s.post("firing", model.CannotObserve, s.Name, proxy.Address)
	s.never(model.MasterDown)
}

func TestPlaceholdersAndStrangers(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	file := filepath.Join(t.TempDir(), "connector.properties")
	s.check(os.WriteFile(file, []byte("host="+s.MasterName+"\n"), 0o600))
	hidden := s.connect(s.a, lab.ConnectorOptions{Config: map[string]string{"database.hostname": "${file:" + file + ":host}"}})
	other := must(shared.NewCluster(s.ctx, lab.ClusterOptions{Hosts: 1}))(s)
	defer other.Close()
	stranger := must(s.worker.NewConnector(s.ctx, other, lab.ConnectorOptions{Name: s.Name + "-stranger"}))(s)
	s.check(stranger.WaitStreaming(s.ctx, other.Hosts[0]))

	s.configure(lab.WatchOptions{Mode: "observe"})
	s.command(1, "check", "config_placeholder "+hidden.Name, "unmatched_connector "+stranger.Name)
	s.start(lab.WatchOptions{Mode: "observe", Overrides: []string{"{match: " + hidden.Name + ", hostname: " + s.MasterName + "}"}})
	s.settled(hidden, s.a)
}

func TestKafkaAccessIsCheckedAtStartUp(t *testing.T) {
	s := newStage(t, lab.ClusterOptions{})
	connector := s.onMaster()
	s.start(lab.WatchOptions{ConnectYAML: []string{fmt.Sprintf("kafka: {brokers: [%q]}", lab.FreeAddress())}})
	s.post("firing", model.HealUnavailable, connector.Name, "schema history")
	s.switchTo(s.b)
	s.blocked(connector, s.a, model.GateHistory)
	s.command(0, "move --waive history "+connector.Name, "moved")
	s.healed(connector, s.b)
}

func TestMySQL8QuietOffsetNearsExpiry(t *testing.T) {
	s := briskStage(t, lab.ClusterOptions{Args: map[int][]string{1: {"--binlog-expire-logs-seconds=4"}}})
	connector := s.onMaster()
	s.write(s.a, 1, connector)
	s.start(lab.WatchOptions{Mode: "observe"})
	s.post("firing", model.OffsetExpiring, connector.Name, s.b.Address(), "heartbeat.interval.ms")
}

// certificate writes a self-signed certificate that serves as authority, server and client.
func certificate(t *testing.T, name string) (certFile, keyFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	certFile, keyFile = filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	if err := errors.Join(certErr, keyErr,
		os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600),
		os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600)); err != nil {
		t.Fatal(err)
	}
	return certFile, keyFile
}

func TestMySQL8MutualTLS(t *testing.T) {
	cert, key := certificate(t, "tls-master.lab.test")
	otherCert, _ := certificate(t, "tls-master.lab.test")
	args := []string{"--ssl-ca=" + cert, "--ssl-cert=" + cert, "--ssl-key=" + key}
	s := newStage(t, lab.ClusterOptions{Name: "tls", Args: map[int][]string{0: args, 1: args}})
	s.check(s.a.Exec(s.ctx, "ALTER USER cdcwatch REQUIRE X509"))
	s.check(s.Sync(s.ctx))
	identity := ", cert_file: " + cert + ", key_file: " + key
	for _, test := range []struct {
		tls     string
		code    int
		mention string
	}{
		{"ca_file: " + cert + identity, 0, "No findings"},
		{"ca_file: " + cert, 1, "Access denied"},
		{"ca_file: " + otherCert + identity, 1, "certificate"},
		{"ca_file: " + cert + identity + ", server_name: elsewhere.test", 1, "elsewhere.test"},
	} {
		s.configure(lab.WatchOptions{Mode: "observe", ClusterYAML: []string{"tls: {" + test.tls + "}"}})
		s.command(test.code, "check", test.mention)
	}
}
