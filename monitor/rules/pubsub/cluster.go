package pubsub

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cdcwatch/monitor/model"
)

// cluster is the picture of a Redis Cluster. Its bus takes each message to every member, and each
// sharded one to the members of one shard, whatever their replication links do.
type cluster struct {
	// members are those that most nodes know. Each is failing if half of them say so.
	members []model.Member
	byID    map[string]*node
}

// layout is who owns which slots, in the eyes of one node.
func layout(members []model.Member) (owners string, epoch int64) {
	var lines []string
	for _, member := range members {
		if len(member.Slots) > 0 {
			lines, epoch = append(lines, fmt.Sprint(member.ID, member.Slots)), max(epoch, member.Epoch)
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, " "), epoch
}

// majority returns the largest group of nodes that agree on the layout, and of two such the more recent.
func (l *look) majority() (best []*node) {
	groups, bestEpoch := map[string][]*node{}, int64(0)
	for _, n := range l.where((*node).answers) {
		if owners, epoch := layout(n.Members); owners != "" {
			if groups[owners] = append(groups[owners], n); cmp.Or(cmp.Compare(len(groups[owners]), len(best)), cmp.Compare(epoch, bestEpoch)) > 0 {
				best, bestEpoch = groups[owners], epoch
			}
		}
	}
	return best
}

func (l *look) surveyCluster() {
	l.byID = map[string]*node{}
	for _, n := range l.where((*node).answers) {
		l.byID[n.Members[0].ID] = n
	}
	witnesses := l.majority()
	if l.sighted = len(witnesses) > 0; !l.sighted {
		l.unnamed = "no node that answers knows who owns the slots"
		return
	}
	agreed := l.agree(witnesses)
	for _, member := range l.members {
		if l.byID[member.ID] != nil {
			continue
		}
		if n := l.at[member.Address]; n != nil {
			n.listed = true
		}
		if member.Address != "" {
			l.leads = append(l.leads, member.Address)
		}
		if !member.Failing {
			l.hidden++
		}
	}
	for _, n := range l.byID {
		self := n.Members[0]
		member, known := agreed[self.ID]
		shard := cmp.Or(self.MasterID, self.ID)
		n.role, n.master, n.owner = model.RoleStale, l.byID[shard], agreed[shard]
		switch {
		case !known:
			n.problem = "the cluster has forgotten it"
		case member.Failing:
			n.problem = "the other members cannot reach it"
		case len(l.members) > 1 && !slices.ContainsFunc(n.Members[1:], func(peer model.Member) bool { return agreed[peer.ID].ID != "" }):
			n.problem = "it has forgotten the cluster"
		case n.IsMaster():
			n.role = model.RoleMaster
		default:
			n.role = model.RoleReplica
		}
	}
}

// agree sets members, and returns them by id. No node has a vote on itself, unless it is the only witness.
func (l *look) agree(witnesses []*node) map[string]model.Member {
	said, knownBy, reachedBy := map[string]model.Member{}, map[string]int{}, map[string]int{}
	var ids []string
	for _, witness := range witnesses {
		for i, member := range witness.Members {
			if before, met := said[member.ID]; !met {
				ids, said[member.ID] = append(ids, member.ID), member
			} else if before.Address == "" {
				said[member.ID] = member
			}
			if i == 0 && len(witnesses) > 1 {
				continue
			}
			if knownBy[member.ID]++; !member.Failing {
				reachedBy[member.ID]++
			}
		}
	}
	agreed := map[string]model.Member{}
	for _, id := range ids {
		member, voters := said[id], len(witnesses)
		if voters > 1 && slices.Contains(witnesses, l.byID[id]) {
			voters--
		}
		if member.Failing = 2*reachedBy[id] <= voters; 2*knownBy[id] > voters {
			agreed[id], l.members = member, append(l.members, member)
		}
	}
	return agreed
}

func (l *look) judgeCluster() {
	l.unproved[model.MasterDown] = !l.sighted
	var down []string
	for _, member := range l.members {
		if len(member.Slots) > 0 && member.Failing {
			down = append(down, cmp.Or(member.Address, member.ID))
		}
	}
	if len(down) > 0 {
		l.masterDown("the cluster cannot reach %s, and no replica has taken over the slots", model.List(down))
	}
	for _, n := range l.nodes {
		switch {
		case n.role == model.RoleReplica:
			n.past.Follows = n.Source
		case n.role == model.RoleStale:
			n.past.Follows = ""
		case n.role == model.RoleMaster && len(n.owner.Slots) > 0 && n.past.Follows != "":
			l.failover(n.past.Follows, n)
			n.past.Follows = ""
		}
	}
}

// delivers reports whether the messages of that subscription reach its node.
func (n *node) delivers(s model.Subscription) bool {
	return n.onPath() && (!n.Clustered || s.Kind != model.ShardChannel || n.owner.Owns(s.Slot))
}
