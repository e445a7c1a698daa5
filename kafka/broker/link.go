package broker

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/apiversions"
	"github.com/segmentio/kafka-go/protocol/saslauthenticate"
	"github.com/segmentio/kafka-go/protocol/saslhandshake"

	"cdcwatch/monitor/model"
)

const (
	clientID       = "cdcwatch"
	requestTimeout = 5 * time.Second
)

// Link is a held connection to one broker, for one caller at a time. It speaks the protocol itself,
// because kafka-go's Transport answers from cached metadata and sends a request per partition.
type Link struct {
	address string
	access  Access

	conn *protocol.Conn
	// logDirs can change only with a restart, which ends the connection.
	logDirs *string
}

// NewLink opens no connection yet.
func NewLink(address string, access Access) *Link { return &Link{address: address, access: access} }

// Close ends the connection. The next question opens another.
func (l *Link) Close() {
	if l.conn != nil {
		_ = l.conn.Close()
	}
	l.conn, l.logDirs = nil, nil
}

// exchange runs talk on the connection. Brokers close idle and expired ones, so a held one gets a second try.
func (l *Link) exchange(ctx context.Context, talk func() error) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	held := l.conn != nil
	err := l.try(ctx, talk)
	if held && err != nil && ctx.Err() == nil {
		err = l.try(ctx, talk)
	}
	return err
}

func (l *Link) try(ctx context.Context, talk func() error) (err error) {
	fresh := l.conn == nil
	if fresh {
		if err := l.dial(ctx); err != nil {
			return err
		}
	}
	conn := l.conn
	stop := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })
	if fresh {
		err = l.greet(ctx)
	}
	if err == nil {
		err = talk()
	}
	if !stop() || err != nil {
		l.Close()
	}
	return err
}

func ask[R protocol.Message](ctx context.Context, l *Link, request protocol.Message) (response R, err error) {
	err = l.exchange(ctx, func() (err error) {
		response, err = roundTrip[R](l, request)
		return err
	})
	return response, err
}

func roundTrip[R protocol.Message](l *Link, request protocol.Message) (response R, err error) {
	message, err := l.conn.RoundTrip(request)
	if err != nil {
		return response, err
	}
	return message.(R), nil
}

func (l *Link) dial(ctx context.Context) error {
	dial := new(net.Dialer).DialContext
	if l.access.TLS != nil {
		dial = (&tls.Dialer{Config: l.access.TLS}).DialContext
	}
	conn, err := dial(ctx, "tcp", l.address)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return rejected("%v", err)
	} else if err == nil {
		l.conn = protocol.NewConn(conn, clientID)
	}
	return err
}

// greet agrees on versions, and logs in.
func (l *Link) greet(ctx context.Context) error {
	offer, err := roundTrip[*apiversions.Response](l, &apiversions.Request{})
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return rejected("%v", err) // TLS 1.3 refuses a client's certificate only after the handshake
	} else if err != nil {
		return err
	}
	versions := map[protocol.ApiKey]int16{}
	for _, api := range offer.ApiKeys {
		key := protocol.ApiKey(api.ApiKey)
		versions[key] = key.SelectVersion(api.MinVersion, api.MaxVersion)
	}
	// Before ListOffsets 5 the end of a log can seem to fall when its leader changes (KIP-207).
	if versions[protocol.ListOffsets] < 5 {
		return rejected("it is older than Kafka 2.2")
	}
	l.conn.SetVersions(versions)
	if l.access.SASL == nil {
		return nil
	}
	if err = l.logIn(ctx); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		return rejected("the login failed: %v", err)
	}
	return err
}

func (l *Link) logIn(ctx context.Context) error {
	handshake, err := roundTrip[*saslhandshake.Response](l, &saslhandshake.Request{Mechanism: l.access.SASL.Name()})
	if err != nil {
		return err
	} else if handshake.ErrorCode != 0 {
		return refusal(handshake.ErrorCode)
	}
	session, message, err := l.access.SASL.Start(ctx)
	for done := false; err == nil && !done; {
		var answer *saslauthenticate.Response
		if answer, err = roundTrip[*saslauthenticate.Response](l, &saslauthenticate.Request{AuthBytes: message}); err != nil {
			return err
		} else if answer.ErrorCode != 0 {
			return refusal(answer.ErrorCode)
		}
		done, message, err = session.Next(ctx, answer.AuthBytes)
	}
	return err
}

func rejected(format string, args ...any) *model.Fault {
	return &model.Fault{Kind: model.Rejected, Text: fmt.Sprintf(format, args...)}
}

// refusal is nil for the code that means no error.
func refusal(code int16) *model.Fault {
	if code == 0 {
		return nil
	}
	err := kafka.Error(code)
	fault := rejected("%s", cmp.Or(err.Title(), fmt.Sprint("error ", code)))
	if err.Temporary() {
		fault.Kind = model.Busy
	}
	return fault
}
