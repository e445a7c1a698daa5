package binlog

import (
	"slices"
	"strconv"

	"cdcwatch/monitor/model"
)

// place becomes a mark. It holds the last number of each origin that a scan has met, which is cheaper than a set.
type place struct {
	position model.Position
	latest   []gtid
}

type gtid struct {
	// origin is the text before the number: "uuid:1-", or on MariaDB "0-7-".
	origin string
	number int64
}

func (p place) with(id gtid) place {
	if id.origin == "" {
		return p
	}
	p.latest = slices.Clone(p.latest)
	if at := slices.IndexFunc(p.latest, func(g gtid) bool { return g.origin == id.origin }); at < 0 {
		p.latest = append(p.latest, id)
	} else {
		p.latest[at].number = max(p.latest[at].number, id.number)
	}
	return p
}

func (p place) mark(from model.Mark) (model.Mark, error) {
	if from.Position = p.position; from.Executed.Empty() {
		return from, nil
	}
	for _, id := range p.latest {
		set, err := model.ParseGTIDSet(id.origin + strconv.FormatInt(id.number, 10))
		if err != nil {
			return from, err
		}
		from.Executed = from.Executed.Union(set)
	}
	return from, nil
}
