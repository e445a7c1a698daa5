//go:build lab && full

package scenarios

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"cdcwatch/lab"
	"cdcwatch/monitor/model"
	"cdcwatch/mysql"
	"cdcwatch/mysql/binlog"
)

func loneHost(b *testing.B) *lab.Host {
	cluster, err := shared.NewCluster(b.Context(), lab.ClusterOptions{Hosts: 1})
	need(b, err)
	b.Cleanup(cluster.Close)
	return cluster.Master()
}

// BenchmarkScan reads a binlog to its end, looking for shapes and for a transaction that is not there.
func BenchmarkScan(b *testing.B) {
	for _, load := range []struct{ transactions, rows int }{{50_000, 1}, {200, 1000}} {
		b.Run(fmt.Sprint(load.transactions, " transactions of ", load.rows, " rows"), func(b *testing.B) {
			ctx, host := b.Context(), loneHost(b)
			client := mysql.NewClient(host.Address(), monitorLogin())
			defer client.Close()
			need(b, host.Exec(ctx, "CREATE TABLE shop.t (id SERIAL, v TEXT)"))
			before, err := client.Read(ctx, mysql.Question{})
			need(b, err)
			insert := "INSERT INTO shop.t (v) VALUES " + strings.Repeat("(REPEAT('x', 200)),", load.rows)
			need(b, host.Exec(ctx, slices.Repeat([]string{strings.TrimSuffix(insert, ",")}, load.transactions)...))
			after, err := client.Read(ctx, mysql.Question{})
			need(b, err)
			for _, kind := range []model.ScanKind{model.ScanShapes, model.ScanSeek} {
				b.Run(string(kind), func(b *testing.B) {
					b.SetBytes(int64(after.Binlog.Position.Pos - before.Binlog.Position.Pos))
					query := queryOf(kind, host, before.Mark())
					query.Fingerprint = 1
					for b.Loop() {
						if scan, err := binlog.Scan(ctx, monitorSource(), query, shopCapture().Captures); err != nil || !scan.End.Same(after.Mark()) {
							b.Fatalf("it ended at %s: %v", scan.End, err)
						}
					}
				})
			}
		})
	}
}

// BenchmarkCataloguer has 2,000 captured tables of 12 columns.
func BenchmarkCataloguer(b *testing.B) {
	const tables = 2000
	ctx, host := b.Context(), loneHost(b)
	var statements []string
	for i := range tables - 1 {
		statements = append(statements, fmt.Sprintf("CREATE TABLE shop.t%d (id BIGINT UNSIGNED PRIMARY KEY, a INT, b INT, c VARCHAR(99), d VARCHAR(255), e TEXT,"+
			" f DECIMAL(12,2), g DATETIME(3), h DATETIME, i ENUM('new','paid','sent'), j BOOL, k DATE)", i))
	}
	need(b, host.Unlogged(ctx, statements...))
	cataloguer := mysql.NewCataloguer(host.Address(), monitorLogin())
	defer cataloguer.Close()
	captures, scope := []model.Capture{shopCapture()}, 0
	for _, name := range []string{"full read", "usual check"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if name == "full read" {
					scope++
				}
				if catalog, err := cataloguer.Read(ctx, fmt.Sprint(scope), captures); err != nil || len(catalog.Tables) != tables {
					b.Fatalf("%d tables: %v", len(catalog.Tables), err)
				}
			}
		})
	}
}
