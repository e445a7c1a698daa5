package lab

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// TCPProxy stands for a virtual IP or a load balancer in front of a host.
type TCPProxy struct {
	// Address is the ip:port that it listens on.
	Address string

	listener net.Listener
	mu       sync.Mutex
	target   string
	open     map[*net.TCPConn]*downstream
	closed   bool
}

// StartTCPProxy forwards connections from listenAddress to target. Both are ip:port.
func StartTCPProxy(listenAddress, target string) (*TCPProxy, error) {
	listener, err := net.Listen("tcp", listenAddress)
	if err != nil {
		return nil, err
	}
	p := &TCPProxy{Address: listener.Addr().String(), listener: listener, target: target, open: map[*net.TCPConn]*downstream{}}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.forward(client.(*net.TCPConn))
		}
	}()
	return p, nil
}

// Point sends new connections to another target. Open ones stay where they are.
func (p *TCPProxy) Point(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = target
}

// Reset ends the open connections with a TCP reset to their clients.
func (p *TCPProxy) Reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for client := range p.open {
		_ = client.SetLinger(0) // fails only if it has just been closed
		_ = client.Close()
	}
}

// Swallow drops all that the server sends on the open connections, its closing of them too, and
// keeps reading so that the server sees nothing wrong. New connections work.
func (p *TCPProxy) Swallow() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, down := range p.open {
		down.swallowed.Store(true)
	}
}

// Close stops listening and resets the open connections.
func (p *TCPProxy) Close() {
	_ = p.listener.Close()
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.Reset()
}

func (p *TCPProxy) forward(client *net.TCPConn) {
	p.mu.Lock()
	target, closed := p.target, p.closed
	down := &downstream{client: client}
	p.open[client] = down
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.open, client)
		_ = client.Close()
	}()
	if closed {
		return
	}
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	// The end of either direction ends both, unless the server's end is swallowed.
	clientGone := make(chan struct{})
	go func() {
		defer close(clientGone)
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(down, server)
	if down.swallowed.Load() {
		<-clientGone
	}
}

// downstream is the way from the server to one client.
type downstream struct {
	client    io.Writer
	swallowed atomic.Bool
}

func (d *downstream) Write(data []byte) (int, error) {
	if d.swallowed.Load() {
		return len(data), nil
	}
	return d.client.Write(data)
}
