package discover

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"cdcwatch/monitor/model"
)

// rolePairs are the words by which sites tell a master name from a replica name.
func rolePairs() [][2]string {
	return [][2]string{
		{"master", "replica"}, {"master", "slave"}, {"primary", "replica"}, {"primary", "secondary"}, {"primary", "standby"},
		{"source", "replica"}, {"writer", "reader"}, {"write", "read"}, {"rw", "ro"},
	}
}

var (
	word     = regexp.MustCompile(`[a-z]+`)
	hostName = regexp.MustCompile(`^[a-z0-9_][a-z0-9_.-]{0,252}:`)
)

// Usable reports whether what a connector dials is a plain host and port. Anything else may hold a secret.
func Usable(dials string) bool {
	parsed, err := model.ParseEndpoint(dials, model.DefaultPort)
	return err == nil && parsed == dials && (hostName.MatchString(dials) || isIP(dials))
}

func isIP(name string) bool {
	address, err := netip.ParseAddrPort(name)
	return err == nil && address.Addr().Zone() == ""
}

// spelling is a name cut at its first role word, if it has one.
type spelling struct {
	before, word, after string
	role                model.Role
}

func spell(name string) spelling {
	for _, at := range word.FindAllStringIndex(name, -1) {
		for _, pair := range rolePairs() {
			if side := slices.Index(pair[:], name[at[0]:at[1]]); side >= 0 {
				return spelling{name[:at[0]], pair[side], name[at[1]:], []model.Role{model.RoleMaster, model.RoleReplica}[side]}
			}
		}
	}
	return spelling{before: name}
}

// Twins lists what the cluster's other name may be: orders-replica and orders-slave for orders-master.
func Twins(name string) (twins []string) {
	s := spell(name)
	for _, pair := range rolePairs() {
		if side := slices.Index(pair[:], s.word); side >= 0 {
			twins = append(twins, s.before+pair[1-side]+s.after)
		}
	}
	return twins
}

// stem is orders for orders-master.db.internal and for master.orders.internal.
func stem(name string) string {
	if isIP(name) {
		return "mysql"
	}
	s := spell(name)
	host, _ := model.SplitEndpoint(strings.TrimRight(s.before, "-_") + s.after)
	label, _, _ := strings.Cut(strings.TrimLeft(host, "-_."), ".")
	if label == "" {
		return "mysql"
	}
	return label
}
