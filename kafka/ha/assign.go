package ha

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/segmentio/kafka-go"
)

// Bid is a subject that a daemon can take.
type Bid struct {
	Subject string `json:"subject"`
	// Busy is set while handing it over would interrupt something.
	Busy bool `json:"busy,omitempty"`
	Held bool `json:"held,omitempty"`
}

// balancer has the group's leader share the subjects out. What it assigns as partitions are places in each member's bids.
type balancer struct {
	topic string
	bids  func() []Bid
}

func (balancer) ProtocolName() string { return "cdcwatch" }

func (b balancer) UserData() ([]byte, error) { return json.Marshal(b.bids()) }

func (b balancer) AssignGroups(members []kafka.GroupMember, _ []kafka.Partition) kafka.GroupMemberAssignments {
	bids := map[string][]Bid{}
	for _, member := range members {
		var own []Bid
		_ = json.Unmarshal(member.UserData, &own) // a member that cannot be understood gets nothing
		bids[member.ID] = own
	}
	places, assignments := assign(bids), kafka.GroupMemberAssignments{}
	for member := range bids {
		assignments[member] = map[string][]int{b.topic: places[member]}
	}
	return assignments
}

// assign gives each subject to one of its bidders. It spreads each kind of subject evenly, with few changes of owner, and none that is busy.
func assign(bids map[string][]Bid) (places map[string][]int) {
	type bidder struct {
		Bid
		member string
		place  int
	}
	type share struct{ member, kind string }
	kindOf := func(subject string) string { return strings.SplitN(subject, "/", 2)[0] }
	open, total, load := map[string][]bidder{}, map[string]int{}, map[share]int{}
	for _, member := range slices.Sorted(maps.Keys(bids)) {
		for place, bid := range bids[member] {
			if open[bid.Subject] = append(open[bid.Subject], bidder{bid, member, place}); len(open[bid.Subject]) == 1 {
				total[kindOf(bid.Subject)]++
			}
		}
	}
	loadOf := func(b bidder) int { return load[share{b.member, kindOf(b.Subject)}] }
	cost := func(b bidder) int {
		if b.Held {
			return 2 * loadOf(b) // it wins a tie
		}
		return 2*loadOf(b) + 1
	}
	places = map[string][]int{}
	for _, wins := range []func(bidder) bool{
		func(b bidder) bool { return b.Held && b.Busy || len(open[b.Subject]) == 1 },
		func(b bidder) bool { return b.Held && loadOf(b) < total[kindOf(b.Subject)]/len(bids) },
		func(bidder) bool { return true },
	} {
		for _, subject := range slices.Sorted(maps.Keys(open)) {
			if winners := slices.DeleteFunc(slices.Clone(open[subject]), func(b bidder) bool { return !wins(b) }); len(winners) > 0 {
				winner := slices.MinFunc(winners, func(a, b bidder) int { return cmp.Compare(cost(a), cost(b)) })
				places[winner.member] = append(places[winner.member], winner.place)
				load[share{winner.member, kindOf(subject)}]++
				delete(open, subject)
			}
		}
	}
	return places
}
