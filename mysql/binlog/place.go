package binlog

import (
	"fmt"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"cdcwatch/monitor/model"
)

// place becomes a mark. It holds the GTIDs that a scan has met, in a form that is cheaper to copy than a set.
type place struct {
	position model.Position
	spans    []span
}

// origin is a UUID and a tag, or on MariaDB a domain and a server.
type origin struct {
	uuid           [16]byte
	tag            mysql.Tag
	mariaDB        bool
	domain, server uint32
}

// span is a run of one origin's GTIDs. Parallel replication logs them out of order, so there may be gaps.
type span struct {
	origin      origin
	first, last int64
}

func (p place) with(added span) place {
	if added.last == 0 { // the anonymous event that a server without GTID logs
		return p
	}
	spans := make([]span, 0, len(p.spans)+1)
	for _, s := range p.spans {
		if s.origin == added.origin && s.first-1 <= added.last && added.first-1 <= s.last {
			added.first, added.last = min(added.first, s.first), max(added.last, s.last)
		} else {
			spans = append(spans, s)
		}
	}
	return place{p.position, slices.Clip(append(spans, added))}
}

func (p place) mark(from model.Mark) (model.Mark, error) {
	if from.Position = p.position; from.Executed.Empty() {
		return from, nil
	}
	for _, s := range p.spans {
		set, err := model.ParseGTIDSet(s.String())
		if err != nil {
			return from, err
		}
		from.Executed = from.Executed.Union(set)
	}
	return from, nil
}

func (s span) String() string {
	o := s.origin
	if o.mariaDB {
		return fmt.Sprintf("%d-%d-%d", o.domain, o.server, s.last)
	}
	source := fmt.Sprintf("%x-%x-%x-%x-%x", o.uuid[:4], o.uuid[4:6], o.uuid[6:8], o.uuid[8:10], o.uuid[10:])
	if tag := o.tag.String(); tag != "" {
		source += ":" + tag
	}
	return fmt.Sprintf("%s:%d-%d", source, s.first, s.last)
}
