package rules_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"cdcwatch/monitor/model"
)

// change spoils, or spares, a move from the replica b to the replica c.
type change func(*world, *connector)

func all(changes ...change) change {
	return func(w *world, c *connector) {
		for _, apply := range changes {
			apply(w, c)
		}
	}
}

func landing(adjust func(*model.Server)) change {
	return func(w *world, _ *connector) { w.c.adjust = adjust }
}

func config(apply option) change { return func(_ *world, c *connector) { apply(c) } }

func debezium(major, minor int) change {
	return config(func(c *connector) { c.Debezium = model.Version{Major: major, Minor: minor} })
}

func connect(major, minor int) change {
	return config(func(c *connector) { c.Connect = model.Version{Major: major, Minor: minor} })
}

func snapshotMode(mode string) change { return config(func(c *connector) { c.SnapshotMode = mode }) }

func replicationFilter(rule, value string) change {
	return landing(func(s *model.Server) { s.Links[0].Filters = []model.Filter{{Rule: rule, Value: value}} })
}

func onlyShop(_ *world, c *connector) {
	c.Databases = model.NameFilter{Key: "database.include.list", Patterns: []model.Pattern{regexp.MustCompile("^shop$")}}
}

func tagged(w *world, _ *connector) {
	w.c.executed = w.c.executed.Union(w.parseGTIDs(string(w.a.id) + ":batch:1"))
}

func errantWrite(w *world, _ *connector) { w.b.commit() }
func lagging(w *world, _ *connector)     { w.c.held = true }
func purgedAll(w *world, _ *connector)   { w.c.purged = w.c.executed }
func noChange(*world, *connector)        {}

func alteredLanding(w *world, _ *connector) { w.c.alterUnlogged(addNote()) }

// repairMode has the gates allow for a repair, and no budget for the move.
func repairMode(w *world, c *connector) { c.policy.Mode, w.policy.Budget = model.Repair, 0 }

func flushed(w *world, c *connector) {
	w.run(3 * time.Second)
	c.flush()
}

func historyAfterOffset(w *world, c *connector) {
	c.HistoryTopic = "made later"
	c.recordLive(w.b, w.b.end)
}

func phantoms(w *world, c *connector) {
	w.b.append(w.a.commit())
	w.b.append(w.a.commit())
	w.a.crash()
	w.step()
	w.b.crash()
	c.flush()
	w.failOver(w.c)
}

type gateCase struct {
	name     string
	change   change
	want     model.Outcome
	mentions string
}

func (tc gateCase) check(t *testing.T, got model.Verdict) {
	t.Helper()
	if got.Outcome != tc.want || !strings.Contains(got.Evidence+got.NextStep, tc.mentions) {
		t.Fatalf("verdict = %s, next %q, want %s that mentions %q", got, got.NextStep, tc.want, tc.mentions)
	}
}

func settingGates() map[model.Gate][]gateCase {
	return map[model.Gate][]gateCase{
		model.GateTopology: {
			{"master down", func(w *world, _ *connector) { w.a.crash() }, model.Wait, "down"},
			{"master out of sight", func(w *world, _ *connector) { w.a.hidden = true }, model.Wait, "does not answer"},
			{"no writable host", func(w *world, _ *connector) { w.a.readOnly = true }, model.Wait, "writable"},
			{"failover lock", func(w *world, _ *connector) { w.b.switching = true }, model.Wait, "lock"},
		},
		model.GateLanding: {
			{"no such name", func(w *world, _ *connector) { w.point(replicaName) }, model.Wait, "does not resolve"},
			{"host down", func(w *world, _ *connector) { w.c.crash() }, model.Wait, "does not answer"},
			{"stale replica", func(w *world, _ *connector) { w.c.applying = false }, model.Wait, "applier"},
			{"not allowed", config(func(c *connector) { c.policy.Attach = model.AttachMaster }), model.Wait, "does not allow"},
			{"no PROCESS", landing(withoutProcess), model.Unknown, "GRANT PROCESS"},
		},
		model.GateWorker: {
			{"no status", func(w *world, _ *connector) { w.worker.listFault = timeout() }, model.Unknown, "no status"},
			{"dead broker", func(w *world, _ *connector) { w.worker.offsetFault = timeout() }, model.Unknown, "brokers"},
		},
		model.GateOffset: {
			{"forbidden", func(w *world, _ *connector) { w.worker.offsetFault = forbidden() }, model.Unknown, "forbidden"},
			{"Connect 3.4", connect(3, 4), model.Unknown, "3.4"},
			{"none yet", config(func(c *connector) { c.committed = model.Offset{}; c.w.forget() }), model.Pass, ""},
			{"none at all", config(func(c *connector) { c.stop(); c.committed = model.Offset{}; c.w.forget() }), model.Refuse, "no stored offset"},
		},
		model.GateSnapshot: {
			{"full", config(func(c *connector) { c.committed.InSnapshot = true }), model.Wait, "snapshot"},
			{"incremental", config(func(c *connector) { c.committed.IncrementalSnapshot = true }), model.Wait, "incremental"},
			{"unfinished", config(func(c *connector) { c.stop(); c.committed.InSnapshot = true }), model.Refuse, "unfinished"},
		},
		model.GateSnapshotMode: {
			{"no_data", snapshotMode("no_data"), model.Pass, ""},
			{"when_needed", snapshotMode("when_needed"), model.Pass, ""},
			{"always", snapshotMode("always"), model.Refuse, "always"},
			{"initial_only", snapshotMode("initial_only"), model.Refuse, "never streams"},
			{"recovery", snapshotMode("recovery"), model.Refuse, "recovery"},
			{"custom", snapshotMode("custom"), model.Unknown, "custom"},
		},
	}
}

func binlogGates() map[model.Gate][]gateCase {
	return map[model.Gate][]gateCase{
		model.GateGTID: {
			{"off", landing(withoutGTID), model.Refuse, "gtid_mode"},
			{"ignored", config(func(c *connector) { c.IgnoresGTID = true }), model.Refuse, "gtid.ignore.on.recovery"},
			{"not in the offset", config(func(c *connector) { c.committed.GTIDs = model.GTIDSet{} }), model.Refuse, "no GTIDs"},
			{"tags on 3.6", all(tagged, debezium(3, 6)), model.Pass, ""},
			{"tags on 3.5", all(tagged, debezium(3, 5)), model.Refuse, "tagged"},
			{"tags on an unknown version", all(tagged, debezium(0, 0)), model.Unknown, "tagged"},
		},
		model.GateBinlogFormat: {
			{"no binlog", landing(func(s *model.Server) { s.Binlog.Enabled = false }), model.Refuse, "log_bin"},
			{"mixed", landing(func(s *model.Server) { s.Binlog.Format = "MIXED" }), model.Refuse, "MIXED"},
			{"minimal image", landing(func(s *model.Server) { s.Binlog.RowImage = "MINIMAL" }), model.Refuse, "MINIMAL"},
			{"one of two addresses", all(landing(func(s *model.Server) { s.Binlog.Format = "MIXED" }),
				func(w *world, _ *connector) { w.point(replicaName, w.b, w.c) }), model.Refuse, "10.0.0.3"},
		},
		model.GateLogsReplicated: {
			{"replica", landing(notLogging), model.Refuse, "log_replica_updates"},
			{"master, which logs its own", func(w *world, _ *connector) { w.a.adjust = notLogging; w.point(replicaName, w.a) }, model.Pass, ""},
		},
		model.GateFilters: {
			{"replication", replicationFilter("Replicate_Do_DB", "shop"), model.Refuse, "Replicate_Do_DB"},
			{"binlog", landing(func(s *model.Server) { s.Binlog.DoDB = []string{"other"} }), model.Refuse, "Binlog_Do_DB"},
			{"a captured database", all(onlyShop, replicationFilter("Replicate_Ignore_DB", "shop")), model.Refuse, "shop"},
			{"another database", all(onlyShop, replicationFilter("Replicate_Ignore_DB", "audit")), model.Pass, ""},
			{"a wildcard", all(onlyShop, replicationFilter("Replicate_Wild_Ignore_Table", "sh%.%")), model.Refuse, "sh%"},
		},
		model.GateSourceFilter: {
			{"includes the master", config(func(c *connector) { c.Sources = onlyFrom(c.w.a) }), model.Pass, ""},
			{"includes another host", config(func(c *connector) { c.Sources = onlyFrom(c.w.b) }), model.Refuse, "gtid.source.includes"},
			{"excludes the master", config(func(c *connector) { c.Sources = onlyFrom(c.w.a); c.Sources.Exclude = true }), model.Refuse, "drops every row"},
			{"opaque", config(func(c *connector) { c.Sources = model.NameFilter{Key: "gtid.source.includes", Opaque: true} }), model.Unknown, "evaluated"},
			{"skips a new master's first rows", func(w *world, c *connector) {
				c.SkipsNewSources = true
				w.switchOver(w.c, masterName)
			}, model.Refuse, "gtid.new.channel.position"},
		},
	}
}

func setGates() map[model.Gate][]gateCase {
	isManaged := config(managed)
	return map[model.Gate][]gateCase{
		model.GateErrant: {
			{"read, and not on the landing host", errantWrite, model.Refuse, "SET GTID_NEXT='00000002-0000-0000-0000-000000000000:1'; BEGIN; COMMIT;"},
			{"cured on the master", func(w *world, _ *connector) { w.a.append(w.b.commit()) }, model.Pass, ""},
			{"excluded", all(errantWrite, config(func(c *connector) { c.Sources = onlyFrom(c.w.a) })), model.Pass, ""},
		},
		model.GateLag: {
			{"behind the stream", lagging, model.Wait, "not yet applied"},
			{"master restored from a backup", func(w *world, c *connector) {
				w.busy, c.committed.GTIDs = false, w.a.executed.Union(w.a.executed.Next(w.a.id))
				w.point(replicaName, w.a)
			}, model.Refuse, "no longer has"},
		},
		model.GatePurged: {
			{"needed", purgedAll, model.Refuse, "has purged"},
			{"not needed", func(w *world, c *connector) { w.c.purged = c.committed.GTIDs }, model.Pass, ""},
			{"no offset to tell by", all(purgedAll, config(func(c *connector) { c.committed = model.Offset{} })), model.Wait, "flush"},
		},
		model.GateHistory: {
			{"no DDL among the phantoms", phantoms, model.Pass, ""},
			{"unreadable", all(func(w *world, _ *connector) { w.worker.historyFault = timeout() }, phantoms), model.Unknown, "cdc-history"},
			{"DDL among the phantoms", func(w *world, c *connector) {
				w.b.append(w.a.alter(longerVarchar()))
				phantoms(w, c)
			}, model.Refuse, "schema history"},
		},
		model.GatePosition: {
			{"no GTID, and no host for the offset", func(w *world, c *connector) {
				c.quiet, c.offset, c.committed.GTIDs, c.committed.Position.File = true, model.Offset{}, model.GTIDSet{}, "other.000001"
				for _, h := range w.hosts {
					h.adjust = withoutGTID
				}
			}, model.Wait, "which host"},
			{"a history that begins after the offset", historyAfterOffset, model.Refuse, "replay none"},
		},
		model.GateShape: {
			{"tables that cannot be read", func(w *world, _ *connector) { w.c.catalogFault = timeout() }, model.Unknown, "GRANT REFERENCES"},
			{"columns that are hidden", func(w *world, _ *connector) { w.c.hidesColumns = true }, model.Unknown, "may not see the columns of shop.items"},
			{"an unlogged ALTER", alteredLanding, model.Refuse, "has the column note"},
			{"the same, with no grant to read the binlog", all(alteredLanding, func(w *world, _ *connector) { w.c.hidesBinlog = true }), model.Unknown, "may not read"},
			{"the same in repair mode, with old rows past the offset", all(alteredLanding, repairMode), model.Wait, "earlier shape"},
			{"the same in repair mode, with none", all(alteredLanding, repairMode, flushed), model.Pass, "will be rebuilt"},
			{"the same on an unknown version", all(alteredLanding, repairMode, flushed, debezium(0, 0)), model.Unknown, "version"},
			{"a member that the binlog does not show", all(repairMode, func(w *world, _ *connector) { w.c.alterUnlogged(unloggedChanges()["void"]) }), model.Wait, "does not prove"},
			{"a longer VARCHAR", func(w *world, _ *connector) { w.c.alterUnlogged(longerVarchar()) }, model.Pass, ""},
			{"a logged ALTER that is still to be read", func(w *world, c *connector) { c.stalled = true; w.a.alter(addNote()) }, model.Pass, ""},
			{"a logged ALTER that is still to be applied", all(lagging, func(w *world, _ *connector) { w.a.alter(addNote()); w.step(); w.startDaemon() }), model.Wait, "yet to apply"},
			{"a logged ALTER after an unlogged one", all(alteredLanding, func(w *world, c *connector) {
				w.run(3 * time.Second)
				c.stalled = true
				w.a.alter(swapColumns())
			}), model.Refuse, "must be rebuilt"},
			{"an old shape under a master with the new", func(w *world, _ *connector) { w.a.alterUnlogged(addNote()) }, model.Refuse, "lack values"},
		},
		model.GatePlainRestart: {
			{"hosts that log alike", isManaged, model.Pass, ""},
			{"another layout", all(isManaged, landing(otherLayout)), model.Refuse, "differently"},
			{"another layout on Connect 3.5", all(connect(3, 5), landing(otherLayout)), model.Refuse, "offsets topic"},
			{"commits out of order", all(isManaged, landing(func(s *model.Server) { s.Binlog.InOrder = false })), model.Refuse, "commit_order"},
			{"another transaction may come first", all(isManaged, func(w *world, _ *connector) { w.c.commit() }), model.Wait, "sends first"},
			{"when_needed on a replica", all(isManaged, snapshotMode("when_needed")), model.Refuse, "snapshot"},
			{"phantoms", all(isManaged, phantoms), model.Refuse, "died"},
		},
	}
}

// verdictOf plays a change in observe mode, and returns what one gate then says of a move.
func verdictOf(t *testing.T, name model.Gate, apply change) model.Verdict {
	_, c := watched(t, model.Observe, replicaName)
	return c.verdictAfter(name, apply)
}

func (c *connector) verdictAfter(name model.Gate, apply change) model.Verdict {
	w := c.w
	w.point(replicaName, w.c)
	apply(w, c)
	w.run(12 * time.Second)
	gates := c.report().Gates
	at := slices.IndexFunc(gates, func(v model.Verdict) bool { return v.Gate == name })
	if at < 0 {
		w.fatalf("the gate %s was not asked", name)
	}
	return gates[at]
}

func TestEveryGate(t *testing.T) {
	for _, name := range model.Gates() {
		cases := slices.Concat(settingGates()[name], binlogGates()[name], setGates()[name])
		if !slices.ContainsFunc(cases, func(tc gateCase) bool { return tc.want.Blocks() }) {
			t.Errorf("no case makes the gate %s block", name)
		}
		if name != model.GatePlainRestart {
			cases = append(cases, gateCase{"the ordinary case", noChange, model.Pass, ""})
		}
		for _, tc := range cases {
			t.Run(string(name)+"/"+tc.name, func(t *testing.T) {
				t.Parallel()
				tc.check(t, verdictOf(t, name, tc.change))
				waive := config(func(c *connector) { c.policy.Waive = []model.Gate{name} })
				if !tc.want.Blocks() {
					return
				}
				if got := verdictOf(t, name, all(waive, tc.change)); got.Outcome != model.Waived {
					t.Errorf("with a waiver, verdict = %s, want waived", got)
				}
			})
		}
	}
}

func TestPurgeIsSilentLossOnlyWhereDebeziumGoesOnRegardless(t *testing.T) {
	purgedNewOrigin := func(w *world, _ *connector) { w.c.purged = w.c.commit().gtid }
	for version, want := range map[string]bool{"2.5": false, "2.6": true, "3.1": true, "3.2": false} {
		v := model.ParseVersion(version)
		if got := verdictOf(t, model.GatePurged, all(debezium(v.Major, v.Minor), purgedNewOrigin)); got.Outcome != model.Refuse || got.LosesRows != want {
			t.Errorf("Debezium %s: verdict = %s, loses rows = %t, want a refusal and %t", version, got, got.LosesRows, want)
		}
	}
}

func TestLaggingLandingHostIsWaitedFor(t *testing.T) {
	w, c := watched(t, model.Heal, replicaName)
	w.c.held = true
	w.run(10 * time.Second)
	w.point(replicaName, w.c)
	w.awaitFinding(15*time.Second, model.RestartBlocked, "not yet applied")
	w.wantWrites()
	w.c.held = false
	w.awaitHealed(5*time.Second, c, w.c)
	w.wantCalm()
}
