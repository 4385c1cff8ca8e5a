// Package chhttp speaks to a node's HTTP interface. It has its own small client because the
// general ones cannot deliver progress headers as they arrive, and decompress or reorder what they relay.
package chhttp

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// Endpoint is a node's HTTP port.
type Endpoint struct {
	Address string
	// TLS is nil for plain HTTP.
	TLS *tls.Config
}

// Credentials sign a request. With an empty User none are sent.
type Credentials struct {
	User, Password string
}

// Request is one exchange with a node.
type Request struct {
	Endpoint
	Credentials
	// Method defaults to POST, and Path to "/".
	Method, Path string
	// Params is the URL's encoded query.
	Params []byte
	// Header must not hold Host, Authorization or the body's framing.
	Header Header
	// Body is sent whole. Stream, if set, writes the body instead; if it fails, the node sees a broken request.
	Body   []byte
	Stream func(io.Writer) error
	// QueryID, if set, is added to the URL.
	QueryID string
	// KillIfAbandoned has the query killed when its answer is not read to the end.
	// Closing the socket alone does not stop a query that has written nothing yet.
	KillIfAbandoned bool
	// Progress, if set, gets each progress header's value as it arrives. They are left out of the response.
	Progress func(value []byte)
}

// Response is a node's answer, exactly as encoded, less the headers that belong to the connection.
type Response struct {
	Status int
	Header Header
	// Body must be closed. Reading fails if the node did not finish it.
	Body io.ReadCloser
}

// DialError means that no byte of the request was sent.
type DialError struct{ error }

func (e *DialError) Unwrap() error { return e.error }

// Options tune a client. A zero timeout is no bound.
type Options struct {
	Connect time.Duration
	// Silence is the longest that a node may send or accept nothing.
	Silence time.Duration
	// Overseers holds, by address, an account that may kill the queries of users who cannot kill their own.
	Overseers map[string]Credentials
}

// Client keeps connections for reuse. Each request carries its own credentials,
// so all users share them. The zero value is ready, and safe for concurrent use.
type Client struct {
	options atomic.Pointer[Options]
	kills   sync.WaitGroup

	mu      sync.Mutex
	idle    map[Endpoint][]*conn
	sweeper *time.Timer
	closed  bool
}

// Configure applies to the requests that start later.
func (c *Client) Configure(options Options) { c.options.Store(&options) }

func (c *Client) configured() Options {
	if options := c.options.Load(); options != nil {
		return *options
	}
	return Options{}
}

// Do sends a request and returns when the response's headers are complete. The end of
// ctx breaks the exchange, and its cause is then the error, from Do or from the body.
func (c *Client) Do(ctx context.Context, req *Request) (*Response, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	link, err := c.connect(ctx, req.Endpoint)
	if err != nil {
		return nil, causeOr(ctx, &DialError{err})
	}
	ex := &exchange{client: c, conn: link, ctx: ctx, credentials: req.Credentials}
	if req.KillIfAbandoned {
		ex.killID = req.QueryID
	}
	ex.unwatch = context.AfterFunc(ctx, link.abort)
	sendErr := link.send(req)
	// A node that refuses a request may stop reading it, and its answer says why.
	if sendErr == nil || link.writeFailed {
		err = ex.readHead(req)
	}
	if sendErr != nil && (err != nil || ex.response.Status < 400) {
		err = sendErr
	}
	if err != nil {
		_ = ex.Close()
		return nil, causeOr(ctx, err)
	}
	ex.reusable = ex.reusable && sendErr == nil
	return &ex.response, nil
}

// Close waits for pending kills and closes the idle connections.
func (c *Client) Close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.kills.Wait()
	c.sweep()
}

func causeOr(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
