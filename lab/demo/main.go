// Command demo plays a planned switch and a crash on real servers, and tells what cdcwatch did.
// With KEEP=1 in its environment it then runs on, to be played with.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"cdcwatch/lab"
)

// patience bounds the story, once everything is installed and started.
const patience = 90 * time.Second

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	err := run(ctx)
	interrupted := err != nil && ctx.Err() != nil
	stop()
	if interrupted {
		err = errors.New("interrupted; all servers have been stopped")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

type demo struct {
	cluster   *lab.Cluster
	connector *lab.Connector
	watch     *lab.Watch
}

func run(ctx context.Context) error {
	fmt.Println("Building cdcwatch, and starting Kafka and Kafka Connect on loopback...")
	servers, err := lab.StartWithDaemon(ctx, os.Stdout)
	if err != nil {
		return err
	}
	defer servers.Close()
	d := &demo{}
	if err := d.story(ctx, servers); err != nil {
		return err
	}
	if keep := os.Getenv("KEEP"); keep != "" && keep != "0" {
		return d.play(ctx, os.Stdin)
	}
	fmt.Println("\nTo keep the servers and the page running, and cause switches and crashes yourself: make demo KEEP=1")
	return nil
}

func (d *demo) story(ctx context.Context, servers *lab.Lab) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := d.start(ctx, servers); err != nil {
		return err
	}
	writer := d.cluster.StartWriter(lab.WriterOptions{})
	first, second := d.cluster.Hosts[0], d.cluster.Hosts[1]
	fmt.Printf("MySQL %s, Debezium %s, Kafka %s. cdcwatch is in heal mode, and rows are being written.\n", servers.Versions.MySQL, servers.Versions.Debezium, servers.Versions.Kafka)
	fmt.Println("Its page is at", d.watch.URL)
	if err := d.plannedSwitch(ctx, first, second); err != nil {
		return fmt.Errorf("%w\n%s", err, d.watch.Log())
	}
	if err := d.crash(ctx, second, first); err != nil {
		return fmt.Errorf("%w\n%s", err, d.watch.Log())
	}
	writer.Stop()
	audit, err := d.connector.WaitDelivered(ctx)
	fmt.Printf("\nRows written: %d. Rows in Kafka: %d. %d lost, %d sent twice.\n", audit.Written, audit.InKafka, len(audit.Lost), audit.Repeats)
	if len(audit.Phantom) > 0 {
		fmt.Printf("%d more reached Kafka and died with the master; cdcwatch reports them as phantom_events.\n", len(audit.Phantom))
	}
	return err
}

func (d *demo) start(ctx context.Context, servers *lab.Lab) (err error) {
	if d.cluster, err = servers.NewCluster(ctx, lab.ClusterOptions{Name: "orders"}); err != nil {
		return err
	}
	if d.connector, err = servers.Worker.NewConnector(ctx, d.cluster, lab.ConnectorOptions{Name: "orders-cdc"}); err != nil {
		return err
	}
	if d.watch, err = d.cluster.NewWatch(lab.WatchOptions{Binary: servers.Binary, Mode: "heal"}); err != nil {
		return err
	}
	if err := d.watch.Start(ctx); err != nil {
		return err
	}
	return d.watch.WaitSettled(ctx, d.connector, d.cluster.Master())
}

func (d *demo) plannedSwitch(ctx context.Context, from, to *lab.Host) error {
	fmt.Printf("\n1. A planned switch\n   Before: %s reads %s, the master.\n", d.connector.Name, from)
	if err := errors.Join(d.flowing(ctx), d.cluster.Switch(ctx, to)); err != nil {
		return err
	}
	moved := time.Now()
	if err := d.cluster.PointMaster(to); err != nil {
		return err
	}
	drift, err := d.alert(ctx, "drift")
	if err != nil {
		return err
	}
	// The connector is on a replica from the switch on, so the alert may even precede the name.
	fmt.Printf("   %s becomes the master, and the name follows. Connect still says RUNNING.\n", to)
	fmt.Printf("   Detected: the drift webhook arrived %s after the name moved.\n", since(moved, drift.Received))
	return d.arrived(ctx, to)
}

func (d *demo) crash(ctx context.Context, from, to *lab.Host) error {
	fmt.Printf("\n2. A crash\n   Before: %s reads %s, the master.\n", d.connector.Name, from)
	killed := time.Now()
	from.Kill()
	down, err := d.alert(ctx, "master_down")
	if err != nil {
		return err
	}
	fmt.Printf("   Detected: the master_down webhook arrived %s after kill -9. Connect still says RUNNING.\n", since(killed, down.Received))
	if err := d.cluster.Promote(ctx, to); err != nil {
		return err
	}
	moved := time.Now()
	if err := errors.Join(d.cluster.PointMaster(to), d.flowing(ctx)); err != nil {
		return err
	}
	fmt.Printf("   %s is promoted. Rows flowed again %s after the name moved (Debezium alone: 60-120 s).\n", to, since(moved, time.Now()))
	return d.arrived(ctx, to)
}

// flowing waits until a row that is written now has reached Kafka.
func (d *demo) flowing(ctx context.Context) error {
	ids, err := d.cluster.Insert(ctx, d.cluster.Master(), 1)
	if err != nil {
		return err
	}
	return d.connector.WaitRow(ctx, ids[0])
}

func (d *demo) alert(ctx context.Context, code string) (lab.Post, error) {
	return d.watch.Webhook.Wait(ctx, func(p lab.Post) bool { return p.Code == code && p.Status == "firing" })
}

func (d *demo) arrived(ctx context.Context, host *lab.Host) error {
	if err := d.watch.WaitSettled(ctx, d.connector, host); err != nil {
		return err
	}
	fmt.Printf("   After: cdcwatch has moved it to %s, the new master.\n", host)
	return nil
}

func since(from, to time.Time) string { return fmt.Sprintf("%.2f s", max(0, to.Sub(from).Seconds())) }
