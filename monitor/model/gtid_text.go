package model

import (
	"fmt"
	"iter"
	"math"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// ParseGTIDSet reads a set in MySQL's or MariaDB's notation.
func ParseGTIDSet(text string) (GTIDSet, error) {
	var set GTIDSet
	for part := range strings.SplitSeq(text, ",") {
		part = strings.TrimSpace(part)
		if part == "" {
			continue
		}
		parse := set.addMariaDB
		if strings.Contains(part, ":") {
			parse = set.addMySQL
		}
		if err := parse(part); err != nil {
			return GTIDSet{}, fmt.Errorf("GTID set %.80q: %w", part, err)
		}
	}
	return set, nil
}

func (s *GTIDSet) addMySQL(text string) error {
	parsed, err := mysql.ParseMysqlGTIDSet(text)
	if err != nil {
		return err
	}
	for id, tags := range *parsed.(*mysql.MysqlGTIDSet) {
		for tag, spans := range tags {
			s.add(strings.TrimSuffix(id.String()+":"+tag.String(), ":"), spans...)
		}
	}
	return nil
}

// addMariaDB also reads the "0-1-7..9" that String writes for part of a source.
func (s *GTIDSet) addMariaDB(text string) error {
	text, lastText, isRange := strings.Cut(text, "..")
	gtid, err := mysql.ParseMariadbGTID(text)
	if err != nil {
		return err
	}
	if gtid.SequenceNumber >= math.MaxInt64 {
		return strconv.ErrRange
	}
	first, last := int64(1), int64(gtid.SequenceNumber)
	if isRange {
		first = last
		if last, err = strconv.ParseInt(lastText, 10, 64); err != nil {
			return err
		}
		if last < first || last == math.MaxInt64 {
			return strconv.ErrRange
		}
	}
	if last >= first {
		s.add(fmt.Sprintf("%d-%d", gtid.DomainID, gtid.ServerID), mysql.Interval{Start: first, Stop: last + 1})
	}
	return nil
}

// All yields each transaction's GTID, in order.
func (s GTIDSet) All() iter.Seq[string] {
	return func(yield func(string) bool) {
		for source, spans := range s.sources {
			separator := ":"
			if isMariaDB(source) {
				separator = "-"
			}
			for _, span := range spans {
				for n := span.Start; n < span.Stop; n++ {
					if !yield(source + separator + strconv.FormatInt(n, 10)) {
						return
					}
				}
			}
		}
	}
}

// String writes the set as Debezium does, with a single transaction as "uuid:1-1".
func (s GTIDSet) String() string {
	var parts []string
	for source, spans := range s.sources {
		if isMariaDB(source) {
			for _, span := range spans {
				if span.Start == 1 {
					parts = append(parts, fmt.Sprintf("%s-%d", source, span.Stop-1))
				} else {
					parts = append(parts, fmt.Sprintf("%s-%d..%d", source, span.Start, span.Stop-1))
				}
			}
			continue
		}
		text := []byte(source)
		for _, span := range spans {
			text = fmt.Appendf(text, ":%d-%d", span.Start, span.Stop-1)
		}
		parts = append(parts, string(text))
	}
	return strings.Join(parts, ",")
}

// MarshalText implements encoding.TextMarshaler.
func (s GTIDSet) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *GTIDSet) UnmarshalText(text []byte) (err error) {
	*s, err = ParseGTIDSet(string(text))
	return err
}
