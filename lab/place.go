package lab

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-sql-driver/mysql"
)

// journal is the set of the ledger's transactions that a host has.
type journal map[int64]bool

func (h *Host) journal(ctx context.Context) (journal, error) {
	const noDatabase, noTable = 1049, 1146 // a rebuilt host starts with neither
	rows, err := h.rows(ctx, "SELECT id FROM lab.journal")
	if errors.Is(err, &mysql.MySQLError{Number: noDatabase}) || errors.Is(err, &mysql.MySQLError{Number: noTable}) {
		err = nil
	}
	ids := journal{}
	for _, r := range rows {
		ids[r.number("id")] = true
	}
	return ids, err
}

func (j journal) within(other journal) bool {
	for id := range j {
		if !other[id] {
			return false
		}
	}
	return true
}

// placeIn finds, without GTID, the first transaction in source's binlog that the host has yet to apply.
// The host must be at rest.
func (h *Host) placeIn(ctx context.Context, source *Host) (position, error) {
	has, err := h.journal(ctx)
	if err != nil {
		return position{}, err
	}
	own, _, err := h.readBinlog(ctx)
	if err != nil {
		return position{}, err
	}
	// Before its binlog, so that a transaction made meanwhile is not taken for a purged one.
	purged, err := source.journal(ctx)
	if err != nil {
		return position{}, err
	}
	offered, end, err := source.readBinlog(ctx)
	if err != nil {
		return position{}, err
	}
	for _, transaction := range offered {
		delete(purged, transaction.journalID)
	}
	if !purged.within(has) {
		return position{}, fmt.Errorf("%s lacks transactions that are not in the binlog of %s", h, source)
	}
	if missing := unapplied(offered, own, has); len(missing) > 0 {
		return missing[0].start, nil
	}
	return end, nil
}

// unapplied returns what is offered after the last transaction in a host's journal. Those right after
// it that are in no journal are left out too, as far as the host's own binlog goes on in the same way.
func unapplied(offered, own []logged, has journal) []logged {
	for i, last := range slices.Backward(offered) {
		if has[last.journalID] {
			offered = offered[i+1:]
			own = own[1+slices.IndexFunc(own, func(t logged) bool { return t.journalID == last.journalID }):]
			break
		}
	}
	for len(offered) > 0 && len(own) > 0 && offered[0].journalID == 0 && own[0].journalID == 0 && offered[0].origin == own[0].origin {
		offered, own = offered[1:], own[1:]
	}
	return offered
}

// attach makes the host a read-only replica of source, from wherever it has come to.
func (h *Host) attach(ctx context.Context, source *Host) error {
	if h.cluster.gtid {
		return h.follow(ctx, source, position{})
	}
	if err := h.admin(ctx, "SET GLOBAL read_only=ON", "STOP SLAVE"); err != nil {
		return err
	}
	from, err := h.placeIn(ctx, source)
	if err != nil {
		return err
	}
	return h.follow(ctx, source, from)
}
