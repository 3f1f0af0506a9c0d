package proxy

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"
)

// The numbers of RFC 1928 and RFC 1929.
const (
	socksVersion = 5

	socksNoLogin, socksPassword, socksNoMethod = 0, 2, 0xff
	socksConnect                               = 1
	socksIPv4, socksName, socksIPv6            = 1, 3, 4

	socksDone, socksForbidden, socksUnreachable, socksUnsupported = 0, 2, 4, 7
)

// socksReader reads fields. After a failure they are all zero.
type socksReader struct {
	io.Reader
	err error
}

func (r *socksReader) bytes(n int) []byte {
	field := make([]byte, n)
	if r.err == nil {
		_, r.err = io.ReadFull(r, field)
	}
	return field
}

// counted reads a field whose first byte is its length.
func (r *socksReader) counted() []byte { return r.bytes(int(r.bytes(1)[0])) }

func (p *Proxy) serveSocks(ctx context.Context, c *client) {
	in := &socksReader{Reader: c}
	if !p.greetSocks(c, in) {
		return
	}
	answer := func(status byte) { _, _ = c.Write([]byte{socksVersion, status, 0, socksIPv4, 0, 0, 0, 0, 0, 0}) } // the next read finds a failure
	header := in.bytes(4)
	var host string
	switch header[3] {
	case socksIPv4:
		host = net.IP(in.bytes(net.IPv4len)).String()
	case socksIPv6:
		host = net.IP(in.bytes(net.IPv6len)).String()
	case socksName:
		host = string(in.counted())
	}
	to, err := newTarget(host, strconv.Itoa(int(binary.BigEndian.Uint16(in.bytes(2)))))
	if header[1] != socksConnect {
		err = errors.New("the proxy only makes TCP connections, and a SOCKS client asked for something else")
	}
	if in.err != nil {
		return
	}
	if err != nil {
		p.Guard.Report(err.Error())
		answer(socksUnsupported)
		return
	}
	p.connect(ctx, to, func(refusal error) *client {
		switch {
		case refusal == nil:
			answer(socksDone)
			return c
		case errors.Is(refusal, ErrRefused):
			answer(socksForbidden)
		default:
			answer(socksUnreachable)
		}
		return nil
	})
}

// greetSocks reports whether the client may go on.
func (p *Proxy) greetSocks(c *client, in *socksReader) bool {
	in.bytes(1)
	method := byte(socksNoLogin)
	if p.Password != "" {
		method = socksPassword
	}
	if !slices.Contains(in.counted(), method) {
		method = socksNoMethod
	}
	if _, err := c.Write([]byte{socksVersion, method}); err != nil || method != socksPassword {
		return err == nil && method == socksNoLogin
	}
	in.bytes(1)
	in.counted()
	if !p.isPassword(string(in.counted())) {
		_, _ = c.Write([]byte{1, 1}) // it is closed next
		return false
	}
	_, err := c.Write([]byte{1, 0})
	return err == nil
}
