// Package binlog reads a stretch of a server's binlog, as a client with server id 0: the server sends what it
// has and ends. go-mysql's BinlogSyncer is not used, because it registers as a replica and sends KILL.
package binlog

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"cdcwatch/monitor/model"
)

// maxEvent bounds memory: an event is read whole. It holds at least one row, and MySQL's default packet is as large.
const maxEvent = 64 << 20

var errLargeEvent = fmt.Errorf("it has an event of over %d MiB", maxEvent>>20)

// Source is how to log in to a host.
type Source struct {
	User, Password string
	TLS            *tls.Config
	// Announce is told the connection's id before the dump begins, so that it is not taken for a connector's.
	Announce func(id uint64)
}

// dump is one connection that delivers events.
type dump struct {
	conn    *client.Conn
	socket  *meteredConn
	flavor  string
	release func() bool
	// end is where the binlog ended before the dump began.
	end model.Mark
}

// meteredConn fails once it has read its allowance.
type meteredConn struct {
	net.Conn
	allowance int
}

func (m *meteredConn) Read(buffer []byte) (int, error) {
	if m.allowance <= 0 {
		return 0, errLargeEvent
	}
	n, err := m.Conn.Read(buffer)
	m.allowance -= n
	return n, err
}

func openDump(ctx context.Context, source Source, query model.ScanQuery) (*dump, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", query.Address)
	if err != nil {
		return nil, err
	}
	d := &dump{socket: &meteredConn{socket, maxEvent}, flavor: mysql.MySQLFlavor, release: context.AfterFunc(ctx, func() { _ = socket.Close() })}
	dial := func(context.Context, string, string) (net.Conn, error) { return d.socket, nil }
	d.conn, err = client.ConnectWithDialer(ctx, "tcp", query.Address, source.User, source.Password, "", dial, func(conn *client.Conn) error {
		conn.SetTLSConfig(source.TLS)
		conn.SetAttributes(map[string]string{"program_name": "cdcwatch"})
		return nil
	})
	if err == nil {
		source.Announce(uint64(d.conn.GetConnectionID()))
		query.From.Position.Pos = query.Lead
		err = d.begin(query.From)
	}
	if err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

func (d *dump) close() {
	d.release()
	_ = d.socket.Close() // nothing was written that could be lost
}

func (d *dump) begin(from model.Mark) error {
	// The made-up Rotate event that opens a dump then has no checksum, and the parser expects none yet.
	identity, settings := "@@global.server_uuid", "SET @master_binlog_checksum='NONE', @source_binlog_checksum='NONE'"
	if strings.Contains(d.conn.GetServerVersion(), "MariaDB") {
		d.flavor, identity = mysql.MariaDBFlavor, "CAST(@@global.server_id AS CHAR)"
		if settings += ", @mariadb_slave_capability=4"; !from.Executed.Empty() {
			settings += fmt.Sprintf(", @slave_connect_state='%s'", from.Executed.AsOffset())
		}
	}
	// A virtual IP may have moved, and another host would take the bytes at that position for an event.
	answer, err := d.conn.Execute("SELECT " + identity)
	if err != nil {
		return err
	}
	if id, _ := answer.GetString(0, 0); model.HostID(id) != from.Host {
		return errors.New("another host now answers at its address")
	}
	if d.end, err = d.readEnd(from); err != nil {
		return err
	}
	if _, err := d.conn.Execute(settings); err != nil {
		return err
	}
	command, err := d.command(from)
	if err != nil {
		return err
	}
	d.conn.ResetSequence()
	return d.conn.WritePacket(command)
}

// readEnd answers in the terms of from: GTIDs, or a position.
func (d *dump) readEnd(from model.Mark) (model.Mark, error) {
	var major, minor int
	_, _ = fmt.Sscanf(d.conn.GetServerVersion(), "%d.%d", &major, &minor) // what is not a number stays 0, the oldest dialect
	byGTID, mariaDB, question := !from.Executed.Empty(), d.flavor == mysql.MariaDBFlavor, "SHOW MASTER STATUS"
	switch {
	case byGTID && mariaDB:
		question = "SELECT @@global.gtid_binlog_pos"
	case byGTID:
		question = "SELECT @@global.gtid_executed"
	case !mariaDB && major*100+minor >= 802:
		question = "SHOW BINARY LOG STATUS"
	}
	end := model.Mark{Host: from.Host}
	answer, err := d.conn.Execute(question)
	if err != nil {
		return end, err
	}
	// Without a binlog there is no row, and the dump's own error says why.
	text, _ := answer.GetString(0, 0)
	if byGTID {
		end.Executed, err = model.ParseGTIDSet(text)
		return end, err
	}
	end.Position.File = text
	end.Position.Pos, _ = answer.GetUint(0, 1)
	return end, nil
}

// command leaves room for the packet's header.
func (d *dump) command(from model.Mark) ([]byte, error) {
	const endAtEnd, annotated, throughGTID, serverID = 1, 2, 4, 0
	order := binary.LittleEndian
	if !from.Executed.Empty() && d.flavor == mysql.MySQLFlavor {
		set, err := mysql.ParseMysqlGTIDSet(from.Executed.String())
		if err != nil {
			return nil, err
		}
		command := order.AppendUint32(order.AppendUint16([]byte{4: mysql.COM_BINLOG_DUMP_GTID}, endAtEnd|throughGTID), serverID)
		command = order.AppendUint64(order.AppendUint32(command, 0), model.FirstEvent) // no file name
		return append(order.AppendUint32(command, uint32(len(set.Encode()))), set.Encode()...), nil
	}
	if !from.Executed.Empty() {
		from.Position = model.Position{Pos: model.FirstEvent}
	}
	command := order.AppendUint32([]byte{4: mysql.COM_BINLOG_DUMP}, uint32(from.Position.Pos))
	flags := uint16(endAtEnd)
	if d.flavor == mysql.MariaDBFlavor {
		flags |= annotated // an offset may count those events
	}
	return append(order.AppendUint32(order.AppendUint16(command, flags), serverID), from.Position.File...), nil
}

// next returns an event's bytes, or io.EOF at the binlog's end.
func (d *dump) next() (event []byte, err error) {
	d.socket.allowance = maxEvent
	packet, err := d.conn.ReadPacket()
	switch {
	case d.socket.allowance <= 0:
		return nil, errLargeEvent
	case err != nil || len(packet) == 0:
		return nil, errors.New("the connection was lost")
	case packet[0] == mysql.ERR_HEADER:
		return nil, d.conn.HandleErrorPacket(packet)
	case packet[0] == mysql.EOF_HEADER:
		return nil, io.EOF
	}
	return packet[1:], nil
}
