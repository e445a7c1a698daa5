// Package discover sorts the names that connectors dial into clusters, for a first config. It does no I/O.
package discover

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"cdcwatch/monitor/model"
	"cdcwatch/monitor/rules/topology"
)

// Site is what has been learned of some names.
type Site struct {
	// Dialled holds the connectors of each name that a connector or the operator has given.
	Dialled map[string][]string
	// Twins are names that nobody dials, and that exist.
	Twins []string
	// Facts has no servers where no login was given.
	Facts model.Facts
}

// sets joins names and addresses.
type sets map[string]string

func (s sets) root(key string) string {
	if parent, found := s[key]; found {
		s[key] = s.root(parent)
		return s[key]
	}
	return key
}

func (s sets) join(a, b string) {
	if a, b = s.root(a), s.root(b); a != b {
		s[a] = b
	}
}

// Clusters proposes the clusters. None gets a name that is taken.
func (s Site) Clusters(now time.Time, taken ...string) (proposals []model.Proposal) {
	names := slices.Compact(slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Keys(s.Dialled)), s.Twins))))
	joined, guesses := s.joinByEvidence(), map[string]string{}
	for _, name := range names {
		for _, twin := range Twins(name) {
			// Spelling never overrules the servers, nor adds a name that nobody dials and that does not answer when its twin does.
			believable := !s.read(name) && (!s.read(twin) || s.dialled(name))
			if slices.Contains(names, twin) && believable && joined.root(name) != joined.root(twin) {
				joined.join(name, twin)
				guesses[name] = fmt.Sprintf("%s and %s are taken for one cluster, by their spelling", name, twin)
			}
		}
	}
	groups := map[string][]string{}
	for _, name := range names {
		groups[joined.root(name)] = append(groups[joined.root(name)], name)
	}
	for _, first := range names {
		group := groups[joined.root(first)]
		if group[0] != first || !slices.ContainsFunc(group, s.dialled) {
			continue
		}
		facts := model.Facts{Names: s.Facts.Names, Servers: maps.Clone(s.Facts.Servers)}
		maps.DeleteFunc(facts.Servers, func(address string, _ model.Fact[model.Server]) bool {
			return joined.root(address) != joined.root(first)
		})
		p := s.propose(slices.Clone(group), topology.Observe(&topology.Memory{}, facts, model.ClusterPolicy{Master: first, OneLook: true}, now))
		for _, name := range group {
			if p.Connectors = append(p.Connectors, s.Dialled[name]...); guesses[name] != "" {
				p.Guessed = append(p.Guessed, guesses[name])
			}
		}
		p.Name = stem(p.Master)
		for n := 2; slices.Contains(taken, p.Name); n++ {
			p.Name = stem(p.Master) + "-" + strconv.Itoa(n)
		}
		proposals, taken = append(proposals, p), append(taken, p.Name)
	}
	return proposals
}

func (s Site) dialled(name string) bool {
	_, found := s.Dialled[name]
	return found
}

// read reports whether a server behind the name has answered.
func (s Site) read(name string) bool {
	return slices.ContainsFunc(s.Facts.Names[name].Value.Addresses, func(address string) bool { return s.Facts.Servers[address].Known() })
}

func (s Site) joinByEvidence() sets {
	joined := sets{}
	for name, answer := range s.Facts.Names {
		for _, address := range answer.Value.Addresses {
			joined.join(name, address)
		}
	}
	for address, reading := range s.Facts.Servers {
		if !reading.Known() {
			continue
		}
		joined.join(address, identity(address, reading.Value))
		for _, link := range reading.Value.Links {
			// A link that is stopped may be a leftover from another cluster.
			if link.Receiving {
				joined.join(address, link.Source)
			}
			if link.Connected && !reading.Value.MariaDB {
				joined.join(address, string(link.SourceID))
			}
		}
	}
	return joined
}

// identity is the same at each address of one server. MariaDB has only its server_id, which other clusters use too,
// so there it takes the same dump threads as well.
func identity(address string, server model.Server) string {
	if !server.MariaDB {
		return string(server.ID)
	} else if len(server.Threads) == 0 {
		return address
	}
	marks := []string{string(server.ID), server.Binlog.Position.File}
	for _, thread := range server.Threads {
		marks = append(marks, fmt.Sprint(thread.ID, " ", thread.User))
	}
	slices.Sort(marks)
	return strings.Join(marks, " ")
}

// propose gives the names of one cluster their parts. No server can say which name will follow a failover,
// so a name's spelling comes first, and then where it leads today.
func (s Site) propose(names []string, view *topology.View) (p model.Proposal) {
	today := func(name string) model.Role {
		if hosts := view.Lead(name, 0).Hosts; len(hosts) > 0 {
			return hosts[0].Role
		}
		return model.RoleUnknown
	}
	// The best come first. A name that another is an alias of stands for both.
	slices.SortStableFunc(names, func(a, b string) int {
		last := func(test func(string) bool) int { return strings.Compare(fmt.Sprint(test(a)), fmt.Sprint(test(b))) }
		return cmp.Or(last(func(name string) bool { return s.aliasOf(name, names...) }), last(func(name string) bool { return spell(name).role == "" }),
			last(isIP), last(s.physical), len(s.Dialled[b])-len(s.Dialled[a]))
	})
	pick := func(fits func(name string) bool) string {
		if at := slices.IndexFunc(names, func(name string) bool { return name != p.Master && !s.aliasOf(name, p.Master) && fits(name) }); at >= 0 {
			return names[at]
		}
		return ""
	}
	suits := func(role model.Role) func(string) bool {
		return func(name string) bool { return cmp.Or(spell(name).role, today(name)) == role }
	}
	p.Master = cmp.Or(pick(suits(model.RoleMaster)), pick(func(name string) bool { return spell(name).role == "" && today(name) == model.RoleUnknown }))
	switch {
	case p.Master == "" && view.Primary != nil:
		p.Master = view.Primary.Address
		p.Guessed = append(p.Guessed, "no master name was found, so master is today's master itself; put in the name that follows a failover")
	case p.Master == "":
		p.Master = names[0]
		p.Guessed = append(p.Guessed, "no master name was found; "+p.Master+" stands in for it, and is likely to be wrong")
	case spell(p.Master).role == "":
		p.Guessed = append(p.Guessed, p.Master+" is taken for the name that follows the master; if it belongs to one host, move it to hosts")
	}
	if p.Replica = pick(func(name string) bool { return suits(model.RoleReplica)(name) && !isIP(name) }); p.Replica != "" && spell(p.Replica).role == "" {
		p.Guessed = append(p.Guessed, p.Replica+" is taken for the name that follows a replica; if it belongs to one host, move it to hosts")
	}
	for _, name := range names {
		if name != p.Master && name != p.Replica && !s.aliasOf(name, p.Master, p.Replica) && s.dialled(name) {
			p.Hosts = append(p.Hosts, name)
		}
	}
	s.describe(&p, view)
	return p
}

func (s Site) describe(p *model.Proposal, view *topology.View) {
	for _, name := range p.Names() {
		lead := view.Lead(name, 0)
		switch {
		case s.Facts.Servers[name].Known():
		case !s.read(name) && (len(s.Facts.Servers) > 0 || !s.Facts.Names[name].Known()):
			p.Guessed = append(p.Guessed, "no server has confirmed this name: "+lead.Problem)
		case !s.read(name):
			p.Guessed = append(p.Guessed, "no server was asked what "+name+" leads to, as there was no login")
		}
		for _, h := range lead.Hosts {
			if h.Reachable() {
				p.Seen = append(p.Seen, fmt.Sprintf("%s leads to %s (%s)", name, h, h.Role))
			}
		}
	}
}

func (s Site) aliasOf(name string, others ...string) bool {
	return slices.ContainsFunc(s.Facts.Names[name].Value.Aliases, func(alias string) bool { return alias != name && slices.Contains(others, alias) })
}

// physical reports that a replica dials the name, which under MHA is a host's own.
func (s Site) physical(name string) bool {
	for _, reading := range s.Facts.Servers {
		if slices.ContainsFunc(reading.Value.Links, func(link model.Link) bool { return link.Source == name }) {
			return true
		}
	}
	return false
}
