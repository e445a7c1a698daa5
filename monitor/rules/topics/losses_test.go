package topics_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"cdcwatch/monitor/model"
)

func TestResets(t *testing.T) {
	refill := func(topic string, n int) func(*world) {
		return func(w *world) {
			w.log(topic).wipe()
			w.write(topic, n)
		}
	}
	for name, c := range map[string]struct {
		lose     func(*world)
		subject  string
		mentions []string
	}{
		"emptied":                  {refill(rows, 0), rows, []string{"fell from offset 10 to 0", "broker 1 at kafka-1:9092 (log.dirs /data)", "cdcwatch ack " + rows}},
		"refilled past its end":    {refill(rows, 30), rows, []string{"offset 9 holds another record"}},
		"refilled to its very end": {refill(history, 10), history, []string{"Do not restart the worker", "--repair"}},
		"deleted":                  {func(w *world) { delete(w.logs, beats) }, beats, []string{"no longer exists"}},
		"the offsets":              {refill("offsets", 1), "offsets", []string{"main's own offset topic", "Do not restart the worker"}},
		"refilled with the same times": {func(w *world) {
			for i := range w.log(rows).records {
				w.log(rows).records[i].Hash++
			}
			w.write(rows, 1)
		}, rows, nil},
		"a changed log directory": {func(w *world) {
			w.logDirs = "/new"
			for _, partitions := range w.logs {
				partitions[0].wipe()
			}
		}, address(1), []string{"6 topics", "changed from /data to /new", "config topic configs", "history topic " + history, "Do not restart the worker"}},
	} {
		for when, around := range map[string]func(*world, func()){
			"in a moment":             func(_ *world, lose func()) { lose() },
			"with a broker restart":   func(w *world, lose func()) { w.bounce(1, lose) },
			"while cdcwatch was down": (*world).crash,
		} {
			t.Run(name+" "+when, func(t *testing.T) {
				w := settled(t)
				around(w, func() { c.lose(w) })
				w.run(promised)
				w.wantOne(model.TopicReset, c.subject, c.mentions...)
				w.crash(func() {})
				w.run(time.Minute)
				if w.wantNone(model.TopicReset); len(w.openResets()) != 1 {
					t.Fatalf("after a restart the findings are %v", w.decision.Findings)
				}
				w.memory.Ack(c.subject)
				w.run(time.Minute)
				if w.wantNone(model.TopicReset); len(w.openResets()) != 0 {
					t.Fatalf("after the ack the findings are %v", w.decision.Findings)
				}
			})
		}
	}
}

func TestASecondResetFiresAgain(t *testing.T) {
	w := settled(t)
	for range 2 {
		w.log("offsets").wipe()
		began := w.now
		w.run(promised)
		if w.wantOne(model.TopicReset, "offsets"); w.delivery().Value.OffsetsReset.Before(began) || !w.delivery().Value.ConfigsReset.IsZero() {
			t.Errorf("after a loss at %v the delivery is %+v", began, w.delivery())
		}
		w.write("offsets", 3)
		w.run(promised)
	}
}

func TestWhatIsNoReset(t *testing.T) {
	for name, happen := range map[string]func(*world){
		"an end that dips for one look": func(w *world) {
			w.log(rows).end -= 3
			w.sweep()
			w.log(rows).end += 3
		},
		"a topic that one broker has not heard of": func(w *world) {
			kept := w.logs[rows]
			delete(w.logs, rows)
			w.run(2500 * time.Millisecond)
			w.logs[rows] = kept
		},
		"someone else's topic": func(w *world) { w.log("foreign").wipe() },
		"a connector deleted with its topics": func(w *world) {
			delete(w.logs, rows)
			w.run(2 * time.Second)
			w.fleet.Connectors = nil
		},
		"the same while cdcwatch was down": func(w *world) {
			w.crash(func() { delete(w.logs, rows); w.fleet.Connectors = nil })
		},
		"the old history after a repair, named like a table": func(w *world) {
			for _, name := range []string{"shop.schema.history", "shop.schema.history-2"} {
				w.addPartition(name, 1)
				w.write(name, 3)
				w.fleet.Connectors[0].HistoryTopic = name
				w.run(time.Minute)
			}
			delete(w.logs, "shop.schema.history")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := settled(t)
			happen(w)
			w.run(2 * time.Minute)
			if len(w.notices) > 0 {
				t.Errorf("false alarm: %+v", w.notices)
			}
		})
	}
}

func TestConnectorsThatWentWithTheConfigTopic(t *testing.T) {
	w := settled(t)
	w.crash(func() { clear(w.logs); w.fleet.Connectors = nil })
	w.run(promised)
	w.wantOne(model.TopicReset, "main/kafka", history, rows)
}

func TestALatePartitionJoinsTheMessageAboutItsBroker(t *testing.T) {
	w := settled(t)
	w.bounce(1, func() {
		for _, partitions := range w.logs {
			partitions[0].wipe()
		}
		w.log(rows).Leader = model.NoLeader
	})
	w.run(promised)
	w.wantOne(model.TopicReset, address(1), "5 topics")
	w.log(rows).Leader = 1
	w.run(promised)
	if w.wantNone(model.TopicReset); !strings.Contains(w.openResets()[0], "6 topics") {
		t.Errorf("the findings are %v", w.decision.Findings)
	}
}

func TestConsumerGroups(t *testing.T) {
	w := settled(t, func(w *world) {
		for group, offset := range map[string]int64{"ahead": 10, "idle": 4, "alert": 9, "lost": 7, "busy": 2} {
			w.commit(group, rows, offset)
		}
		w.commit("elsewhere", history, 3)
	})
	w.log(rows).wipe()
	w.write(rows, 6)
	w.commit("alert", rows, 6)
	w.commit("busy", rows, 3)
	delete(w.commits[rows], "lost")
	w.run(promised)
	got := w.wantOne(model.TopicReset, rows, "past the end: ahead;", "will skip records: idle;", "may skip records: busy;", "vanished: lost")
	if strings.Contains(got.Summary, "alert") || strings.Contains(got.Summary, "elsewhere") {
		t.Errorf("it names a group that is safe: %s", got.Summary)
	}
}

func TestCommitsThatVanishAlone(t *testing.T) {
	w := settled(t, func(w *world) { w.commit("reader", rows, 4) })
	clear(w.commits) // they expire
	w.run(time.Minute)
	w.commit("other", rows, 4)
	w.run(time.Minute)
	w.wantNone(model.TopicReset)
	w.bounce(1, func() { clear(w.commits); w.log("__consumer_offsets").wipe() })
	w.run(promised)
	w.wantOne(model.TopicReset, "__consumer_offsets", "vanished: other")
}

func TestGroupsThatCannotBeReadYet(t *testing.T) {
	w := settled(t, func(w *world) { w.commit("reader", rows, 4) })
	w.groupsFault = &model.Fault{Kind: model.Busy, Text: "loading"}
	w.log(rows).wipe()
	w.run(promised)
	w.wantOne(model.TopicReset, rows, "groups cannot be read yet")
	w.crash(func() { w.groupsFault = nil })
	w.run(promised)
	if w.wantNone(model.TopicReset); !strings.HasSuffix(w.openResets()[0], "past the end: reader") {
		t.Errorf("the findings are %v", w.decision.Findings)
	}
}

func TestRecordsThatMayNotBeRead(t *testing.T) {
	w := settled(t, func(w *world) { w.readFault = &model.Fault{Kind: model.Rejected, Text: "Topic Authorization Failed"} })
	w.wantOne(model.TopicsUnwatched, "main/kafka", rows, "Authorization")
	w.log(rows).wipe()
	w.run(promised)
	w.wantOne(model.TopicReset, rows)
}

func TestHintsOfASingleLook(t *testing.T) {
	w := newWorld(t)
	w.policy.OneLook = true
	w.log("configs").wipe()
	w.log(history).startEpoch, w.log(rows).startEpoch = 2, 2
	w.run(2 * time.Second)
	w.wantOne(model.TopicReset, "configs", "although Connect lists connectors")
	w.wantOne(model.TopicSuspect, history)
}

func TestManyPartitions(t *testing.T) {
	const n = 10000
	w := settled(t, func(w *world) {
		for i := range n {
			w.addPartition(fmt.Sprint("extra.", i), 1)
			w.write(fmt.Sprint("extra.", i), 1)
		}
	})
	w.stores = 0
	for range 12 {
		w.write(rows, 1)
		w.run(10 * time.Second)
	}
	if w.stores > 2 || len(w.stored) > 150*n {
		t.Errorf("in two minutes %d bytes were stored %d times", len(w.stored), w.stores)
	}
	w.bounce(1, func() {
		for name, partitions := range w.logs {
			partitions[0].wipe()
			w.write(name, 20)
		}
	})
	w.run(promised)
	if got := w.wantOne(model.TopicReset, address(1), "Do not restart the worker"); len(got.Summary) > 1000 {
		t.Errorf("the summary has %d bytes", len(got.Summary))
	}
	w.run(time.Minute)
	if w.wantNone(model.TopicReset); !strings.HasPrefix(w.openResets()[0], "10006 topics") {
		t.Errorf("the findings are %v", w.decision.Findings)
	}
}

// Whatever harmless things happen, topic_reset fires for exactly the topics that lost records, once and in time.
func TestRandomTimelines(t *testing.T) {
	seeds, err := strconv.Atoi(os.Getenv("CDCWATCH_SEEDS"))
	if err != nil {
		seeds = 40
	}
	names := []string{rows, history, beats, "offsets", "extra.replicated"}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			w := settled(t, func(w *world) { w.addPartition("extra.replicated", 2, 1) })
			for range 60 {
				name := names[random.IntN(len(names))]
				p := w.logs[name][random.IntN(len(w.logs[name]))]
				broker := model.BrokerID(1 + random.IntN(2))
				around := []func(func()){
					func(do func()) { do() }, w.crash, func(do func()) { w.bounce(broker, do) },
				}[random.IntN(3)]
				if random.IntN(5) > 0 {
					around([]func(){
						func() { w.append(p, 1+random.IntN(20)) },
						func() { p.expire(p.start + random.Int64N(p.end-p.start+1)) },
						func() { w.append(p, 2); p.compact() },
						func() { w.addPartition(name, broker) },
						func() { p.Leader, p.Epoch = p.All[random.IntN(len(p.All))], p.Epoch+1 },
					}[random.IntN(5)])
					w.run(time.Duration(random.IntN(40)) * tick)
					w.wantNone(model.TopicReset)
					continue
				}
				w.append(p, 1)
				w.run(2 * promised) // for that record to be the stored witness
				around(func() {
					refill := random.Int64N(2 * p.end)
					p.wipe()
					w.append(p, int(min(refill, 500)))
				})
				w.run(promised)
				if w.wantOne(model.TopicReset, name); random.IntN(2) == 0 && !w.memory.Ack(name) {
					t.Fatal("there was nothing to acknowledge")
				}
				w.run(time.Second)
			}
			if slices.ContainsFunc(w.notices, func(n model.Notice) bool { return n.Code != model.BrokerDown && n.Code != model.TopicReset }) {
				t.Errorf("false alarm among %+v", w.notices)
			}
		})
	}
}
