package standin

import (
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"cdcwatch/monitor/model"
)

const (
	binlogFile = "mysql-bin.000001"
	// A transaction is its GTID and its commit, without rows.
	transactionSize = 2*replication.EventHeaderSize + 25 + 8
)

// positionAfter is the same on both hosts, whose binlogs hold the first host's transactions and then the second's.
func positionAfter(transactions int64) int64 { return model.FirstEvent + transactionSize*transactions }

// wantedBy reads a request for the binlog, by position or by GTID.
func wantedBy(command byte, request []byte) (wanted func(origin *Host, number, position int64) bool, err error) {
	if command == mysql.COM_BINLOG_DUMP {
		from := int64(binary.LittleEndian.Uint32(request))
		return func(_ *Host, _, position int64) bool { return position >= from }, nil
	}
	const beforeGTIDs = 2 + 4 + 4 + 8 + 4 // flags, server id, an empty file name, position, length
	encoded, err := mysql.DecodeMysqlGTIDSet(request[beforeGTIDs:])
	if err != nil {
		return nil, err
	}
	read, err := model.ParseGTIDSet(encoded.String())
	counts := map[*Host]int64{}
	return func(origin *Host, number, _ int64) bool {
		if number == 1 {
			counts[origin] = read.Of(model.HostID(origin.uuid)).Count()
		}
		return number > counts[origin]
	}, err
}

// dump returns the packets of a dump that ends with the binlog.
func (h *Host) dump(wanted func(origin *Host, number, position int64) bool) (packets [][]byte) {
	order := binary.LittleEndian
	event := func(kind replication.EventType, start int64, body []byte) []byte {
		size := uint32(replication.EventHeaderSize + len(body))
		header := append(order.AppendUint32([]byte{4: mysql.OK_HEADER}, uint32(time.Now().Unix())), byte(kind))
		header = order.AppendUint32(order.AppendUint32(order.AppendUint32(header, uint32(h.serverID)), size), uint32(start)+size)
		return append(order.AppendUint16(header, 0), body...)
	}
	var written [2]int64
	h.cluster.change(func() { written = h.cluster.written })
	position := positionAfter(0)
	for i, origin := range h.cluster.hosts {
		uuid, _ := hex.DecodeString(strings.ReplaceAll(origin.uuid, "-", "")) // it was printed as hexadecimal
		for number := int64(1); number <= written[i]; number, position = number+1, position+transactionSize {
			if wanted(origin, number, position) {
				gtid := order.AppendUint64(slices.Concat([]byte{1}, uuid), uint64(number))
				packets = append(packets, event(replication.GTID_EVENT, position, gtid),
					event(replication.XID_EVENT, position+int64(replication.EventHeaderSize+len(gtid)), order.AppendUint64(nil, uint64(number))))
			}
		}
	}
	start := position - int64(len(packets)/2*transactionSize)
	rotate := event(replication.ROTATE_EVENT, 0, append(order.AppendUint64(nil, uint64(start)), binlogFile...))
	return slices.Concat([][]byte{rotate}, packets, [][]byte{{4: mysql.EOF_HEADER, 8: 0}})
}
