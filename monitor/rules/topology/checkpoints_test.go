package topology

import (
	"math/rand/v2"
	"testing"
	"time"

	"cdcwatch/monitor/model"
)

// chain is a master and two replicas that log the same transactions at different positions.
type chain struct {
	*View
	// logged is how many transactions each host has.
	logged [3]int
}

func newChain() *chain {
	c := &chain{View: &View{Memory: &Memory{Hosts: map[model.HostID]*Host{}}, Now: time.Unix(1e9, 0)}}
	for _, id := range []model.HostID{"master", "first", "second"} {
		c.Hosts[id] = &Host{ID: id, Server: model.Server{ReadOnly: true, Binlog: model.Binlog{Enabled: true, LogsReplicated: true}}}
		c.All = append(c.All, c.Hosts[id])
	}
	return c
}

// mark lies after that many transactions.
func (c *chain) mark(host, count int) model.Mark {
	return model.Mark{Host: c.All[host].ID, Position: model.Position{File: "binlog.00000" + "528"[host:host+1], Pos: uint64(count * (100 + host))}}
}

// carry returns how many transactions precede the carried point.
func (c *chain) carry(from, count, to int) (int, bool) {
	carried, found := c.Carry(c.mark(from, count), c.All[to])
	return int(carried.Position.Pos) / (100 + to), found
}

// look reads each host's own position and then its link. meanwhile runs before and between the two.
func (c *chain) look(after time.Duration, meanwhile func()) {
	c.Now = c.Now.Add(after)
	for i, h := range c.All {
		meanwhile()
		h.ReadAt, h.Server.Binlog.Position = c.Now, c.mark(i, c.logged[i]).Position
		if meanwhile(); i > 0 {
			at := c.mark(0, c.logged[i]).Position
			h.Server.Links = []model.Link{{SourceID: "master", Connected: true, Applying: true, Received: at, Applied: at}}
		}
		c.recordTrail(h)
	}
}

// writeEachSecond keeps the replicas level, so that a count of transactions is one of seconds.
func (c *chain) writeEachSecond(looks, seconds int) {
	for range looks {
		n := c.logged[0] + seconds
		c.logged = [3]int{n, n, n}
		c.look(time.Duration(seconds)*time.Second, func() {})
	}
}

func TestCarryNeverSkipsATransaction(t *testing.T) {
	for seed := range uint64(20) {
		c, random, carried := newChain(), rand.New(rand.NewPCG(seed, 0)), 0
		for range 200 {
			c.look(time.Second, func() {
				c.logged[0] += random.IntN(3)
				replica := 1 + random.IntN(2)
				c.logged[replica] += random.IntN(c.logged[0] - c.logged[replica] + 1)
			})
			from, to := random.IntN(3), random.IntN(3)
			count := random.IntN(c.logged[from] + 1)
			if got, found := c.carry(from, count, to); found && got > count {
				t.Fatalf("seed %d: the point after %d transactions on host %d became the one after %d on host %d", seed, count, from, got, to)
			} else if found {
				carried++
			}
		}
		if carried < 150 {
			t.Errorf("seed %d: only %d of 200 points were carried", seed, carried)
		}
	}
}

func TestThinningKeepsFewCheckpointsAndBoundsTheRepeats(t *testing.T) {
	c := newChain()
	c.writeEachSecond(5000, 1)
	if kept := len(c.All[1].Trail.Checkpoints); kept > 100 {
		t.Errorf("%d checkpoints are kept, want at most 100", kept)
	}
	for count := 2; count <= 5000; count++ {
		for _, way := range [][2]int{{0, 1}, {1, 0}} {
			if got, found := c.carry(way[0], count, way[1]); !found || count-got > (5000-got)/thinning+1 {
				t.Fatalf("from host %d to %d, second %d became %d (found: %t)", way[0], way[1], count, got, found)
			}
		}
	}
}

func TestCheckpointsExpire(t *testing.T) {
	const day = 24 * 60 * 60
	c := newChain()
	c.writeEachSecond(50, day)
	for age, want := range map[int]bool{30: true, 36: false} {
		if _, found := c.carry(0, (50-age)*day, 1); found != want {
			t.Errorf("a point of %d days ago is carried: %t, want %t", age, found, want)
		}
	}
}

func TestNoCheckpointIsTrustedThatMayBeFalse(t *testing.T) {
	for name, spoil := range map[string]func(*chain){
		"the source's binlog starts over":  func(c *chain) { c.logged[0], c.All[1].Fault, c.All[2].Fault = 0, &model.Fault{}, &model.Fault{} },
		"the replica's binlog starts over": func(c *chain) { c.logged[1] = 0 },
		"the replica takes writes":         func(c *chain) { c.All[1].Server.ReadOnly, c.All[1].Trail = false, Trail{} },
		"it does not log what it replicates": func(c *chain) {
			c.All[1].Server.Binlog.LogsReplicated, c.All[1].Trail = false, Trail{}
		},
	} {
		c := newChain()
		c.writeEachSecond(10, 1)
		spoil(c)
		c.look(time.Second, func() {})
		if got, _ := c.carry(0, 10, 1); got > 0 {
			t.Errorf("%s: a point is carried to after %d transactions", name, got)
		}
	}
}
