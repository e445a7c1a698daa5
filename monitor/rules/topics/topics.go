// Package topics decides what the brokers and topics of one Connect cluster show: which broker is down,
// which partition has lost its records, and what each connector delivers. It does no I/O.
//
// Brokers are asked for a sign of life every second. Topics are read in sweeps: Plan says what to read,
// and Absorb takes the answers in. Decide turns all that is known into findings.
package topics

import (
	"maps"
	"slices"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/ledger"
)

// Policy is what the config says about one Connect cluster's Kafka.
type Policy struct {
	Connect string
	// Brokers is empty when the connectors' configs are to name them.
	Brokers []string
	// Topics are names or globs to watch besides the connectors' own.
	Topics []string
	// Storage holds those of Connect's own topics that the config names.
	Storage map[model.Storage]string
	// OneLook is set when there will be no later look.
	OneLook bool
}

// subject names the Connect cluster's Kafka as a whole.
func (p Policy) subject() string { return p.Connect + "/kafka" }

// Connector is one watched connector.
type Connector struct {
	*model.Connector
	model.TopicNaming
}

// Fleet is what Connect has last said of itself.
type Fleet struct {
	// Listed is set once it has given its connectors.
	Listed     bool
	Connectors []Connector
	// ClusterID is that of the Kafka cluster that its workers use, if known.
	ClusterID string
}

// Memory is what is kept between looks. Its exported fields also outlast a restart.
type Memory struct {
	ClusterID string `json:"cluster_id,omitempty"`
	// Seeds are the addresses through which Brokers were found.
	Seeds   []string                   `json:"seeds,omitempty"`
	Brokers map[model.BrokerID]*Broker `json:"brokers,omitempty"`
	LogDirs map[model.BrokerID]LogDirs `json:"log_dirs,omitempty"`

	Topics map[string]*Topic `json:"topics,omitempty"`
	// Storage holds those of Connect's own topics that were found by their records.
	Storage map[model.Storage]string `json:"storage,omitempty"`
	// Routes holds the topics that Connect lists for each routed connector.
	Routes  map[model.ConnectorID][]string `json:"routes,omitempty"`
	Retired map[string]bool                `json:"retired,omitempty"`
	Commits model.Commits                  `json:"commits,omitempty"`

	// Pending holds the confirmed losses that people have yet to be told of, and Incidents the others, by subject.
	Pending   []Loss               `json:"pending,omitempty"`
	Incidents map[string]*Incident `json:"incidents,omitempty"`
	// Resets holds when Connect's config and offset topics were last found to have lost records.
	Resets map[Role]time.Time `json:"resets,omitempty"`
	Ledger ledger.Ledger      `json:"ledger"`

	lastSweep
	// switched has the next sweep forget the topics, which were another Kafka cluster's.
	switched    bool
	search      search
	commitsRead time.Time
	commitCount int
	stored      time.Time
	// learned is set when memory holds something new, and advanced when it is merely more recent than what is stored.
	learned, advanced bool
}

// lastSweep is what the last sweep has left for the decisions until the next.
type lastSweep struct {
	// swept is when the last one that got a layout began, and sweepFault why the last one got none.
	swept      time.Time
	sweepFault *model.Fault
	sweeps     int
	hurried    bool
	// partitions counts all of the Kafka cluster's.
	partitions, watched int
	flows               map[model.ConnectorID]*flow
	// shared is which brokers the workers themselves need, and anyone which any watched topic does.
	shared, anyone needs
	// readings are those of the last sweep, whose room the next one uses.
	readings map[model.BrokerID]*Leader
	// absent holds the topics that the config names and Kafka does not show.
	absent       []string
	unreadTopics []string
	unreadFault  *model.Fault
	coverage     model.KafkaReport
	hints        []model.Finding
}

// NewMemory returns an empty memory, into which a stored one may be read.
func NewMemory() *Memory {
	return &Memory{
		Brokers: map[model.BrokerID]*Broker{}, LogDirs: map[model.BrokerID]LogDirs{}, Topics: map[string]*Topic{}, Storage: map[model.Storage]string{},
		Routes: map[model.ConnectorID][]string{}, Retired: map[string]bool{}, Incidents: map[string]*Incident{}, Resets: map[Role]time.Time{},
	}
}

// Facts is what one turn of the loop knows, besides the sweeps.
type Facts struct {
	Fleet
	// Pulses holds the last answer from each of Addresses.
	Pulses map[string]model.Fact[model.Roster]
}

// Decision is the outcome of one turn. It is not changed afterwards.
type Decision struct {
	Findings   []model.Finding
	Notices    []model.Notice
	Deliveries map[model.ConnectorID]model.Fact[model.Delivery]
	Report     model.KafkaReport
	// Store asks for memory to be stored now.
	Store bool
}

// Decide updates memory, and says what people and the other rules should know.
func Decide(m *Memory, facts Facts, policy Policy, now time.Time) (d Decision) {
	m.hear(facts, policy)
	blind := m.blindness(facts, policy, now)
	findings := m.brokersDown(facts.Fleet, policy, now)
	findings = append(findings, m.unwatched(facts.Fleet, blind, policy, now)...)
	findings = slices.Concat(findings, m.storageUnknown(facts.Fleet, policy), m.hints)
	for _, subject := range slices.Sorted(maps.Keys(m.Incidents)) {
		findings = append(findings, m.Incidents[subject].Finding)
	}
	for i := range findings {
		findings[i].Cluster = policy.Connect
	}
	d.Notices = m.Ledger.Update(ledger.Look{Now: now, Findings: findings, Impatient: policy.OneLook, Unproved: func(f model.Finding) bool { return m.unproved(f, blind) }})
	d.Findings, d.Deliveries = m.Ledger.Findings(), m.deliveries(facts.Fleet, blind, now)
	d.Report = m.coverage
	d.Report.Connect = policy.Connect
	if d.Store = len(d.Notices) > 0 || m.storeDue(now); d.Store {
		m.stored, m.learned, m.advanced = now, false, false
	}
	return d
}

// unproved keeps a finding open while this run has yet to learn whether it holds.
func (m *Memory) unproved(f model.Finding, blind *model.Fault) bool {
	switch f.Code {
	case model.BrokerDown:
		b := m.brokerAt(f.Subject)
		return b != nil && !b.alive
	case model.TopicsUnwatched:
		return blind != nil && len(m.Seeds) > 0
	case model.ConnectTopicsUnknown:
		return m.search.last.IsZero() && (m.swept.IsZero() || m.search.connectors > 0)
	}
	return false
}

// storeDue stores a large memory less often. An older end or witness proves a loss nearly as well as a new one.
func (m *Memory) storeDue(now time.Time) bool {
	age, size := now.Sub(m.stored), time.Duration(m.watched)
	return m.learned && age >= size*time.Millisecond || m.advanced && age >= max(10*time.Second, size*12*time.Millisecond)
}
