package pubsub_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/pubsub"
	"cdcwatch/retry"
)

const (
	primary = "events.test:6379"
	a, b, c = "10.0.0.1:6379", "10.0.0.2:6379", "10.0.0.3:6379"
)

// habit is what a client does when it is cut.
type habit int

const (
	followsTheName habit = iota
	comesBack
	givesUp
)

type client struct {
	model.RedisClient
	channel model.Channel
	habit   habit
}

type server struct {
	model.RedisNode
	fault   *model.Fault
	clients []client
	// reads and publishes are added each second.
	reads, publishes int64
	censuses         int
}

// world is Redis on fake time. a starts as the master, and b as its replica.
type world struct {
	*testing.T
	now     time.Time
	policy  pubsub.Policy
	memory  *pubsub.Memory
	servers map[string]*server
	named   string
	// extra holds the facts that do not come from servers.
	extra pubsub.Facts

	serial   int64
	decision pubsub.Decision
	notices  []model.Notice
	cuts     []model.Cut
}

func newWorld(t *testing.T) *world {
	w := &world{
		T: t, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), memory: pubsub.NewMemory(), servers: map[string]*server{}, named: a,
		policy: pubsub.Policy{Name: "events", Primary: primary, Nodes: []string{a, b}, Grace: 5 * time.Second, Mode: model.Heal, Reconnects: []string{"orders-*"}, Retry: retry.Default()},
	}
	w.restart(a)
	w.restart(b)
	w.follow(b, a)
	return w
}

func (w *world) id() string {
	w.serial++
	return fmt.Sprint("id", w.serial)
}

func (w *world) restart(address string) {
	w.servers[address] = &server{RedisNode: model.RedisNode{RunID: w.id(), Replication: model.Replication{Stream: w.id()}}}
}

func (w *world) follow(replica, master string) {
	w.servers[replica].Replication = model.Replication{Source: master, LinkUp: true, Stream: w.servers[master].Stream}
}

func (w *world) promote(address string) {
	w.servers[address].Replication = model.Replication{Stream: w.id(), Before: w.servers[address].Stream}
}

// leaveBehind makes b the master, and does nothing to a.
func (w *world) leaveBehind() {
	w.promote(b)
	w.named = b
}

func (w *world) subscribe(address, name, channel string, habit habit) {
	w.connect(address, client{model.RedisClient{Name: name, User: "default", Address: "10.1.0.1:5000"}, model.Channel{Kind: model.PlainChannel, Name: channel}, habit})
}

func (w *world) connect(address string, c client) {
	w.serial++
	c.ID = w.serial
	w.servers[address].clients = append(w.servers[address].clients, c)
}

func (w *world) read(address string, query model.RedisQuery) model.Fact[model.RedisNode] {
	s := w.servers[address]
	if s == nil {
		w.Fatalf("the login went to %s", address)
	}
	if s.fault != nil {
		return model.Fact[model.RedisNode]{At: w.now, Fault: s.fault}
	}
	node := s.RedisNode
	for address, replica := range w.servers {
		if w.servers[replica.Source] == s && replica.LinkUp && (replica.fault == nil || replica.fault.Alive()) {
			node.Replicas = append(node.Replicas, address)
		}
	}
	node.Counts = map[model.Channel]int{}
	census := &model.Census{Size: len(s.clients)}
	for _, c := range s.clients {
		node.Counts[c.channel]++
		census.Subscribers = append(census.Subscribers, c.RedisClient)
	}
	for _, channel := range slices.SortedFunc(maps.Keys(node.Counts), model.Channel.Compare) {
		census.Subscriptions = append(census.Subscriptions, model.Subscription{Channel: channel, Count: node.Counts[channel], Slot: model.SlotOf(channel.Name)})
	}
	if query.Census {
		node.Census, s.censuses = census, s.censuses+1
	}
	return model.Fact[model.RedisNode]{Value: node, At: w.now}
}

func (w *world) look() {
	w.memory.Adopt(w.policy)
	facts := w.extra
	facts.Names, facts.Nodes = map[string]model.Fact[model.Resolution]{}, map[string]model.Fact[model.RedisNode]{}
	for asked := -1; asked != len(facts.Names)+len(facts.Nodes); {
		asked = len(facts.Names) + len(facts.Nodes)
		q := pubsub.Wanted(w.memory, facts, w.policy, w.now)
		for address, query := range q.Nodes {
			if _, done := facts.Nodes[address]; !done {
				facts.Nodes[address] = w.read(address, query)
			}
		}
		for _, name := range q.Names {
			facts.Names[name] = model.Fact[model.Resolution]{At: w.now, Value: model.Resolution{Addresses: []string{strings.Replace(name, primary, w.named, 1)}}}
		}
	}
	w.decision = pubsub.Decide(w.memory, facts, w.policy, w.now)
	if w.notices = append(w.notices, w.decision.Notices...); w.decision.Cut != nil {
		w.cut(*w.decision.Cut)
	}
}

func (w *world) cut(cut model.Cut) {
	s := w.servers[cut.Address]
	for _, target := range cut.Clients {
		i := slices.IndexFunc(s.clients, func(c client) bool { return c.ID == target.ID })
		c := s.clients[i]
		s.clients = slices.Delete(s.clients, i, i+1)
		switch c.habit {
		case followsTheName:
			w.connect(w.named, c)
		case comesBack:
			w.connect(cut.Address, c)
		}
	}
	w.cuts = append(w.cuts, cut)
	w.memory.NoteCut(len(cut.Clients), nil)
}

// pass looks once a second.
func (w *world) pass(seconds int) {
	for range seconds {
		w.now = w.now.Add(time.Second)
		for _, s := range w.servers {
			s.Reads, s.Publishes = s.Reads+s.reads, s.Publishes+s.publishes
		}
		w.look()
	}
}

// restartDaemon keeps only what is stored.
func (w *world) restartDaemon() {
	stored, err := json.Marshal(w.memory)
	if w.memory = pubsub.NewMemory(); err == nil {
		err = json.Unmarshal(stored, w.memory)
	}
	if err != nil {
		w.Fatal(err)
	}
}

// open checks which findings are open.
func (w *world) open(want ...model.Code) {
	w.Helper()
	var got []model.Code
	for _, f := range w.decision.Findings {
		got = append(got, f.Code)
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		w.Fatalf("want the findings %v, got %v", want, w.decision.Findings)
	}
}

// says checks that a finding is open, and has the words in its summary or next step.
func (w *world) says(code model.Code, words string) {
	w.Helper()
	if !slices.ContainsFunc(w.decision.Findings, func(f model.Finding) bool { return f.Code == code && strings.Contains(f.Summary+f.NextStep, words) }) {
		w.Fatalf("want %s with %q, got %v", code, words, w.decision.Findings)
	}
}

// told checks how many notices there have been with that code.
func (w *world) told(code model.Code, want int) {
	w.Helper()
	if got := slices.DeleteFunc(slices.Clone(w.notices), func(n model.Notice) bool { return n.Code != code }); len(got) != want {
		w.Fatalf("want %d notices of %s, got %v", want, code, got)
	}
}

// cutSizes checks how many clients each cut so far has had.
func (w *world) cutSizes(want ...int) {
	w.Helper()
	var got []int
	for _, cut := range w.cuts {
		got = append(got, len(cut.Clients))
	}
	if !slices.Equal(got, want) {
		w.Fatalf("want cuts of %v, got %v, with the findings %v", want, got, w.decision.Findings)
	}
}

func silence() *model.Fault { return &model.Fault{Kind: model.Silent, Text: "no answer in time"} }
func refusal() *model.Fault { return &model.Fault{Kind: model.Refused, Text: "connection refused"} }
func denial() *model.Fault  { return &model.Fault{Kind: model.Rejected, Text: "NOPERM"} }
