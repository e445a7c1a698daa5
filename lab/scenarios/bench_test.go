//go:build lab && full

package scenarios

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
)

// BenchmarkInterfaces times what users call, on real MySQL with a real dump thread per connector.
// No worker could run a thousand connectors here, so Connect is a stand-in.
func BenchmarkInterfaces(b *testing.B) {
	for _, n := range []int{10, 1000} {
		b.Run(fmt.Sprint(n, " connectors"), func(b *testing.B) {
			cluster, watch := startFleet(b, n)
			for _, command := range []string{"status", "status --json", "check", "preflight fleet" + strconv.Itoa(n)} {
				b.Run(strings.TrimRight(command, "0123456789"), func(b *testing.B) {
					for b.Loop() {
						if output, code, err := watch.Run(b.Context(), strings.Fields(command)...); err != nil || code != 0 {
							b.Fatalf("exit %d, %v: %.2000s", code, err, output)
						}
					}
				})
			}
			b.Run("API", func(b *testing.B) {
				for b.Loop() {
					if _, err := watch.Report(b.Context()); err != nil {
						b.Fatal(err)
					}
				}
			})
			b.Run("idle", func(b *testing.B) { reportIdle(b, watch) })
			// A switch fills the history, and gives every connector a finding.
			switchFleet(b, cluster, watch)
			for _, path := range []string{"api/v1/status", "api/v1/history", "metrics", "page/view", "page/incident"} {
				b.Run(strings.ReplaceAll(path, "/", " "), func(b *testing.B) { reportGet(b, watch, path) })
			}
		})
	}
}

func need(b testing.TB, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// reportIdle covers one round of the reads of offsets and topics.
func reportIdle(b *testing.B, watch *lab.Watch) {
	const span = time.Minute
	for b.Loop() {
		before, _, err := watch.Usage()
		need(b, err)
		time.Sleep(span)
		after, resident, err := watch.Usage()
		need(b, err)
		b.ReportMetric(100*(after-before).Seconds()/span.Seconds(), "%core")
		b.ReportMetric(float64(resident)/1e6, "MB")
	}
}

func reportGet(b *testing.B, watch *lab.Watch, path string) {
	for b.Loop() {
		body, err := watch.Get(b.Context(), path)
		need(b, err)
		b.ReportMetric(float64(len(body))/1000, "kB")
	}
}

// switchFleet leaves every connector behind on the old master.
func switchFleet(b testing.TB, cluster *lab.Cluster, watch *lab.Watch) {
	need(b, cluster.Switch(b.Context(), cluster.Hosts[1]))
	need(b, cluster.PointMaster(cluster.Hosts[1]))
	need(b, watch.WaitReport(b.Context(), "all to have drifted", func(report model.Report) error {
		drifts := slices.DeleteFunc(report.Findings, func(f model.Finding) bool { return f.Code != model.Drift })
		if len(drifts) < len(report.Connectors) {
			return fmt.Errorf("%d have", len(drifts))
		}
		return nil
	}))
}

func startFleet(b testing.TB, n int) (*lab.Cluster, *lab.Watch) {
	ctx := b.Context()
	cluster, err := shared.NewCluster(ctx, lab.ClusterOptions{Name: fmt.Sprint("fleet", n), Args: map[int][]string{0: {"--max-connections=2000"}, 1: {"--max-connections=2000"}}})
	need(b, err)
	b.Cleanup(cluster.Close)
	master := cluster.Master()
	attachFleet(b, master, n)
	// One real connector writes the schema history that all of them name.
	author, err := shared.Worker.NewConnector(ctx, cluster, lab.ConnectorOptions{Config: map[string]string{"topic.prefix": cluster.Name}})
	need(b, err)
	need(b, author.WaitStreaming(ctx, master))
	need(b, author.Delete(ctx))
	executed, err := master.Executed(ctx)
	need(b, err)
	connect := httptest.NewServer(standIn(cluster, n, executed, author.HistoryTopic))
	b.Cleanup(connect.Close)
	watch, err := cluster.NewWatch(lab.WatchOptions{Binary: shared.Binary, Mode: "observe", Worker: &lab.Worker{URL: connect.URL}})
	need(b, err)
	need(b, watch.Start(ctx))
	need(b, watch.WaitReport(ctx, "all to be attached", func(report model.Report) error {
		for _, c := range report.Connectors {
			if _, blocked := c.Gates.Blocker(); c.Attached == nil || blocked {
				return fmt.Errorf("%+v", c)
			}
		}
		return nil
	}))
	return cluster, watch
}

// attachFleet gives each connector a user and a dump thread on that host.
func attachFleet(b testing.TB, host *lab.Host, n int) {
	for i := range n {
		user := fmt.Sprint("reader", i)
		need(b, host.Exec(b.Context(), "SET sql_log_bin=0", "CREATE USER "+user, "GRANT REPLICATION SLAVE ON *.* TO "+user))
		need(b, dump(b, host, user, uint32(1000+i)))
	}
}

// dump starts a dump thread as Debezium's client does, without registering as a replica.
func dump(b testing.TB, host *lab.Host, user string, serverID uint32) error {
	conn, err := client.Connect(host.Address(), user, "", "")
	if err != nil {
		return err
	}
	b.Cleanup(func() { _ = conn.Close() })
	if _, err := conn.Execute("SET @master_binlog_checksum = @@global.binlog_checksum"); err != nil {
		return err
	}
	const packetHeader, flags = 4, 0
	packet := binary.LittleEndian.AppendUint32(append(make([]byte, packetHeader), mysql.COM_BINLOG_DUMP), model.FirstEvent)
	conn.ResetSequence()
	return conn.WritePacket(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint16(packet, flags), serverID))
}

func standIn(cluster *lab.Cluster, n int, executed, history string) http.Handler {
	const status = `{"connector":{"state":"RUNNING"},"tasks":[{"state":"RUNNING","version":"3.7.1.Final"}]}`
	entries := make([]string, n)
	for i := range entries {
		config, _ := json.Marshal(map[string]string{
			"connector.class": "io.debezium.connector.mysql.MySqlConnector", "topic.prefix": cluster.Name, "database.include.list": "shop",
			"database.hostname": cluster.MasterName, "database.port": strconv.Itoa(cluster.Port),
			"database.user": fmt.Sprint("reader", i), "database.password": "unused", "database.server.id": strconv.Itoa(1000 + i),
			"schema.history.internal.kafka.topic": history, "schema.history.internal.kafka.bootstrap.servers": shared.Broker.Address,
		})
		entries[i] = fmt.Sprintf(`"%s-%d":{"status":%s,"info":{"config":%s}}`, cluster.Name, i, status, config)
	}
	mux := http.NewServeMux()
	for path, answer := range map[string]string{
		"/{$}": `{"version":"4.3.1"}`, "/connector-plugins": "[]", "/connectors": "{" + strings.Join(entries, ",") + "}",
		"/connectors/{name}/status":  status,
		"/connectors/{name}/offsets": `{"offsets":[{"partition":{"server":"` + cluster.Name + `"},"offset":{"file":"mysql-bin.000001","pos":4,"gtids":"` + executed + `"}}]}`,
	} {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(answer)) })
	}
	return mux
}
