package proxy

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"shardwise/internal/socket"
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
	// plain is the socket beneath any TLS.
	plain net.Conn
	raw   syscall.RawConn
	state atomic.Int32
	// served is true once a request has come.
	served bool

	// blocked is true during a read or a write.
	blocked atomic.Bool

	// mu guards the current query, and the watch for its client's departure.
	mu      sync.Mutex
	current *query
	watcher *time.Timer
	leave   context.CancelCauseFunc
}

func (s *Server) newHTTPConn(accepted net.Conn) *httpConn {
	c := &httpConn{Conn: accepted, server: s, address: addressOf(accepted), plain: socket.Plain(accepted), raw: socket.Raw(accepted)}
	c.forwarded = c.address.String()
	return c
}

func (c *httpConn) Read(p []byte) (int, error) {
	timeouts := &c.server.Config().Timeouts
	wait := timeouts.ClientRead
	if c.served && c.state.Load() == connIdle {
		wait = timeouts.ClientIdle
	}
	_ = c.SetReadDeadline(time.Now().Add(wait))
	c.blocked.Store(true)
	n, err := c.Conn.Read(p)
	c.blocked.Store(false)
	if n > 0 && !c.state.CompareAndSwap(connIdle, connBusy) && c.state.Load() == connDrained {
		return 0, net.ErrClosed
	}
	return n, err
}

func (c *httpConn) Write(p []byte) (int, error) { return len(p), nil }

func (c *httpConn) send(p []byte) error {
	_ = c.SetWriteDeadline(time.Now().Add(c.server.Config().Timeouts.ClientWrite))
	c.blocked.Store(true)
	defer c.blocked.Store(false)
	_, err := c.Conn.Write(p)
	return err
}

func (c *httpConn) closeIfIdle() {
	if c.state.CompareAndSwap(connIdle, connDrained) {
		_ = c.Close()
	}
}

// attend has a query cancelled if it is only of use to a client who hangs up. The function that it
// returns cancels the query too, and sees that a stalled client cannot keep it from ending.
func (c *httpConn) attend(q *query, cancel context.CancelCauseFunc, needsClient bool) context.CancelCauseFunc {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current = q; needsClient {
		if c.leave = cancel; c.watcher == nil {
			c.watcher = time.AfterFunc(departureInterval, c.look)
		}
		c.watcher.Reset(departureInterval)
	}
	return func(cause error) {
		cancel(cause)
		time.AfterFunc(lastWords, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			if c.current == q && c.blocked.Load() {
				_ = c.plain.Close()
			}
		})
	}
}

// dismiss undoes attend.
func (c *httpConn) dismiss() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current, c.leave = nil, nil; c.watcher != nil {
		c.watcher.Stop()
	}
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
