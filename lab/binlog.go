package lab

import (
	"bytes"
	"context"
	"encoding/binary"
	"os"
	"path/filepath"
)

// The parts of the binlog format that the lab reads. SHOW BINLOG EVENTS would not give a row's values.
const (
	firstEvent = 4
	headerSize = 19

	tableMapEvent      = 19
	writeRowsV1Event   = 23
	writeRowsV2Event   = 30
	anonymousGTIDEvent = 34
	mariaDBGTIDEvent   = 162

	// Where the names begin in a table map, and the id in a row of the journal.
	namesAt, idAtV1, idAtV2 = 8, 11, 13
	journalNames            = "\x03lab\x00\x07journal\x00"
)

// logged is a transaction in the binlog of a host without GTID.
type logged struct {
	start position
	// origin is the server id of the host that it was made on.
	origin uint32
	// journalID is 0 for one that the ledger does not know, such as DDL.
	journalID int64
}

// readBinlog returns the transactions in the host's binlog files, and the position after them.
func (h *Host) readBinlog(ctx context.Context) (transactions []logged, end position, err error) {
	if end, err = h.position(ctx); err != nil {
		return nil, end, err
	}
	files, err := h.rows(ctx, "SHOW BINARY LOGS")
	if err != nil {
		return nil, end, err
	}
	for _, file := range files {
		name := file["Log_name"]
		content, err := os.ReadFile(filepath.Join(h.dataDir(), name))
		if err != nil {
			return nil, end, err
		}
		if name == end.file { // the host may be writing on
			return append(transactions, parseBinlog(name, content[:end.offset])...), end, nil
		}
		transactions = append(transactions, parseBinlog(name, content)...)
	}
	return transactions, end, nil
}

func parseBinlog(name string, content []byte) (transactions []logged) {
	inJournal := false
	for at := firstEvent; at+headerSize <= len(content); {
		kind, origin := content[at+4], binary.LittleEndian.Uint32(content[at+5:])
		next := at + int(binary.LittleEndian.Uint32(content[at+9:]))
		if next < at+headerSize || next > len(content) {
			break // a crash cut the file short
		}
		switch body := content[at+headerSize : next]; {
		case kind == anonymousGTIDEvent || kind == mariaDBGTIDEvent:
			transactions = append(transactions, logged{start: position{file: name, offset: int64(at)}, origin: origin})
		case kind == tableMapEvent:
			inJournal = bytes.HasPrefix(body[namesAt:], []byte(journalNames))
		case inJournal && kind == writeRowsV1Event:
			transactions[len(transactions)-1].journalID = int64(binary.LittleEndian.Uint64(body[idAtV1:]))
		case inJournal && kind == writeRowsV2Event:
			transactions[len(transactions)-1].journalID = int64(binary.LittleEndian.Uint64(body[idAtV2:]))
		}
		at = next
	}
	return transactions
}
