// Package pubsub decides what the nodes behind one Redis name show: which of them the messages reach,
// whose subscription or reads are in the wrong place, and whom to cut. It does no I/O.
//
// Wanted says what to read, and Decide turns the answers into findings. A subscription lives on one
// node, so all depends on whether that node is on the delivery path: a master or a replica, not stale.
package pubsub

import (
	"slices"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/ledger"
	"cdcwatch/retry"
)

// gone ends the summary of each finding about lost messages.
const gone = " Missed messages are gone: Redis does not send them again."

// Policy is what the config says about one Redis name. It has one of Primary, Sentinels and Cluster.
type Policy struct {
	Name      string
	Primary   string
	Sentinels []string
	Cluster   []string
	Nodes     []string

	Expect     []Expectation
	ReadFrom   model.Attach
	Reconnects []string
	Probe      bool
	// Grace is how long a fault must last to be believed. A failover that goes well is over sooner.
	Grace time.Duration
	Mode  model.Mode
	Retry retry.Policy
	// OneLook is set when there will be no later look.
	OneLook bool
}

// Expectation is the least number of subscribers of one channel, or with a client name, a user or both.
type Expectation struct {
	Channel, ShardChannel, Client, User string
	Min                                 int
}

// Facts is one look's answers. Names is keyed by name and port, and the other maps by IP and port.
type Facts struct {
	Names     map[string]model.Fact[model.Resolution]
	Sentinels map[string]model.Fact[model.SentinelView]
	Nodes     map[string]model.Fact[model.RedisNode]
	// Arrivals says whether the last probe reached each node.
	Arrivals map[string]model.Fact[bool]
	// StoreFault is why memory cannot be saved. A cut that cannot be stored is not made.
	StoreFault *model.Fault
	Holds      model.Holds
	// Passive is set while the daemon shuts down, or only carries out one command.
	Passive bool
}

// Memory is what is kept between looks. Its exported fields also outlast a restart.
type Memory struct {
	// Seeds are the config's names, through which all else was found.
	Seeds  []string `json:"seeds,omitempty"`
	Master Master   `json:"master,omitzero"`
	// Nodes holds those that have answered, also once no name leads to them.
	Nodes map[string]*Node `json:"nodes,omitempty"`
	// Trials is keyed by entry of reconnects.
	Trials map[string]*Trial `json:"trials,omitempty"`
	Ledger ledger.Ledger     `json:"ledger"`

	reads reads
	// eager asks for a census at the next look, whatever it costs.
	eager bool
}

// Master is the last known master outside a cluster.
type Master struct {
	Address string `json:"address"`
	RunID   string `json:"run_id"`
	Stream  string `json:"stream"`
	// Named is the node to which the name led at the time.
	Named string `json:"named"`
}

// NewMemory returns an empty memory, into which a stored one may be read.
func NewMemory() *Memory { return &Memory{Nodes: map[string]*Node{}, Trials: map[string]*Trial{}} }

// Adopt forgets the nodes once a name has left the config, as they may now belong to something else.
func (m *Memory) Adopt(policy Policy) {
	seeds := slices.Concat([]string{policy.Primary}, policy.Sentinels, policy.Cluster, policy.Nodes)
	if slices.ContainsFunc(m.Seeds, func(seed string) bool { return !slices.Contains(seeds, seed) }) {
		m.Master = Master{}
		clear(m.Nodes)
	}
	m.Seeds = seeds
}

// Ack takes an operator's word that the channels and nodes which have gone are not needed, and lets cuts
// be tried again. Whatever is still wrong is found anew.
func (m *Memory) Ack() {
	for address, past := range m.Nodes {
		if past.Owed = nil; past.silent || !past.offSince.IsZero() && past.Subscribers == 0 {
			delete(m.Nodes, address)
		}
	}
	clear(m.Trials)
}

// Decision is the outcome of one look. It is not changed afterwards.
type Decision struct {
	Findings []model.Finding
	Notices  []model.Notice
	Report   model.RedisReport
	Probes   []model.Probe
	// Cut is to be made once memory is stored, and its outcome given to NoteCut. Actions holds its evidence.
	Cut     *model.Cut
	Actions []model.Record
}

// Decide updates memory, and says what people should know and what is to be done.
func Decide(m *Memory, facts Facts, policy Policy, now time.Time) (d Decision) {
	l := survey(m, facts, policy, now)
	m.eager = false
	l.remember()
	l.judgeNodes()
	l.judgeStranded(&d)
	l.judgeMissing()
	l.judgeBacklog()
	l.judgeReads()
	d.Probes = l.judgeProbes()
	if facts.StoreFault != nil && facts.StoreFault.Kind != model.Unshared {
		l.findings = append(l.findings, l.about(model.StateUnwritable, "cdcwatch cannot save its state: %s", facts.StoreFault))
	}
	d.Notices = m.Ledger.Update(ledger.Look{
		Now: now, Findings: l.findings, Events: l.events, Impatient: policy.OneLook,
		Unproved: func(f model.Finding) bool { return l.unproved[f.Code] },
	})
	d.Findings, d.Report = m.Ledger.Findings(), l.report()
	return d
}

// ack is the command that calls Ack.
func (l *look) ack() string { return model.CommandFor(model.CommandAck, l.policy.Name) }

func (l *look) about(code model.Code, format string, args ...any) model.Finding {
	f := code.About(l.policy.Name, format, args...)
	f.Cluster = l.policy.Name
	return f
}

// suspect adds a finding that must outlast the grace.
func (l *look) suspect(f model.Finding) {
	l.findings = append(l.findings, f.After(f.Patience+l.policy.Grace))
}

// confirm is suspect for what rests on a census, which is then taken at each look until the finding is believed.
func (l *look) confirm(f model.Finding) {
	l.suspect(f)
	if _, open := l.m.Ledger.Open[f.Key()]; !open {
		l.m.eager = true
	}
}
