package network

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/bridle/bridle/internal/base/safecall"
	"github.com/bridle/bridle/internal/confine"
	"github.com/bridle/bridle/internal/rule"
)

// space is one loopback, and Bridle's listeners on it.
type space struct {
	// loopback is nil on macOS, where processes are on the machine's.
	loopback *confine.Loopback
	// life ends at close, which waits for running: the listeners, and the connections to the machine's ports.
	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup

	mu        sync.Mutex
	listeners []net.Listener
	// doors are the listeners for proxies. Each serves one link at a time, so that it is known whose a connection is.
	doors []*door
	// links are those with a door, the oldest first.
	links []*Link
	// ports holds those of the machine's that have been opened here, or were tried.
	ports map[netip.AddrPort]bool
}

type door struct {
	address netip.AddrPort
	link    *Link
}

func newSpace(ctx context.Context, untrusted string) (_ *space, err error) {
	s := &space{ports: map[netip.AddrPort]bool{}}
	if runtime.GOOS == "linux" {
		s.loopback, err = confine.NewLoopback(ctx, untrusted)
	}
	if err != nil {
		return nil, err
	}
	s.life, s.end = context.WithCancel(context.Background())
	return s, nil
}

var localhost = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// attach gives a link a door, and opens the machine's ports that rules name.
func (s *space) attach(ctx context.Context, l *Link, ports []rule.LocalPort) (netip.AddrPort, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, port := range ports {
		s.openPort(ctx, port)
	}
	d, err := s.freeDoor(ctx)
	if err != nil {
		return netip.AddrPort{}, err
	}
	d.link, s.links = l, append(s.links, l)
	return d.address, nil
}

// freeDoor returns one that no link has. The caller holds the lock.
func (s *space) freeDoor(ctx context.Context) (_ *door, err error) {
	if i := slices.IndexFunc(s.doors, func(d *door) bool { return d.link == nil }); i >= 0 {
		return s.doors[i], nil
	}
	d := new(door)
	d.address, err = s.listen(ctx, netip.AddrPortFrom(localhost, 0), func(conn net.Conn) (*sync.WaitGroup, func()) {
		l := d.link
		if l == nil {
			return nil, nil
		}
		return &l.serving, func() { l.proxy.Serve(l.life, conn) }
	})
	if err != nil {
		return nil, err
	}
	s.doors = append(s.doors, d)
	return d, nil
}

func (s *space) detach(l *Link) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.links = slices.DeleteFunc(s.links, func(other *Link) bool { return other == l })
	for _, d := range s.doors {
		if d.link == l {
			d.link = nil
		}
	}
}

// openPort listens where the machine has a port, for programs that use no proxy.
func (s *space) openPort(ctx context.Context, port rule.LocalPort) {
	addresses := []netip.Addr{localhost, netip.IPv6Loopback()}
	if !slices.Contains(rule.Localhost, port.Host) {
		addresses = []netip.Addr{netip.MustParseAddr(port.Host)}
	}
	for _, address := range addresses {
		at := netip.AddrPortFrom(address, port.Port)
		if s.ports[at] || s.loopback == nil {
			continue
		}
		_, err := s.listen(ctx, at, func(conn net.Conn) (*sync.WaitGroup, func()) {
			l := s.likeliest()
			if l == nil {
				return nil, nil
			}
			// It outlasts the link: it may be a job's, or hold the last words of a command that has ended.
			return &s.running, func() {
				l.proxy.ServePort(s.life, conn, port.Host, port.Port)
				if l.life.Err() != nil || s.life.Err() != nil {
					l.proxy.Close()
				}
			}
		})
		s.ports[at] = !errors.Is(err, syscall.EADDRINUSE) && ctx.Err() == nil // a job has it for now
	}
}

// likeliest returns the link that a connection to a port of the machine counts as: that
// for which a call waits, or else the latest. Nothing tells whose it really is.
func (s *space) likeliest() *Link {
	for _, l := range slices.Backward(s.links) {
		if l.guard.call.Load() != nil {
			return l
		}
	}
	if len(s.links) == 0 {
		return nil
	}
	return s.links[len(s.links)-1]
}

// maxConnections bounds those of one listener. Further ones wait.
const maxConnections = 512

// acceptAll hands each connection to start, until the listener is closed. done must be called when that has ended.
func acceptAll(ctx context.Context, listener net.Listener, start func(conn net.Conn, done func())) {
	room := make(semaphore, maxConnections)
	for room.acquire(ctx) {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			<-room
			time.Sleep(retryPause) // descriptors have run out
		default:
			start(conn, func() { <-room })
		}
	}
}

// assigner says how a connection is to be served, and who waits for that. It runs under the
// space's lock, and returns nil if the connection is nobody's.
type assigner func(net.Conn) (waiting *sync.WaitGroup, serve func())

// listen serves each connection to an address, and returns the address with its port.
func (s *space) listen(ctx context.Context, address netip.AddrPort, assign assigner) (netip.AddrPort, error) {
	var listener net.Listener
	var err error
	if s.loopback != nil {
		listener, err = s.loopback.Listen(ctx, address)
	} else {
		listener, err = net.Listen("tcp", address.String())
	}
	if err != nil {
		return netip.AddrPort{}, err
	}
	s.listeners = append(s.listeners, listener)
	s.running.Go(func() {
		acceptAll(s.life, listener, func(conn net.Conn, done func()) {
			s.mu.Lock()
			defer s.mu.Unlock()
			waiting, serve := assign(conn)
			if serve == nil {
				conn.Close()
				done()
				return
			}
			waiting.Go(func() {
				defer done()
				_ = safecall.Catch(func() error { // a fault ends only that connection
					serve()
					return nil
				})
			})
		})
	})
	return listener.Addr().(*net.TCPAddr).AddrPort(), nil
}

func (s *space) close() error {
	s.mu.Lock()
	for _, listener := range s.listeners {
		listener.Close()
	}
	s.mu.Unlock()
	s.end()
	s.running.Wait()
	if s.loopback == nil {
		return nil
	}
	return s.loopback.Close()
}
