package topology

import (
	"maps"
	"slices"
	"strings"
	"time"

	"cdcwatch/monitor/model"
)

const (
	// forgetAfter is how long a host that nothing points to is still asked.
	forgetAfter = 24 * time.Hour
	// Samples reach back over two of Connect's default offset flushes.
	sampleEvery = time.Second
	samplesKept = 180
	formerKept  = 32
)

// Host is one physical server, whatever names and addresses lead to it.
type Host struct {
	// ID is its address until it has answered once.
	ID      model.HostID `json:"id"`
	Address string       `json:"address"`
	// Server is its last reading, taken at ReadAt. It is kept when the host stops answering.
	Server model.Server `json:"server"`
	ReadAt time.Time    `json:"read_at,omitzero"`
	// Wanted is when it last answered, or a name, a link or the config pointed to it.
	Wanted time.Time `json:"wanted"`

	// Filters are the replication filters that it had when it was last a replica.
	Filters []model.Filter `json:"filters,omitempty"`
	// WasReadOnly is set if it was a read-only replica when it last replicated.
	WasReadOnly bool `json:"was_read_only,omitempty"`
	// Deposed is set from the failover that replaced it until it replicates or is master again.
	Deposed bool `json:"deposed,omitempty"`
	// Died is set for good once a failover has replaced it: its last transactions may be lost.
	Died bool `json:"died,omitempty"`

	LaggingSince   time.Time `json:"lagging_since,omitzero"`
	UnhealthySince time.Time `json:"unhealthy_since,omitzero"`

	Samples []Sample `json:"-"`
	Trail   Trail    `json:"trail,omitzero"`

	// The rest describes the present look.

	// Fault is why it does not answer.
	Fault *model.Fault `json:"-"`
	// Down is set when it is proved to serve no connector with the master's changes.
	Down bool       `json:"-"`
	Role model.Role `json:"-"`
	// Problem is why it is not healthy.
	Problem string `json:"-"`
}

// Former is a host that has been rebuilt or forgotten.
type Former struct {
	ID       model.HostID `json:"id"`
	ServerID uint32       `json:"server_id"`
}

// Sample is where a host's binlog stood at one time.
type Sample struct {
	At       time.Time
	Position model.Position
	Executed model.GTIDSet
}

// Reachable reports whether Server is from the present look.
func (h *Host) Reachable() bool { return h.Fault == nil }

// Writable reports whether it answers and takes writes.
func (h *Host) Writable() bool { return h.Reachable() && !h.Server.ReadOnly }

// Healthy reports whether it is the master, or a replica that a connector may read.
func (h *Host) Healthy() bool { return h.Problem == "" }

// ExecutedAt returns what it had executed at t, or its oldest sample when none is that old.
func (h *Host) ExecutedAt(t time.Time) model.GTIDSet {
	for i, sample := range slices.Backward(h.Samples) {
		if i == 0 || !sample.At.After(t) {
			return sample.Executed
		}
	}
	return h.Server.Executed
}

// Received is all that it has executed or holds in a relay log that is being applied.
func (h *Host) Received() model.GTIDSet {
	received := h.Server.Executed
	for _, link := range h.Server.Links {
		if link.Applying {
			received = received.Union(link.Retrieved)
		}
	}
	return received
}

func (h *Host) String() string { return h.Address }

// Describe names a host that may have been forgotten.
func Describe(h *Host) string {
	if h == nil {
		return "a host that is gone"
	}
	return h.Address
}

// Addresses lists the hosts' addresses.
func Addresses(hosts []*Host) []string {
	var addresses []string
	for _, h := range hosts {
		addresses = append(addresses, h.Address)
	}
	return addresses
}

// List writes the hosts' addresses for a sentence.
func List(hosts []*Host) string { return strings.Join(Addresses(hosts), ", ") }

func (h *Host) record(reading model.Fact[model.Server]) {
	// A reading from before a restart of cdcwatch, or of a clock that stepped back, is replaced too.
	if h.Reachable() && reading.At.Before(h.ReadAt) {
		return
	}
	h.Fault, h.Server, h.ReadAt = nil, reading.Value, reading.At
	if len(h.Server.Links) > 0 {
		h.Filters = nil
		for _, link := range h.Server.Links {
			h.Filters = append(h.Filters, link.Filters...)
		}
	}
	if n := len(h.Samples); n == 0 || reading.At.Sub(h.Samples[n-1].At) >= sampleEvery {
		h.Samples = append(h.Samples[max(0, n+1-samplesKept):], Sample{reading.At, h.Server.Binlog.Position, h.Server.Executed})
	}
}

// How an address came to be known, from the one that may move between hosts to the one that does not.
const (
	remembered = iota
	named
	linked
	listed
)

// pointers maps each address that something points to now to its best source.
func (v *View) pointers() map[string]int {
	pointers := map[string]int{}
	point := func(name string, source int) {
		for _, address := range v.facts.Names[name].Value.Addresses {
			pointers[address] = source
		}
	}
	for _, reading := range v.facts.Servers {
		for _, link := range reading.Value.Links {
			point(link.Source, linked)
		}
	}
	// A replica may dial a virtual IP, so a name overrides a link.
	for _, name := range v.Policy.Names() {
		point(name, named)
	}
	for _, name := range v.Policy.Hosts {
		point(name, listed)
	}
	return pointers
}

func (v *View) learnHosts() {
	pointers := v.pointers()
	addresses := slices.Sorted(maps.Keys(v.facts.Servers))
	for _, h := range v.Hosts {
		h.Fault = &model.Fault{Kind: model.Silent, Text: "no known address leads to it; list it under hosts"}
	}
	for _, address := range addresses {
		if reading := v.facts.Servers[address]; reading.Known() {
			if before := v.Hosts[v.Addresses[address]]; before != nil && before.ID != reading.Value.ID &&
				(pointers[address] != named || before.ReadAt.IsZero() || before.Server.ServerID == reading.Value.ServerID && before.Address == address) {
				// The machine was rebuilt, or its stand-in now has an identity. Behind a name it may be a virtual IP, but no two hosts share a server id.
				v.retire(before)
			}
			v.find(reading.Value.ID, address).record(reading)
		}
	}
	for _, address := range addresses {
		reading := v.facts.Servers[address]
		if reading.Fault == nil {
			continue
		}
		id, known := v.Addresses[address]
		if !known {
			id = v.nameSilent(address)
		}
		if h := v.find(id, address); !h.Reachable() && (h.Address == address || v.Addresses[h.Address] != h.ID) {
			h.Address, h.Fault = address, reading.Fault
		}
	}
	for _, address := range addresses {
		h := v.Hosts[v.Addresses[address]]
		if h == nil {
			continue
		}
		answers := v.facts.Servers[address].Known()
		if answers || pointers[address] != remembered {
			h.Wanted = v.Now
		}
		if answers && (!v.answersAs(h.Address, h) || pointers[h.Address] == named && pointers[address] != named) {
			h.Address = address
		}
	}
	v.forget(pointers)
}

func (v *View) answersAs(address string, h *Host) bool {
	reading := v.facts.Servers[address]
	return reading.Known() && reading.Value.ID == h.ID
}

func (v *View) find(id model.HostID, address string) *Host {
	v.Addresses[address] = id
	if v.Hosts[id] == nil {
		v.Hosts[id] = &Host{ID: id, Address: address, Wanted: v.Now, Fault: &model.Fault{Kind: model.Silent, Text: "not read yet"}}
	}
	return v.Hosts[id]
}

// nameSilent identifies an address that has never answered, by its replicas if they can tell.
func (v *View) nameSilent(address string) model.HostID {
	for _, other := range slices.Sorted(maps.Keys(v.facts.Servers)) {
		for _, link := range v.facts.Servers[other].Value.Links {
			if link.SourceID != "" && slices.Contains(v.facts.Names[link.Source].Value.Addresses, address) {
				return link.SourceID
			}
		}
	}
	return model.HostID(address)
}

// retire keeps of a host what it takes to recognise its transactions in an offset.
func (v *View) retire(h *Host) {
	if delete(v.Hosts, h.ID); !h.ReadAt.IsZero() {
		v.Former = append(v.Former[max(0, len(v.Former)+1-formerKept):], Former{h.ID, h.Server.ServerID})
	}
}

// Authors lists the hosts that have had a server id, the latest first.
func (v *View) Authors(serverID uint32) (authors []model.HostID) {
	for _, h := range v.All {
		if !h.ReadAt.IsZero() && h.Server.ServerID == serverID {
			authors = append(authors, h.ID)
		}
	}
	for _, former := range slices.Backward(v.Former) {
		if former.ServerID == serverID {
			authors = append(authors, former.ID)
		}
	}
	return authors
}

func (v *View) forget(pointers map[string]int) {
	for _, h := range v.Hosts {
		standIn := h.ID == model.HostID(h.Address)
		if !h.Reachable() && (v.Now.Sub(h.Wanted) > forgetAfter || standIn && pointers[h.Address] == remembered) {
			v.retire(h)
		}
	}
	maps.DeleteFunc(v.Addresses, func(address string, id model.HostID) bool {
		h := v.Hosts[id]
		// A spare address that has gone dead is of no use while the host answers at another.
		return h == nil || h.Reachable() && pointers[address] == remembered && v.facts.Servers[address].Fault != nil
	})
}

// source returns the host that a link replicates from, or nil.
func (v *View) source(link model.Link) *Host {
	if h := v.Hosts[link.SourceID]; h != nil && link.Connected {
		return h
	}
	for _, address := range v.facts.Names[link.Source].Value.Addresses {
		if h := v.Hosts[v.Addresses[address]]; h != nil {
			return h
		}
	}
	return v.Hosts[link.SourceID]
}

// replicasOf returns the hosts that answer and have a link to h which passes the test.
func (v *View) replicasOf(h *Host, test func(model.Link) bool) []*Host {
	return v.Where(func(replica *Host) bool {
		return replica.Reachable() && slices.ContainsFunc(replica.Server.Links, func(link model.Link) bool {
			return test(link) && v.source(link) == h
		})
	})
}

func connected(link model.Link) bool { return link.Connected }
func working(link model.Link) bool   { return link.Connected && link.Applying }
func running(link model.Link) bool   { return link.Receiving && link.Applying }
func anyLink(model.Link) bool        { return true }
