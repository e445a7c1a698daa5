package lab

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// replicas returns the live hosts whose source is the master, with their status.
func (c *Cluster) replicas(ctx context.Context) ([]*Host, map[*Host]row, error) {
	var hosts []*Host
	statuses := map[*Host]row{}
	master := c.Master()
	for _, host := range without(c.liveHosts(), master) {
		status, err := host.status(ctx, "SLAVE")
		if err != nil {
			return nil, nil, err
		}
		if status["Master_Host"] == master.IP {
			hosts, statuses[host] = append(hosts, host), status
		}
	}
	return hosts, statuses, nil
}

func without(hosts []*Host, unwanted *Host) []*Host {
	return slices.DeleteFunc(slices.Clone(hosts), func(h *Host) bool { return h == unwanted })
}

// Sync waits until the master's live replicas have all that it has now.
// It leaves out those with a thread that was stopped on purpose.
func (c *Cluster) Sync(ctx context.Context) error {
	replicas, statuses, err := c.replicas(ctx)
	if err != nil {
		return err
	}
	return each(ctx, replicas, func(ctx context.Context, h *Host) error {
		for _, thread := range []string{"IO", "SQL"} {
			if statuses[h]["Slave_"+thread+"_Running"] == "No" && statuses[h]["Last_"+thread+"_Error"] == "" {
				return nil
			}
		}
		return h.catchUp(ctx, c.Master())
	})
}

// candidates returns the master's live replicas, which must include to.
func (c *Cluster) candidates(ctx context.Context, to *Host) ([]*Host, error) {
	replicas, _, err := c.replicas(ctx)
	if err == nil && !slices.Contains(replicas, to) {
		err = fmt.Errorf("%s is not a live replica of the master, %s", to, c.Master())
	}
	return replicas, err
}

// Switch hands the master role to a replica in the order of MHA's online switch, without its
// waits. The old master becomes a replica. No session is killed and no name moves.
func (c *Cluster) Switch(ctx context.Context, to *Host) error {
	old := c.Master()
	replicas, err := c.candidates(ctx, to)
	if err != nil {
		return err
	}
	if err := old.Exec(ctx, "SET GLOBAL read_only=ON"); err != nil {
		return err
	}
	mustBeLevel := replicas
	if c.gtid {
		mustBeLevel = []*Host{to} // the others find their place by themselves
	}
	if err := each(ctx, mustBeLevel, func(ctx context.Context, h *Host) error { return h.catchUp(ctx, old) }); err != nil {
		return err
	}
	return c.crown(ctx, to, append(without(replicas, to), old))
}

// Promote hands the master role to a replica after the master has crashed or frozen. As under
// MHA, it first gets what any live replica has received. The old master is left as it is, and no
// name moves.
func (c *Cluster) Promote(ctx context.Context, to *Host) error {
	replicas, err := c.candidates(ctx, to)
	if err != nil {
		return err
	}
	statuses := map[*Host]row{}
	latest := to
	for _, host := range append([]*Host{to}, without(replicas, to)...) {
		if statuses[host], err = host.drain(ctx); err != nil {
			return err
		}
		if appliedPosition(statuses[latest]).before(appliedPosition(statuses[host])) {
			latest = host
		}
	}
	for _, host := range replicas {
		has := appliedPosition(statuses[host])
		if !has.before(appliedPosition(statuses[latest])) || c.gtid && host != to {
			continue
		}
		var from position
		if !c.gtid {
			if from, err = latest.translate(ctx, statuses[latest], has); err != nil {
				return err
			}
		}
		if err := host.follow(ctx, latest, from); err != nil {
			return err
		}
		if err := host.catchUp(ctx, latest); err != nil {
			return err
		}
	}
	return c.crown(ctx, to, without(replicas, to))
}

// translate finds a position of a drained replica's source in the replica's own binlog. Its relay
// log keeps the source's positions, so it counts the later transactions there and steps back by as
// many in the binlog.
func (h *Host) translate(ctx context.Context, status row, wanted position) (position, error) {
	applied := appliedPosition(status)
	relayed, err := h.rows(ctx, fmt.Sprintf("SHOW RELAYLOG EVENTS IN '%s'", status["Relay_Log_File"]))
	if err != nil {
		return position{}, err
	}
	found, later := false, 0
	for _, event := range relayed {
		end := event.number("End_log_pos")
		found = found || end == wanted.offset || event["Info"] == fmt.Sprintf("%s;pos=%d", wanted.file, wanted.offset)
		if opensTransaction(event) && wanted.offset < end && end <= applied.offset {
			later++
		}
	}
	own, err := h.position(ctx)
	if err != nil {
		return position{}, err
	}
	logged, err := h.rows(ctx, fmt.Sprintf("SHOW BINLOG EVENTS IN '%s'", own.file))
	if err != nil {
		return position{}, err
	}
	starts := slices.DeleteFunc(logged, func(event row) bool { return !opensTransaction(event) })
	if !found || wanted.file != applied.file || later > len(starts) {
		return position{}, fmt.Errorf("without GTID, replicas must differ only within the newest logs of %s", h)
	}
	if later > 0 {
		own.offset = starts[len(starts)-later].number("Pos")
	}
	return own, nil
}

func opensTransaction(event row) bool { return strings.HasSuffix(event["Event_type"], "Gtid") }

// crown makes a replica the master of followers. As under MHA, it is writable before they move,
// and forgets its own source last.
func (c *Cluster) crown(ctx context.Context, to *Host, followers []*Host) error {
	if err := to.StopReplication(ctx); err != nil {
		return err
	}
	at, err := c.openForWrites(ctx, to)
	if err != nil {
		return err
	}
	if err := followAll(ctx, followers, to, at); err != nil {
		return err
	}
	return to.admin(ctx, "RESET SLAVE ALL")
}

// openForWrites passes the master role on, and returns where the new master's own writes begin.
func (c *Cluster) openForWrites(ctx context.Context, to *Host) (position, error) {
	at, err := to.position(ctx)
	if err != nil {
		return at, err
	}
	if err := to.Exec(ctx, "SET GLOBAL read_only=OFF"); err != nil {
		return at, err
	}
	c.setMaster(handover{to, at})
	return at, nil
}

func followAll(ctx context.Context, followers []*Host, source *Host, from position) error {
	return each(ctx, followers, func(ctx context.Context, h *Host) error { return h.follow(ctx, source, from) })
}

// Rejoin makes a host a read-only replica of the master, and starts or thaws it if need be.
// Transactions that only this host has stay on it.
func (c *Cluster) Rejoin(ctx context.Context, host *Host) error {
	master := c.Master()
	if host == master {
		return fmt.Errorf("%s is the master", host)
	}
	if host.Thaw(); !host.Live() {
		if err := host.Start(ctx, "--read-only=ON"); err != nil {
			return err
		}
	}
	status, err := host.status(ctx, "SLAVE")
	if err != nil {
		return err
	}
	host.mu.Lock()
	successor := host.successor
	host.mu.Unlock()
	switch {
	case successor != nil && successor.master == master:
		return host.follow(ctx, master, successor.at)
	case c.gtid:
		return host.follow(ctx, master, position{})
	case status["Master_Host"] == master.IP:
		return host.StartReplication(ctx)
	}
	return fmt.Errorf("%s missed a change of master, and without GTID its place in the new binlog is unknown", host)
}

// Rebuild replaces a host by an empty one at the same address, which replays the master's whole binlog.
// That is how a site deals with an old master that holds transactions which its successor never got.
func (c *Cluster) Rebuild(ctx context.Context, host *Host) error {
	host.Kill()
	host.setSuccessor(nil)
	host.ServerID += uint32(len(c.Hosts)) // a replica skips the events that carry its own id
	if err := os.RemoveAll(filepath.Join(host.dir, "data")); err != nil {
		return err
	}
	if err := host.create(ctx); err != nil {
		return err
	}
	return c.Rejoin(ctx, host)
}

// Diverged reports whether a host's last transaction is one that the master lacks.
func (c *Cluster) Diverged(ctx context.Context, host *Host) (bool, error) {
	last, err := host.Value(ctx, "SELECT COALESCE(MAX(id), 0) FROM lab.journal")
	if err != nil {
		return false, err
	}
	// Two writers can commit out of order, so all that is near the end counts.
	count := "SELECT COUNT(*) FROM lab.journal WHERE id BETWEEN " + last + " - 100 AND " + last
	has, err := host.Value(ctx, count)
	if err != nil {
		return false, err
	}
	masterHas, err := c.Master().Value(ctx, count)
	return has != masterHas, err
}
