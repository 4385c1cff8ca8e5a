package chhttp

import (
	"context"
	"encoding/hex"
	"time"

	"shardwise/internal/exception"
)

const killTimeout = 3 * time.Second

// Kill stops one of a user's own queries, in the background and as far as the node can be reached.
func (c *Client) Kill(at Endpoint, as Credentials, queryID string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return
	}
	c.kills.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), killTimeout)
		defer cancel()
		_, err := c.Rows(ctx, &Request{
			Endpoint: at, Credentials: as,
			Body: []byte("KILL QUERY WHERE user = currentUser() AND query_id = unhex('" + hex.EncodeToString([]byte(queryID)) + "') ASYNC"),
		})
		if exception.CodeOf(err) != 0 {
			// A user who may not read system.processes can still displace a query by its id.
			_, _ = c.Rows(ctx, &Request{
				Endpoint: at, Credentials: as, QueryID: queryID,
				Params: []byte("replace_running_query=1"), Body: []byte("SELECT ''"),
			})
		}
	})
}
