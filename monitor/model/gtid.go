package model

import (
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// GTIDSet is an immutable set of transactions. The zero value is empty.
//
// MySQL numbers transactions per source: a UUID and perhaps a tag. MariaDB
// numbers them per domain and names only the last, so here its source is
// "domain-server" and "0-1-9" stands for all that server 1 wrote in domain 0
// up to 9. Keeping the server makes a fork visible.
type GTIDSet struct {
	// parts are sorted by source. A map would take ten times the memory, and most sets have a source or two.
	parts []gtidPart
}

type gtidPart struct {
	source string
	spans  mysql.IntervalSlice
}

func (s GTIDSet) find(source string) (int, bool) {
	return slices.BinarySearchFunc(s.parts, source, func(p gtidPart, source string) int { return strings.Compare(p.source, source) })
}

func (s GTIDSet) spansOf(source string) mysql.IntervalSlice {
	if i, found := s.find(source); found {
		return s.parts[i].spans
	}
	return nil
}

func (s GTIDSet) sources(yield func(string, mysql.IntervalSlice) bool) {
	for _, p := range s.parts {
		if !yield(p.source, p.spans) {
			return
		}
	}
}

const uuidLength = 36

func isMariaDB(source string) bool { return len(source) < uuidLength }

// add is only for a set in the making.
func (s *GTIDSet) add(source string, spans ...mysql.Interval) {
	if len(spans) == 0 {
		return
	}
	i, found := s.find(source)
	if !found {
		s.parts = slices.Insert(s.parts, i, gtidPart{source: source})
	}
	s.parts[i].spans = slices.Concat(s.parts[i].spans, spans).Normalize()
}

// mapSpans returns what keep leaves of each source. That is mostly all or nothing, which takes no new set.
func (s GTIDSet) mapSpans(keep func(source string, spans mysql.IntervalSlice) mysql.IntervalSlice) GTIDSet {
	parts, whole := make([]gtidPart, 0, 8), true
	for source, spans := range s.sources {
		kept := keep(source, spans)
		if whole = whole && slices.Equal(kept, spans); len(kept) > 0 {
			parts = append(parts, gtidPart{source, kept})
		}
	}
	if whole {
		return s
	}
	return GTIDSet{append([]gtidPart(nil), parts...)}
}

// subtract takes two sorted lists of disjoint spans.
func subtract(spans, cuts mysql.IntervalSlice) mysql.IntervalSlice {
	if len(cuts) == 0 {
		return spans
	}
	var out mysql.IntervalSlice
	for _, span := range spans {
		for len(cuts) > 0 && cuts[0].Stop <= span.Start {
			cuts = cuts[1:]
		}
		for _, cut := range cuts {
			if cut.Start >= span.Stop {
				break
			}
			if cut.Start > span.Start {
				out = append(out, mysql.Interval{Start: span.Start, Stop: cut.Start})
			}
			span.Start = cut.Stop
		}
		if span.Start < span.Stop {
			out = append(out, span)
		}
	}
	return out
}

// Empty reports whether the set holds no transaction.
func (s GTIDSet) Empty() bool { return len(s.parts) == 0 }

// Equal reports whether both sets hold the same transactions.
func (s GTIDSet) Equal(o GTIDSet) bool {
	return slices.EqualFunc(s.parts, o.parts, func(a, b gtidPart) bool { return a.source == b.source && slices.Equal(a.spans, b.spans) })
}

// Contains reports whether every transaction of o is in s.
func (s GTIDSet) Contains(o GTIDSet) bool {
	for source, spans := range o.sources {
		if len(subtract(spans, s.spansOf(source))) > 0 {
			return false
		}
	}
	return true
}

// Minus returns the transactions of s that are not in o.
func (s GTIDSet) Minus(o GTIDSet) GTIDSet {
	return s.mapSpans(func(source string, spans mysql.IntervalSlice) mysql.IntervalSlice {
		return subtract(spans, o.spansOf(source))
	})
}

// Union returns the transactions that are in either set.
func (s GTIDSet) Union(o GTIDSet) GTIDSet {
	if s.Contains(o) {
		return s
	} else if o.Contains(s) {
		return o
	}
	out := GTIDSet{slices.Clone(s.parts)}
	for source, spans := range o.sources {
		out.add(source, spans...)
	}
	return out
}

// After returns the transactions of s that a server sends to a client at offset.
func (s GTIDSet) After(offset GTIDSet) GTIDSet {
	return s.mapSpans(func(source string, spans mysql.IntervalSlice) mysql.IntervalSlice {
		if isMariaDB(source) {
			return subtract(spans, mysql.IntervalSlice{{Start: 0, Stop: offset.next(source)}})
		}
		return subtract(spans, offset.spansOf(source))
	})
}

// AsOffset returns the set as an offset records it. On MariaDB that is only each domain's last writer:
// a host that was cloned since knows nothing of the earlier ones.
func (s GTIDSet) AsOffset() GTIDSet {
	return s.mapSpans(func(source string, spans mysql.IntervalSlice) mysql.IntervalSlice {
		if spans[len(spans)-1].Stop == s.next(source) {
			return spans
		}
		return nil
	})
}

// Previous returns what a MariaDB domain held before this one GTID.
func (s GTIDSet) Previous() GTIDSet {
	return s.mapSpans(func(_ string, spans mysql.IntervalSlice) mysql.IntervalSlice {
		last := spans[len(spans)-1].Stop
		return subtract(spans, mysql.IntervalSlice{{Start: last - 1, Stop: last}})
	})
}

// next is the number that follows the source's last, or on MariaDB its domain's last.
func (s GTIDSet) next(source string) int64 {
	domain, _, _ := strings.Cut(source, "-")
	next := int64(1)
	for other, spans := range s.sources {
		if other == source || isMariaDB(source) && strings.HasPrefix(other, domain+"-") {
			next = max(next, spans[len(spans)-1].Stop)
		}
	}
	return next
}

// Next returns the one transaction that origin wrote after those in s.
func (s GTIDSet) Next(origin HostID) GTIDSet {
	source := string(origin)
	if isMariaDB(source) {
		// A new master goes on in its predecessor's domain.
		domain := "0"
		for i, other := range s.parts {
			if i == 0 || originOf(other.source) == origin {
				domain, _, _ = strings.Cut(other.source, "-")
			}
		}
		source = domain + "-" + source
	}
	next := s.next(source)
	return GTIDSet{[]gtidPart{{source, mysql.IntervalSlice{{Start: next, Stop: next + 1}}}}}
}

func originOf(source string) HostID {
	if isMariaDB(source) {
		return HostID(source[strings.Index(source, "-")+1:])
	}
	return HostID(source[:uuidLength])
}

// Origins lists, sorted, the hosts that first wrote the set's transactions.
func (s GTIDSet) Origins() []HostID {
	var origins []HostID
	for source := range s.sources {
		origins = append(origins, originOf(source))
	}
	slices.Sort(origins)
	return slices.Compact(origins)
}

// From returns the transactions whose origin passes the test.
func (s GTIDSet) From(keep func(HostID) bool) GTIDSet {
	return s.mapSpans(func(source string, spans mysql.IntervalSlice) mysql.IntervalSlice {
		if keep(originOf(source)) {
			return spans
		}
		return nil
	})
}

// Of returns the transactions of one origin.
func (s GTIDSet) Of(origin HostID) GTIDSet {
	return s.From(func(id HostID) bool { return id == origin })
}

// Tagged reports whether the set holds tagged GTIDs.
func (s GTIDSet) Tagged() bool {
	for source := range s.sources {
		if len(source) > uuidLength {
			return true
		}
	}
	return false
}

// Count is the number of transactions. On MariaDB it is an upper bound.
func (s GTIDSet) Count() (n int64) {
	for _, spans := range s.sources {
		for _, span := range spans {
			n += span.Stop - span.Start
		}
	}
	return n
}
