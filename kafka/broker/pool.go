package broker

import (
	"slices"
	"sync"
)

// Pool keeps links for whoever asks next. It holds as many as have been in use at once.
type Pool struct {
	access Access

	mu     sync.Mutex
	idle   map[string][]*Link
	closed bool
}

// NewPool opens no connection yet.
func NewPool(access Access) *Pool { return &Pool{access: access, idle: map[string][]*Link{}} }

// Close ends the idle connections, and from then on each other after its use.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, links := range p.idle {
		for _, link := range links {
			link.Close()
		}
	}
	p.idle, p.closed = nil, true
}

func (p *Pool) take(address string) *Link {
	p.mu.Lock()
	defer p.mu.Unlock()
	idle := p.idle[address]
	if len(idle) == 0 {
		return NewLink(address, p.access)
	}
	p.idle[address] = idle[:len(idle)-1]
	return idle[len(idle)-1]
}

// give drops the other links to a broker that has failed, so that it is asked last.
func (p *Pool) give(link *Link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.closed && link.conn != nil {
		p.idle[link.address] = append(p.idle[link.address], link)
		return
	}
	for _, other := range append(p.idle[link.address], link) {
		other.Close()
	}
	delete(p.idle, link.address)
}

// provenFirst puts the brokers whose last question was answered before the others.
func (p *Pool) provenFirst(addresses []string) (ordered []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, address := range addresses {
		if _, proven := p.idle[address]; proven {
			ordered = slices.Insert(ordered, 0, address)
		} else {
			ordered = append(ordered, address)
		}
	}
	return ordered
}
