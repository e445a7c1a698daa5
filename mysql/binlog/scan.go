package binlog

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"cdcwatch/monitor/model"
)

// limits bound one scan.
type limits struct {
	bytes int
	time  time.Duration
}

// limitsOf gives less to the scans that only save repeats, as a stopped connector waits for them.
func limitsOf(kind model.ScanKind) limits {
	switch kind {
	case model.ScanShapes:
		return limits{4 << 30, time.Minute}
	case model.ScanWrites:
		return limits{32 << 20, 5 * time.Second}
	}
	return limits{1 << 30, 5 * time.Second}
}

// Scan answers a query about the tables that captures picks. From must lie between two transactions,
// or at a BEGIN. The answer holds the query also after an error.
func Scan(ctx context.Context, source Source, query model.ScanQuery, captures func(model.Table) bool) (model.Scan, error) {
	ctx, cancel := context.WithTimeout(ctx, limitsOf(query.Kind).time)
	defer cancel()
	var end model.Mark
	scan, err := scanOnce(ctx, source, query, captures, &end)
	if errors.Is(err, errEndedEarly) && query.From.Executed.Empty() {
		// A server shows its position before it has synced that far, and sends only what it has synced.
		scan, err = scanOnce(ctx, source, query, captures, &end)
	}
	if err != nil {
		return model.Scan{Query: query}, classify(ctx, err)
	}
	return scan, nil
}

// errEndedEarly follows KILL QUERY, after which a dump ends just as it does at the binlog's end.
var errEndedEarly = errors.New("the server ended the dump before the end of its binlog")

// scanOnce takes the binlog to reach end at least, which it sets if that is not known yet.
func scanOnce(ctx context.Context, source Source, query model.ScanQuery, captures func(model.Table) bool, end *model.Mark) (model.Scan, error) {
	d, err := openDump(ctx, source, query)
	if err != nil {
		return model.Scan{}, err
	}
	defer d.close()
	if !end.Exists() {
		*end = d.end
	}
	s := newScanner(query, d.flavor, captures)
	defer s.parser.Close()
	for read := 0; read < limitsOf(query.Kind).bytes && !s.Complete && !s.full(); {
		event, err := d.next()
		switch read += len(event); {
		case err == nil:
			err = s.parse(event)
		case errors.Is(err, io.EOF):
			err = s.end(*end)
		case errors.Is(ctx.Err(), context.DeadlineExceeded) && read > 0:
			return s.finish()
		}
		if err != nil {
			return model.Scan{}, err
		}
	}
	return s.finish()
}

func classify(ctx context.Context, err error) error {
	if answer, ok := errors.AsType[*mysql.MyError](err); ok {
		return &model.Fault{Kind: model.Rejected, Text: fmt.Sprintf("%.300s", answer)}
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &model.Fault{Kind: model.Rejected, Text: err.Error()}
	}
	if broken, ok := errors.AsType[*replication.EventError](err); ok {
		// Its text quotes the event, and with it the rows.
		return &model.Fault{Kind: model.Rejected, Text: fmt.Sprintf("the %s that ends at %d cannot be read", broken.Header.EventType, broken.Header.LogPos)}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// unpackedSize reads a compressed transaction's header, whose fields each have a type, a length and a value.
func unpackedSize(header []byte) uint64 {
	const longestField = 27
	for len(header) >= longestField && header[0] != replication.OTW_PAYLOAD_HEADER_END_MARK {
		value, _, n := mysql.LengthEncodedInt(header[2:])
		if header[0] == replication.OTW_PAYLOAD_UNCOMPRESSED_SIZE_FIELD {
			return value
		}
		header = header[2+n:]
	}
	return 0
}
