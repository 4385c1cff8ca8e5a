package chhttp

import (
	"context"
	"fmt"
	"time"

	"shardwise/internal/exception"
)

const killTimeout = 3 * time.Second

// Kill stops one of a user's own queries, in the background and as far as the node can be reached.
func (c *Client) Kill(at Endpoint, as Credentials, queryID string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		c.kills.Go(func() { c.kill(at, as, queryID) })
	}
}

func (c *Client) kill(at Endpoint, as Credentials, queryID string) {
	ctx, cancel := context.WithTimeout(context.Background(), killTimeout)
	defer cancel()
	kill := &Request{
		Endpoint: at, Credentials: as,
		Body: fmt.Appendf(nil, "KILL QUERY WHERE user = unhex('%x') AND query_id = unhex('%x') ASYNC", as.User, queryID),
	}
	if _, err := c.Rows(ctx, kill); exception.CodeOf(err) != exception.AccessDenied {
		return
	}
	// The password was right, but the user may not read system.processes. Any user who may
	// change a setting can still displace a query by its id.
	_, err := c.Rows(ctx, &Request{
		Endpoint: at, Credentials: as, QueryID: queryID,
		Params: []byte("replace_running_query=1"), Body: []byte("SELECT ''"),
	})
	if overseer, ok := c.configured().Overseers[at.Address]; ok && err != nil {
		kill.Credentials = overseer
		_, _ = c.Rows(ctx, kill)
	}
}
