//go:build lab && full

package lab_test

import (
	"errors"
	"net"
	"os"
	"testing"
	"time"

	"cdcwatch/lab"
)

func TestTCPProxySwallows(t *testing.T) {
	t.Parallel()
	s := stage{T: t}
	server, err := net.Listen("tcp", lab.FreeAddress())
	s.must(err)
	defer func() { _ = server.Close() }()
	proxy, err := lab.StartTCPProxy(lab.FreeAddress(), server.Addr().String())
	s.must(err)
	defer proxy.Close()
	connect := func() (near, far net.Conn) {
		near, err := net.Dial("tcp", proxy.Address)
		s.must(err)
		far, err = server.Accept()
		s.must(err)
		t.Cleanup(func() { _, _ = near.Close(), far.Close() })
		deadline := time.Now().Add(time.Minute)
		s.must(errors.Join(near.SetDeadline(deadline), far.SetDeadline(deadline)))
		return near, far
	}
	near, far := connect()
	proxy.Swallow()
	_, err = far.Write(make([]byte, 64<<20)) // more than the sockets hold, so the proxy must read it
	s.must(errors.Join(err, far.Close(), near.SetReadDeadline(time.Now().Add(200*time.Millisecond))))
	if n, err := near.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the swallowed connection gave %d bytes and %v", n, err)
	}

	near, far = connect()
	_, err = far.Write([]byte{1})
	s.must(err)
	_, err = near.Read(make([]byte, 1))
	s.must(err)
}
