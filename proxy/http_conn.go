package proxy

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// departureInterval is how often the socket of a client who waits for an answer is looked at.
const departureInterval = 50 * time.Millisecond

// The states of an HTTP connection.
const (
	connIdle = iota
	connBusy
	connDrained
)

// httpConn is a client's connection as fasthttp sees it. fasthttp reads the requests, but what it writes is
// dropped: it cannot send progress headers as they come, nor keep a node's headers as they are. A reply does that.
type httpConn struct {
	net.Conn
	server  *Server
	address netip.Addr
	// forwarded is the address as text.
	forwarded string
	raw       syscall.RawConn
	state     atomic.Int32
	// served is true once a request has come.
	served bool

	// mu guards the watch for the client's departure.
	mu      sync.Mutex
	watcher *time.Timer
	leave   context.CancelCauseFunc
}

func (s *Server) newHTTPConn(socket net.Conn) *httpConn {
	c := &httpConn{Conn: socket, server: s, address: addressOf(socket)}
	c.forwarded = c.address.String()
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn()
	}
	c.raw, _ = socket.(*net.TCPConn).SyscallConn() // It fails only for a nil connection.
	return c
}

func (c *httpConn) Read(p []byte) (int, error) {
	timeouts := &c.server.Config().Timeouts
	wait := timeouts.ClientRead
	if c.served && c.state.Load() == connIdle {
		wait = timeouts.ClientIdle
	}
	_ = c.SetReadDeadline(time.Now().Add(wait))
	n, err := c.Conn.Read(p)
	if n > 0 && !c.state.CompareAndSwap(connIdle, connBusy) && c.state.Load() == connDrained {
		return 0, net.ErrClosed
	}
	return n, err
}

func (c *httpConn) Write(p []byte) (int, error) { return len(p), nil }

func (c *httpConn) send(p []byte) error {
	_ = c.SetWriteDeadline(time.Now().Add(c.server.Config().Timeouts.ClientWrite))
	_, err := c.Conn.Write(p)
	return err
}

func (c *httpConn) closeIfIdle() {
	if c.state.CompareAndSwap(connIdle, connDrained) {
		_ = c.Close()
	}
}

// watch calls leave if the client hangs up before unwatch.
func (c *httpConn) watch(leave context.CancelCauseFunc) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.leave = leave; c.watcher == nil {
		c.watcher = time.AfterFunc(departureInterval, c.look)
	} else {
		c.watcher.Reset(departureInterval)
	}
}

func (c *httpConn) unwatch() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leave = nil
	c.watcher.Stop()
}

func (c *httpConn) look() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.leave == nil {
		return
	}
	var gone bool
	if err := c.raw.Control(func(fd uintptr) { gone = hungUp(int(fd)) }); err != nil || gone {
		c.leave(errClientLeft)
		return
	}
	c.watcher.Reset(departureInterval)
}
