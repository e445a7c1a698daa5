package lab

import (
	"context"
	"fmt"
	"os"
)

// Rejoin makes a host a read-only replica of the master, and starts or thaws it if need be.
// Transactions that only this host has stay on it.
func (c *Cluster) Rejoin(ctx context.Context, host *Host) error {
	master := c.Master()
	if host == master {
		return fmt.Errorf("%s is the master", host)
	}
	if host.Thaw(); !host.Live() {
		if err := host.startApart(ctx); err != nil {
			return err
		}
	}
	return host.attach(ctx, master)
}

// startApart keeps the host from its old source, which may have been rebuilt and so have another binlog.
func (h *Host) startApart(ctx context.Context) error {
	return h.Start(ctx, "--read-only=ON", h.dialect.noReplicationArg())
}

// Rebuild replaces a host by an empty one at the same address, which replays the master's whole binlog.
// That is how a site deals with an old master that holds transactions which its successor never got.
func (c *Cluster) Rebuild(ctx context.Context, host *Host) error {
	host.Kill()
	host.setHandover(nil)
	host.ServerID += uint32(len(c.Hosts)) // a replica skips the events that carry its own id
	if err := os.RemoveAll(host.dataDir()); err != nil {
		return err
	}
	if err := host.create(ctx); err != nil {
		return err
	}
	return c.Rejoin(ctx, host)
}

// Diverged reports whether a host has one of the ledger's transactions that the master lacks.
func (c *Cluster) Diverged(ctx context.Context, host *Host) (bool, error) {
	has, err := host.journal(ctx)
	if err != nil {
		return false, err
	}
	masterHas, err := c.Master().journal(ctx)
	if err != nil {
		return false, err
	}
	return !has.within(masterHas), nil
}

// Restore brings back a crashed or frozen host as a replica: as it is, or rebuilt if it has diverged.
func (c *Cluster) Restore(ctx context.Context, host *Host) error {
	host.Kill()
	if err := host.startApart(ctx); err != nil {
		return err
	}
	diverged, err := c.Diverged(ctx, host)
	switch {
	case err != nil:
		return err
	case diverged:
		return c.Rebuild(ctx, host)
	}
	return c.Rejoin(ctx, host)
}
