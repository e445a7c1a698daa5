package discover

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"cdcwatch/monitor/model"
)

// site has two clusters: 10.0.0.1 with the replica .2 and the virtual IP .9, and 10.0.1.1 with the replica .2.
// A name is written name=ip, with a leading + if nobody dials it, and name=ip=target for an alias.
func site(names string, login, mariaDB bool) Site {
	now := time.Unix(1, 0)
	s := Site{Dialled: map[string][]string{}, Facts: model.Facts{Names: map[string]model.Fact[model.Resolution]{}, Servers: map[string]model.Fact[model.Server]{}}}
	lead := func(name, ip string, aliases ...string) {
		s.Facts.Names[name] = model.Fact[model.Resolution]{At: now, Value: model.Resolution{Addresses: []string{ip + ":3306"}, Aliases: aliases}}
		if !login {
			return
		}
		reading := model.Fact[model.Server]{At: now, Fault: &model.Fault{Kind: model.Refused, Text: "connection refused"}}
		if host := strings.Replace(ip, ".9", ".1", 1); strings.HasPrefix(ip, "10.") {
			id := func(ip string) model.HostID {
				return model.HostID(map[bool]string{false: "uuid-" + ip, true: ip[len(ip)-1:]}[mariaDB])
			}
			reading = model.Fact[model.Server]{At: now, Value: model.Server{ID: id(host), MariaDB: mariaDB, Threads: []model.Thread{{User: host}}}}
			if subnet, replica := strings.CutSuffix(host, ".2"); replica {
				reading.Value.ReadOnly = true
				reading.Value.Links = []model.Link{{Source: subnet + ".1:3306", SourceID: id(subnet + ".1"), Connected: true, Receiving: true, Applying: true}}
			}
		}
		s.Facts.Servers[ip+":3306"] = reading
	}
	for entry := range strings.FieldsSeq(names) {
		parts := strings.Split(entry, "=")
		name, twin := strings.CutPrefix(parts[0]+":3306", "+")
		if lead(name, parts[1], strings.Join(parts[2:], "")+":3306"); twin {
			s.Twins = append(s.Twins, name)
		} else {
			s.Dialled[name] = []string{"of-" + name}
		}
		if subnet, replica := strings.CutSuffix(parts[1], ".2"); replica && login {
			lead(subnet+".1:3306", subnet+".1")
		}
	}
	return s
}

func TestClusters(t *testing.T) {
	for name, test := range map[string]struct {
		names   string
		noLogin bool
		// want has the name, master, replica and hosts of each cluster, and a ? for each guess.
		want string
	}{
		"both names":                   {names: "o-master=10.0.0.1 o-slave=10.0.0.2", want: "o o-master o-slave []"},
		"the replica name is drained":  {names: "o-master=10.0.0.1 o-slave=10.0.0.1", want: "o o-master o-slave []"},
		"the names lag a switch":       {names: "o-master=10.0.0.2 o-slave=10.0.0.1", want: "o o-master o-slave []"},
		"names that say nothing":       {names: "a=10.0.0.2 b=10.0.1.1 c=10.0.0.1 d=10.0.1.2", want: "c c a []?? | b b d []??"},
		"spelling against the servers": {names: "o-master=10.0.0.1 o-slave=10.0.1.2", want: "o o-master  [] | mysql 10.0.1.1 o-slave []?"},
		"a virtual IP":                 {names: "o-rw=10.0.0.9 o-ro=10.0.0.2", want: "o o-rw o-ro []"},
		"an undialled twin":            {names: "+o-master=10.0.0.1 o-slave=10.0.0.2", want: "o o-master o-slave []"},
		"a twin of another cluster":    {names: "o-master=10.0.0.1 +o-slave=10.0.1.2", want: "o o-master  []"},
		"a twin from wildcard DNS":     {names: "o-master=10.0.0.1 +o-slave=192.0.2.7", want: "o o-master  []"},
		"a dead replica":               {names: "o-master=10.0.0.1 o-slave=192.0.2.7", want: "o o-master o-slave []??"},
		"a host's own address":         {names: "10.0.0.1=10.0.0.1 10.0.0.2=10.0.0.2 o=10.0.0.1", want: "o o  [10.0.0.2 10.0.0.1]?"},
		"an alias":                     {names: "a-master=10.0.0.1=o-master o-master=10.0.0.1", want: "o o-master  []"},
		"clashing cluster names":       {names: "connect.eu=10.0.0.1 connect.us=10.0.1.1", want: "connect-2 connect.eu  []? | connect-3 connect.us  []?"},
		"no login":                     {names: "master.o=10.0.0.1 +replica.o=10.0.0.2 x=10.0.1.1", noLogin: true, want: "o master.o replica.o []??? | x x  []??"},
		"no login and no master name":  {names: "o-slave=10.0.0.2", noLogin: true, want: "o o-slave  []??"},
	} {
		for _, mariaDB := range []bool{false, true} {
			var clusters []string
			for _, p := range site(test.names, !test.noLogin, mariaDB).Clusters(time.Unix(1, 0), "connect") {
				clusters = append(clusters, fmt.Sprintf("%s %s %s %v%s", p.Name, p.Master, p.Replica, p.Hosts, strings.Repeat("?", len(p.Guessed))))
			}
			if got := strings.ReplaceAll(strings.Join(clusters, " | "), ":3306", ""); got != test.want {
				t.Errorf("%s, MariaDB %t: got %q, want %q", name, mariaDB, got, test.want)
			}
		}
	}
}

// Whatever the names are, each that is dialled is in one cluster, once, and no server is in two.
func TestRandomSites(t *testing.T) {
	for seed := range uint64(500) {
		random, entries := rand.New(rand.NewPCG(seed, 0)), ""
		for _, name := range []string{"o-master", "o-replica", "o-slave", "p-rw", "p-ro", "db1", "db2"} {
			if ip := []string{"10.0.0.1", "10.0.0.2", "10.0.0.9", "10.0.1.1", "10.0.1.2", "192.0.2.7", "", ""}[random.IntN(8)]; ip != "" {
				entries += []string{" ", " ", " +"}[random.IntN(3)] + name + "=" + ip
			}
		}
		s := site(entries, seed%4 > 0, seed%3 == 0)
		var names []string
		owners := map[string]string{}
		for _, p := range s.Clusters(time.Unix(1, 0)) {
			names = append(append(names, p.Name), p.Names()...)
			for _, name := range p.Names() {
				address := append(s.Facts.Names[name].Value.Addresses, name)[0]
				if owner, found := owners[address]; found && owner != p.Name {
					t.Fatalf("%s: %s is in %s and in %s", entries, address, owner, p.Name)
				}
				owners[address] = p.Name
			}
		}
		slices.Sort(names)
		for name := range s.Dialled {
			if !slices.Contains(names, name) || len(slices.Compact(slices.Clone(names))) < len(names) {
				t.Fatalf("%s: got %v, want %s among them and none twice", entries, names, name)
			}
		}
	}
}

func TestUsable(t *testing.T) {
	for dials, want := range map[string]bool{
		"db_1.internal:3306": true, "[fd00::1]:3307": true, ":3306": false, "?:3306": false, "db:?": false, "db:0": false,
		"[root:pw@db]:3306": false, "db\nmode:3306": false, "a,b:3306": false, "[fe80::1%\"\n]:3306": false,
	} {
		if Usable(dials) != want {
			t.Errorf("%q: got %t", dials, !want)
		}
	}
}
