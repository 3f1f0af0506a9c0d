package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/bridle/bridle/internal/confine/proxy"
	"github.com/bridle/bridle/internal/rule"
)

// Ports forwards the ports of one session's jobs to the machine's loopback. It is safe for concurrent use.
type Ports struct {
	// Off says that the session's user is not at this machine.
	Off bool
	// Services, if set, lists those that the session relies on. No job gets the port of one, or it could pose as that.
	Services func() []Service

	mu sync.Mutex
	// open holds the machine's port for each that a running job has.
	open []uint16
}

// Address returns where a browser finds a port of this machine.
func Address(port uint16) string { return fmt.Sprint("http://localhost:", port) }

// Check tells the model why a port is not forwarded, whatever the rules say of that effect.
func (p *Ports) Check(rules *rule.Set, port uint16) error {
	if p.Off {
		return errors.New("this session runs on a server, which forwards no port; leave out ports, and later commands still reach the job on localhost")
	}
	const advice = "so no job may take its place; have the job listen on another port"
	if r, found := rules.UsingPort(port); found {
		return fmt.Errorf("the rule %s names port %d of the user's machine, %s", r, port, advice)
	}
	services := usersProxies()
	if p.Services != nil {
		services = append(services, p.Services()...)
	}
	for _, s := range services {
		if s.uses(port) {
			return fmt.Errorf("port %d is that of %s, %s", port, s.Name, advice)
		}
	}
	return nil
}

// Addresses returns where the running jobs can be reached, the oldest first. A nil p has none.
func (p *Ports) Addresses() (addresses []string) {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, port := range p.open {
		addresses = append(addresses, Address(port))
	}
	return addresses
}

// Forward makes a job's port one of the machine's until its link is closed, and returns
// that: the same number, unless it is taken. A job with no loopback of its own needs no forwarding.
func (p *Ports) Forward(l *Link, rules *rule.Set, port uint16) (uint16, error) {
	outer := port
	var listeners []net.Listener
	if l.Loopback != nil {
		var err error
		outer, listeners, err = p.listen(rules, port)
		if err != nil {
			return 0, err
		}
	}
	for _, listener := range listeners {
		l.serving.Go(func() { l.forwardAll(listener, port) })
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open = append(p.open, outer)
	l.serving.Go(func() {
		<-l.life.Done()
		for _, listener := range listeners {
			listener.Close()
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		i := slices.Index(p.open, outer)
		p.open = slices.Delete(p.open, i, i+1)
	})
	return outer, nil
}

// listen takes a port of the machine's loopback, the wanted one if it can.
func (p *Ports) listen(rules *rule.Set, wanted uint16) (port uint16, listeners []net.Listener, err error) {
	const attempts = 10
	for range attempts {
		port, listeners, err = listenOnLocalhost(wanted)
		if err == nil {
			err = p.Check(rules, port)
		}
		if err == nil {
			return port, listeners, nil
		}
		for _, listener := range listeners {
			listener.Close()
		}
		wanted = 0
	}
	return 0, nil, err
}

// listenOnLocalhost takes a port at both addresses of localhost, since a browser may pick either.
func listenOnLocalhost(port uint16) (uint16, []net.Listener, error) {
	first, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(netip.AddrPortFrom(localhost, port)))
	if err != nil {
		return 0, nil, err
	}
	port = first.Addr().(*net.TCPAddr).AddrPort().Port()
	second, err := net.ListenTCP("tcp6", net.TCPAddrFromAddrPort(netip.AddrPortFrom(netip.IPv6Loopback(), port)))
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		first.Close()
		return 0, nil, err
	case err != nil: // the machine has no IPv6
		return port, []net.Listener{first}, nil
	}
	return port, []net.Listener{first, second}, nil
}

// forwardAll joins each connection to the job's port, until the listener is closed.
func (l *Link) forwardAll(listener net.Listener, port uint16) {
	acceptAll(l.life, listener, func(outer net.Conn, done func()) {
		l.serving.Go(func() {
			defer done()
			defer outer.Close()
			inner := l.dialJob(port)
			if inner == nil {
				return
			}
			defer context.AfterFunc(l.life, func() {
				outer.Close()
				inner.Close()
			})()
			proxy.Join(outer, inner, nil)
		})
	})
}

const (
	// startTime is how long a connection waits for a job that is starting, or starting again.
	startTime  = 10 * time.Second
	retryPause = 200 * time.Millisecond
)

// dialJob connects to a port of the job's localhost, or returns nil.
func (l *Link) dialJob(port uint16) net.Conn {
	ctx, cancel := context.WithTimeout(l.life, startTime)
	defer cancel()
	for {
		for _, address := range []netip.Addr{localhost, netip.IPv6Loopback()} {
			at := netip.AddrPortFrom(address, port)
			// That would hand a command's proxy, with its credentials, to every program of the machine.
			if l.space.listensAt(at) {
				return nil
			}
			if conn, err := l.Loopback.Dial(ctx, at); err == nil {
				return conn
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(retryPause):
		}
	}
}

// listensAt reports whether it is Bridle that listens at an address.
func (s *space) listensAt(address netip.AddrPort) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.listeners, func(listener net.Listener) bool { return listener.Addr().String() == address.String() })
}
