package binlog

import (
	"encoding/binary"
	"errors"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"cdcwatch/monitor/model"
)

func parseOne(kind replication.EventType, body []byte) error {
	header := make([]byte, replication.EventHeaderSize)
	header[4] = byte(kind)
	binary.LittleEndian.PutUint32(header[9:], uint32(len(header)+len(body)))
	return newScanner(model.ScanQuery{}, mysql.MySQLFlavor, nil).parse(append(header, body...))
}

func TestBrokenEventIsAFault(t *testing.T) {
	for _, kind := range []replication.EventType{replication.ROTATE_EVENT, replication.TABLE_MAP_EVENT, replication.WRITE_ROWS_EVENTv2, replication.GTID_EVENT} {
		err := classify(t.Context(), parseOne(kind, []byte("row")))
		if fault, ok := errors.AsType[*model.Fault](err); !ok || fault.Text != "the "+kind.String()+" that ends at 0 cannot be read" {
			t.Errorf("%s: got %v", kind, err)
		}
	}
}

func TestLargeCompressedTransactionIsNotUnpacked(t *testing.T) {
	fields := []byte{replication.OTW_PAYLOAD_COMPRESSION_TYPE_FIELD, 1, 0, replication.OTW_PAYLOAD_UNCOMPRESSED_SIZE_FIELD, 9, 0xfe}
	body := append(binary.LittleEndian.AppendUint64(fields, maxEvent+1), make([]byte, 100)...)
	if err := parseOne(replication.TRANSACTION_PAYLOAD_EVENT, body); !errors.Is(err, errLargeEvent) {
		t.Errorf("got %v", err)
	}
}
