package chhttp

import (
	"context"
	"slices"
	"time"

	"shardwise/internal/socket"
)

const (
	// maxIdleTime is well under the 10 s after which older servers close an idle connection.
	maxIdleTime = 5 * time.Second
	maxIdle     = 256
)

func (c *Client) connect(ctx context.Context, to Endpoint) (*conn, error) {
	timeouts := c.configured()
	for link := c.take(to); link != nil; link = c.take(to) {
		if socket.Quiet(link.socket) {
			link.silence = timeouts.Silence
			return link, nil
		}
		link.abort()
	}
	if timeouts.Connect > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeouts.Connect)
		defer cancel()
	}
	dialled, err := socket.Dial(ctx, to.Address, to.TLS)
	if err != nil {
		return nil, err
	}
	return newConn(dialled, to, timeouts.Silence), nil
}

func (c *Client) take(to Endpoint) *conn {
	c.mu.Lock()
	defer c.mu.Unlock()
	idle := c.idle[to]
	if len(idle) == 0 {
		return nil
	}
	link := idle[len(idle)-1]
	c.idle[to] = slices.Delete(idle, len(idle)-1, len(idle))
	return link
}

func (c *Client) put(link *conn) {
	link.idleSince = time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed || len(c.idle[link.endpoint]) >= maxIdle {
		link.abort()
		return
	}
	if c.idle == nil {
		c.idle = map[Endpoint][]*conn{}
	}
	c.idle[link.endpoint] = append(c.idle[link.endpoint], link)
	if c.sweeper == nil {
		c.sweeper = time.AfterFunc(time.Second, c.sweep)
	}
}

// sweep closes old connections, and comes back while any is left.
func (c *Client) sweep() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for to, idle := range c.idle {
		c.idle[to] = slices.DeleteFunc(idle, func(link *conn) bool {
			old := c.closed || time.Since(link.idleSince) > maxIdleTime
			if old {
				link.abort()
			}
			return old
		})
		if len(c.idle[to]) == 0 {
			delete(c.idle, to)
		}
	}
	c.sweeper = nil
	if len(c.idle) > 0 {
		c.sweeper = time.AfterFunc(time.Second, c.sweep)
	}
}
