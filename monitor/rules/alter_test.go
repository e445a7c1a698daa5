package rules_test

import (
	"fmt"
	"testing"
	"time"

	"cdcwatch/monitor/model"
)

// setting is a kind of cluster and of load.
type setting struct {
	name   string
	setups []func(*world)
}

func quietTables(w *world) { w.written = []model.Table{uncaptured()} }
func twoTables(w *world)   { w.written = []model.Table{orders(), items(), uncaptured()} }

func bothPositionings() []setting {
	return []setting{{"with GTID", nil}, {"file numbers rise", []func(*world){gtidOff(3, 7, 9)}}, {"file numbers fall", []func(*world){gtidOff(9, 7, 3)}}}
}

// inEachSetting gives the test a world in which cdcwatch has seen a connector on each name commit an offset.
func inEachSetting(t *testing.T, mode model.Mode, test func(w *world, onMaster, onReplica *connector)) {
	for _, s := range bothPositionings() {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, mode, s.setups...)
			onMaster, onReplica := w.addConnector("on-master", masterName), w.addConnector("on-replica", replicaName)
			w.warmUp()
			w.run(5 * time.Second)
			w.flush()
			test(w, onMaster, onReplica)
		})
	}
}

// awaitAllHealed waits until each connector is at rest where its name leads, with its own modes in its config.
func (w *world) awaitAllHealed(limit time.Duration) {
	w.t.Helper()
	w.within(limit, "all are in place", w.allInPlace)
	for _, c := range w.connectors {
		w.awaitHealed(limit, c, w.resolve(c.Dials)[0])
		c.wantOwnModes()
	}
}

func (c *connector) wantOwnModes() {
	c.w.t.Helper()
	if c.Settings != (model.HistorySettings{Topic: c.HistoryTopic}) {
		c.w.fatalf("%s is left with %+v", c.Name, c.Settings)
	}
}

// plannedSwitch alters all three hosts, and calls between after each step.
func (w *world) plannedSwitch(s statement, between func()) {
	old, successor := w.master, w.resolve(replicaName)[0]
	for _, step := range []func(){
		func() { w.point(replicaName, old) },
		func() {
			for _, h := range w.hosts {
				if h != old {
					h.alterUnlogged(s)
				}
			}
		},
		func() { w.switchOver(successor, masterName, replicaName) },
		func() { old.alterUnlogged(s) },
		func() { w.point(replicaName, old) },
	} {
		step()
		between()
	}
}

func TestRepairModeCarriesConnectorsThroughThePlannedSwitch(t *testing.T) {
	t.Parallel()
	loads := map[string]func(*world){
		"busy": twoTables, "quiet": quietTables, "idle": func(w *world) { w.busy = false },
		"busy with a name cache": withNameCache,
		"quiet with heartbeats": func(w *world) {
			quietTables(w)
			heartbeats(w.connectors[0])
			heartbeats(w.connectors[1])
		},
		"busy on Debezium 1.9": func(w *world) {
			w.connectors[0].Debezium, w.connectors[1].Debezium = model.Version{Major: 1, Minor: 9}, model.Version{Major: 2, Minor: 7}
		},
	}
	for name, load := range loads {
		t.Run(name, func(t *testing.T) {
			inEachSetting(t, model.Repair, func(w *world, onMaster, onReplica *connector) {
				load(w)
				onMaster.policy.NameCache, onReplica.policy.NameCache = w.worker.nameCache, w.worker.nameCache
				w.run(w.worker.nameCache)
				w.plannedSwitch(addNote().taking(3*time.Second), func() {
					w.run(5 * time.Second)
					w.awaitAllHealed(w.worker.flushEvery + 15*time.Second)
				})
				w.busy, w.written = true, []model.Table{orders()}
				w.run(15 * time.Second)
				w.awaitAllHealed(0)
				w.wantTold(0, model.RestartFailed, model.WrongValues, model.UnsafeReconnect, model.PhantomEvents)
				w.wantCalm()
			})
		})
	}
}

func unloggedChanges() map[string]statement {
	return map[string]statement{
		"note":     addNote(),
		"tax":      swapColumns(),
		"bigint":   setColumn(orders(), column("net", "bigint")),
		"unsigned": setColumn(orders(), column("net", "int unsigned")),
		"void":     setColumn(orders(), column("state", "enum", "new", "paid", "void")),
	}
}

func TestUnloggedAlterIsFoundOnAQuietTable(t *testing.T) {
	t.Parallel()
	for word, change := range unloggedChanges() {
		t.Run(word, func(t *testing.T) {
			inEachSetting(t, model.Observe, func(w *world, _, _ *connector) {
				quietTables(w)
				w.b.alterUnlogged(change)
				w.run(4 * time.Second)
				for subject, want := range map[string]model.Severity{"on-replica": model.Critical, "on-master": model.Info} {
					if f := w.findingAbout(subject, model.SchemaMismatch); f.Severity != want || !mentions(f, word, "shop.orders", w.b.address) {
						w.fatalf("%s: %s %q, want %s that mentions %q", subject, f.Severity, f.Summary, want, word)
					}
				}
			})
		})
	}
}

func TestFindingSaysSinceWhenRowsComeOutWrong(t *testing.T) {
	t.Parallel()
	inEachSetting(t, model.Observe, func(w *world, onMaster, _ *connector) {
		quietTables(w)
		w.run(3 * time.Second)
		w.a.alterUnlogged(unloggedChanges()["bigint"])
		w.awaitFinding(10*time.Second, model.SchemaMismatch, "no row has come out wrong yet")
		twoTables(w)
		w.within(time.Second, "a row comes out wrong", func() bool { return onMaster.wrong() > 0 })
		w.awaitFinding(5*time.Second, model.SchemaMismatch, "wrong since "+w.now.Format(time.RFC3339))
	})
}

func TestLoggedAlterRaisesNothing(t *testing.T) {
	t.Parallel()
	bigint := column("net", "bigint")
	online := func(gap time.Duration) func(*world, *connector) {
		return func(w *world, _ *connector) {
			for _, s := range onlineChange(bigint) {
				w.a.alter(s)
				w.run(gap)
			}
		}
	}
	for name, play := range map[string]func(*world, *connector){
		"at once": func(w *world, _ *connector) { w.a.alter(addNote()) },
		"a long one": func(w *world, _ *connector) {
			w.a.alter(swapColumns().taking(20 * time.Second))
			w.run(20 * time.Second)
		},
		"a longer VARCHAR unlogged": func(w *world, _ *connector) { w.b.alterUnlogged(longerVarchar()) },
		"an online change":          online(3 * time.Second),
		"a quick online change":     online(tick),
		"two in one second, the connector between them": func(w *world, c *connector) {
			w.a.alter(addNote())
			c.stream()
			c.stalled = true
			w.a.alter(swapColumns())
			w.run(5 * time.Second)
		},
		"replicas behind": func(w *world, _ *connector) {
			w.b.held, w.c.held = true, true
			w.a.alter(swapColumns())
			w.run(30 * time.Second)
		},
		"connector behind": func(w *world, c *connector) {
			c.stalled = true
			w.a.alter(swapColumns())
			w.run(80 * time.Second)
		},
		"connector behind, and cdcwatch restarted": func(w *world, c *connector) {
			c.stalled = true
			w.a.alter(swapColumns())
			w.startDaemon()
			w.run(20 * time.Second)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inEachSetting(t, model.Repair, func(w *world, onMaster, _ *connector) {
				play(w, onMaster)
				onMaster.stalled, w.b.held, w.c.held = false, false, false
				w.run(15 * time.Second)
				w.wantTold(0, model.SchemaMismatch)
				w.wantOnlyAlarms()
				w.wantWrites()
				w.awaitAllHealed(0)
			})
		})
	}
}

func TestHealModeMovesToTheOldShapeWhileTheMasterHasIt(t *testing.T) {
	t.Parallel()
	for _, word := range []string{"note", "bigint"} {
		t.Run(word, func(t *testing.T) {
			w, c := watched(t, model.Heal, replicaName)
			w.b.alterUnlogged(unloggedChanges()[word])
			w.within(5*time.Second, "it no longer reads", func() bool { return c.host() == nil })
			w.run(15 * time.Second)
			w.point(replicaName, w.a)
			w.awaitHealed(10*time.Second, c, w.a)
			c.wantSent(model.EditConfig, 0)
			w.run(10 * time.Second)
			w.wantCalm()
		})
	}
}

func TestHealModeFencesAtTheSwitchAndOneCommandSendsTheRowsAgain(t *testing.T) {
	t.Parallel()
	inEachSetting(t, model.Heal, func(w *world, onMaster, onReplica *connector) {
		onReplica.stop()
		w.b.alterUnlogged(addNote())
		w.run(5 * time.Second)
		w.daemon = nil
		w.switchOver(w.b, masterName)
		w.startDaemon()
		w.within(3*time.Second, "it is fenced", func() bool { return onMaster.status.Halted() })
		if onMaster.wrong() == 0 {
			w.fatalf("no row slipped out, so nothing is tested")
		}
		w.awaitFinding(15*time.Second, model.LeftStopped, "--repair")
		onMaster.wantSent(model.EditConfig, 0)
		w.orderRepair(onMaster)
		w.awaitHealed(15*time.Second, onMaster, w.b)
		onMaster.wantOwnModes()
		w.wantTold(1, model.HistoryRebuilt)
	})
}

// The old master has logged rows without the new column, so only the new master has them.
func TestRowsThatAReplicaHasCutAreNotReadThere(t *testing.T) {
	t.Parallel()
	inEachSetting(t, model.Repair, func(w *world, _, c *connector) {
		w.b.alterUnlogged(addNote())
		w.c.alterUnlogged(addNote())
		w.point(replicaName, w.a)
		w.awaitHealed(15*time.Second, c, w.a)
		w.daemon = nil
		w.switchOver(w.b, masterName)
		w.run(3 * time.Second)
		w.a.alterUnlogged(addNote())
		w.startDaemon()
		w.run(time.Minute)
		if c.host() != nil || c.wrong() == 0 || w.told(model.RestartBlocked) > 2 {
			w.fatalf("it reads %v with %d wrong rows: want it held, and people told once", c.host(), c.wrong())
		}
		w.point(replicaName, w.b)
		w.awaitAllHealed(20 * time.Second)
	})
}

func TestRestartOntoRowsThatWereCutIsReported(t *testing.T) {
	t.Parallel()
	w, c := watched(t, model.Observe, masterName)
	change := unloggedChanges()["bigint"]
	c.stop()
	w.b.alterUnlogged(change)
	w.run(3 * time.Second)
	w.switchOver(w.b, masterName)
	w.orderRepair(c)
	w.awaitHealed(20*time.Second, c, w.b)
	c.stop()
	w.run(3 * time.Second)
	w.a.alterUnlogged(change)
	w.run(3 * time.Second)
	c.Dials = w.a.address
	c.resume()
	if w.awaitFinding(15*time.Second, model.WrongValues, "shop.orders"); c.wrong() == 0 {
		w.fatalf("no row is wrong, so nothing is tested")
	}
}

func TestAlterThatIsTakenBackLeavesNoAlarm(t *testing.T) {
	t.Parallel()
	w, c := watched(t, model.Heal, masterName)
	quietTables(w)
	w.a.alterUnlogged(addNote())
	w.run(10 * time.Second)
	w.a.tables = firstTables()
	w.run(3 * time.Second)
	twoTables(w)
	w.switchOver(w.b, masterName)
	w.awaitHealed(10*time.Second, c, w.b)
	w.run(10 * time.Second)
	w.wantCalm()
}

func TestRepairModeCuresAnAlterUnderTheConnector(t *testing.T) {
	t.Parallel()
	for word, change := range unloggedChanges() {
		for _, load := range []setting{{"busy", nil}, {"quiet", []func(*world){quietTables}}} {
			t.Run(fmt.Sprint(word, "/", load.name), func(t *testing.T) {
				w := newWorld(t, model.Repair, withFullMetadata)
				c := w.addConnector("cdc", masterName)
				w.warmUp()
				for _, setUp := range load.setups {
					setUp(w)
				}
				c.dropsQueue = 1
				for _, h := range w.hosts {
					h.alterUnlogged(change)
				}
				w.run(20 * time.Second)
				twoTables(w)
				w.run(2 * time.Second)
				w.awaitAllHealed(15 * time.Second)
				w.wantCalm()
			})
		}
	}
}
