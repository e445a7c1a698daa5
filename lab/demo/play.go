package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"cdcwatch/lab"
)

const menu = `
The page is at %s. Type one of these:
  switch    a planned switch to the other host
  crash     kill the master; the replica is promoted, and the dead host returns as its replica
  quit      stop all servers, as Ctrl-C does
or a command of cdcwatch's. A hold keeps it from moving the connector, so that you can see the drift:
  hold orders --for 10m --reason playing
  release orders
  status
`

// play takes orders until quit or the end of ctx. The end of the input leaves everything running.
func (d *demo) play(ctx context.Context, input io.Reader) error {
	d.cluster.StartWriter(lab.WriterOptions{Interval: 250 * time.Millisecond})
	err := d.revive(ctx)
	if err == nil {
		fmt.Printf(menu, d.watch.URL)
	}
	lines := make(chan string)
	go func() {
		for scanner := bufio.NewScanner(input); scanner.Scan(); {
			lines <- scanner.Text()
		}
	}()
	for err == nil {
		fmt.Print("> ")
		select {
		case line := <-lines:
			if strings.EqualFold(strings.TrimSpace(line), "quit") {
				return nil
			}
			err = d.obey(ctx, strings.Fields(line))
		case <-ctx.Done():
			fmt.Println()
			return nil
		}
	}
	return err
}

func (d *demo) obey(ctx context.Context, words []string) error {
	switch strings.ToLower(strings.Join(words, " ")) {
	case "":
		fmt.Printf(menu, d.watch.URL)
		return nil
	case "switch":
		if err := d.cluster.Switch(ctx, d.other()); err != nil {
			return err
		}
		return d.pointNames()
	case "crash":
		return d.killMaster(ctx)
	}
	output, _, err := d.watch.Run(ctx, words...)
	fmt.Print(output)
	return err
}

// other is the host that is not the master.
func (d *demo) other() *lab.Host {
	if d.cluster.Master() == d.cluster.Hosts[0] {
		return d.cluster.Hosts[1]
	}
	return d.cluster.Hosts[0]
}

// killMaster is slow enough for each stage to be seen on the page.
func (d *demo) killMaster(ctx context.Context) error {
	const pause = 5 * time.Second
	fmt.Printf("%s is dead. In %s %s is promoted.\n", d.cluster.Master(), pause, d.other())
	d.cluster.Master().Kill()
	time.Sleep(pause)
	if err := errors.Join(d.cluster.Promote(ctx, d.other()), d.cluster.PointMaster(d.cluster.Master())); err != nil {
		return err
	}
	time.Sleep(pause)
	return d.revive(ctx)
}

func (d *demo) revive(ctx context.Context) error {
	fmt.Printf("Bringing %s back as a replica...\n", d.other())
	if err := d.cluster.Restore(ctx, d.other()); err != nil {
		return err
	}
	return d.pointNames()
}

func (d *demo) pointNames() error {
	fmt.Printf("The master name leads to %s, and the replica name to %s.\n", d.cluster.Master(), d.other())
	return errors.Join(d.cluster.PointMaster(d.cluster.Master()), d.cluster.PointReplica(d.other()))
}
