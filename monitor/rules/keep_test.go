package rules_test

import (
	"slices"
	"testing"
	"time"

	"cdcwatch/monitor/model"
)

// startFromNow is a start without an offset, with snapshot.mode=no_data, after some more rows were written.
func (c *connector) startFromNow() {
	c.endTask()
	c.committed, c.startAt = model.Offset{}, c.w.now.Add(time.Hour)
	c.w.run(2 * time.Second)
	c.read = c.w.master.executed
	c.beginTask()
}

func TestLostOffsetIsRestored(t *testing.T) {
	for name, lose := range map[string]func(*world, *connector){
		"seen to vanish": func(w *world, c *connector) {
			c.startFromNow()
			w.awaitFinding(time.Minute, model.OffsetLost, "no longer has its offset")
		},
		"replaced before it is read again": func(w *world, c *connector) {
			c.quiet, w.brokers.OffsetsReset = true, w.now
			w.awaitFinding(time.Second, model.OffsetLost, "worker's memory", "Do not restart the worker")
			c.quiet, w.daemon = false, nil
			c.startFromNow()
			w.run(3 * time.Second)
			w.flush()
			w.startDaemon()
			w.awaitFinding(10*time.Second, model.OffsetLost, "started again")
		},
		"while cdcwatch was down": func(w *world, c *connector) {
			w.daemon = nil
			c.startFromNow()
			w.run(2 * time.Minute)
			w.startDaemon()
			w.run(12 * time.Second)
			w.brokers.OffsetsReset = w.now
			w.awaitFinding(10*time.Second, model.OffsetLost, "started again")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, c := watched(t, model.Heal, masterName)
			w.watchKafka()
			w.run(15 * time.Second)
			lose(w, c)
			w.run(2 * time.Minute)
			w.switchOver(w.b, masterName)
			w.awaitFinding(10*time.Second, model.RestartBlocked, "cdcwatch offsets restore cdc")
			if w.wantWrites(); c.lost() == 0 {
				w.fatalf("the test has lost no row")
			}
			w.command(model.CommandRestore, c)
			w.awaitHealed(15*time.Second, c, w.b)
			w.wantCalm()
		})
	}
}

func TestOffsetInMemoryIsWrittenAnew(t *testing.T) {
	t.Run("by a busy connector", func(t *testing.T) {
		w, _ := watched(t, model.Heal, masterName)
		w.watchKafka()
		w.brokers.OffsetsReset = w.now
		w.awaitFinding(time.Second, model.OffsetLost)
		w.awaitResolved(70*time.Second, model.OffsetLost)
		w.wantWrites()
	})
	t.Run("by a restore, although it reads the same", func(t *testing.T) {
		w, c := watched(t, model.Heal, masterName, heartbeats)
		w.watchKafka()
		w.busy = false
		w.run(2 * time.Minute)
		w.brokers.OffsetsReset = w.now
		w.run(3 * time.Minute)
		w.awaitFinding(0, model.OffsetLost)
		w.command(model.CommandRestore, c)
		w.awaitResolved(10*time.Second, model.OffsetLost)
		w.wantWrites(model.Stop, model.WriteOffset, model.Resume)
	})
}

func TestOffsetThatGoesBack(t *testing.T) {
	w, c := watched(t, model.Observe, masterName)
	early := c.committed
	w.run(2 * time.Minute)
	c.stop()
	w.run(40 * time.Second)
	c.committed = early
	w.awaitFinding(time.Minute, model.OffsetLost, "has gone back")
	w.command(model.CommandAck, c)
	w.awaitResolved(time.Second, model.OffsetLost)
	w.command(model.CommandMove, c)
	w.awaitHealed(10*time.Second, c, w.a)
	w.run(2 * time.Minute)
	w.wantTold(1, model.OffsetLost)
}

func TestConnectorThatConnectHasLostIsKept(t *testing.T) {
	w, c := watched(t, model.Heal, masterName, func(c *connector) { c.Public = map[string]string{"topic.prefix": "cdc"} })
	w.watchKafka()
	w.brokers.ConfigsReset = w.now
	c.endTask()
	c.startAt = w.now.Add(time.Hour)
	w.awaitFinding(time.Second, model.OffsetLost, "saved every connector's config")
	w.run(2 * time.Minute)
	w.wantTold(0, model.Detached)

	w.connectors, c.committed = nil, model.Offset{}
	w.awaitFinding(15*time.Second, model.OffsetLost, "cdcwatch offsets export cdc")
	w.startDaemon()
	w.run(15 * time.Second)
	if !slices.ContainsFunc(w.daemon.decision.Kept, func(k model.Kept) bool { return k.Gone && k.Offset.Exists() && k.Config["topic.prefix"] == "cdc" }) {
		w.fatalf("kept = %+v, want its offset and config", w.daemon.decision.Kept)
	}

	w.connectors, c.status = []*connector{c}, model.Status{Connector: model.Stopped}
	w.run(2 * time.Second)
	w.command(model.CommandRestore, c)
	w.awaitHealed(10*time.Second, c, w.a)
	w.wantCalm()
}
