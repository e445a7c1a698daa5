package lab

import (
	"context"
	"fmt"
	"slices"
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
		if err := host.attach(ctx, latest); err != nil {
			return err
		}
		if err := host.catchUp(ctx, latest); err != nil {
			return err
		}
	}
	return c.crown(ctx, to, without(replicas, to))
}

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
	c.setMaster(to, at)
	return at, nil
}

func followAll(ctx context.Context, followers []*Host, source *Host, from position) error {
	return each(ctx, followers, func(ctx context.Context, h *Host) error { return h.follow(ctx, source, from) })
}
