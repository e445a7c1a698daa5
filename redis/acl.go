package redis

import "cdcwatch/monitor/model"

// SentinelACL is the least that cdcwatch's user needs on a Sentinel.
const SentinelACL = "-@all +sentinel|get-master-addr-by-name +sentinel|replicas"

// Uses says what cdcwatch does on the nodes besides reading them.
type Uses struct{ Cluster, Probe, Cut bool }

// ACL is the least that cdcwatch's user needs on each node, as rules for ACL SETUSER.
func (u Uses) ACL() string {
	rules := "-@all resetchannels +info +client|setname +client|list +pubsub|channels +pubsub|shardchannels +pubsub|numsub +pubsub|shardnumsub"
	if u.Cluster {
		rules += " +cluster|nodes"
	}
	if u.Probe && u.Cluster {
		rules += " +publish +subscribe"
	}
	if u.Probe {
		rules += " +spublish +ssubscribe &" + model.ProbePrefix + "*"
	}
	if u.Cut {
		rules += " +client|kill"
	}
	return rules
}

// SetUser writes the command that gives a user those rules, and leaves its password as it is.
// It would lock applications out of the default user, so it names another.
func SetUser(user, rules string) string {
	if user == "" || user == "default" {
		user = "cdcwatch"
	}
	return "ACL SETUSER " + model.ShellWord(user) + " on " + rules
}
