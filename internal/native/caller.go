package native

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"shardwise/internal/exception"
)

// hangUpGrace is how long a client has to read a last exception before its socket is reset.
const hangUpGrace = time.Second

var (
	// ErrCancelled is the cause of a call's end when its client sent Cancel.
	ErrCancelled = exception.New(exception.QueryWasCancelled, "Query was cancelled by the client")
	// ErrGone is that cause when the client closed its connection.
	ErrGone = exception.New(exception.Aborted, "The client has closed its connection")
	// ErrIdle reports that a client sent nothing for as long as it may.
	ErrIdle = errors.New("the client is idle")
)

// Caller is a client that has logged in. One goroutine reads it at all times, so that
// a Cancel or a closed socket is seen whatever its query is waiting for.
type Caller struct {
	client *Client
	limits func() Limits
	// blocks carries data and scalars, and requests all other messages but Cancel.
	blocks, requests chan letter
	// reading ends, with the cause, when no more messages will come.
	reading context.Context
	// closing is closed by Close, and drained by the reader when it has finished.
	closing, drained chan struct{}
	// resume lets the reader go on once an opaque block has been spliced.
	resume chan struct{}
	last   *Call
}

// letter is a message on its way from the reader.
type letter struct {
	Message
	call *Call
	// opaque is true for a block whose end cannot be found.
	opaque bool
}

// Listen starts to read a client that has been greeted. The caller must be closed.
func (c *Client) Listen(limits func() Limits) *Caller {
	reading, stop := context.WithCancelCause(context.Background())
	caller := &Caller{
		client: c, limits: limits, reading: reading, blocks: make(chan letter), requests: make(chan letter),
		closing: make(chan struct{}), drained: make(chan struct{}), resume: make(chan struct{}),
	}
	go func() {
		stop(caller.read())
		c.drain(caller.drained)
	}()
	return caller
}

func (c *Caller) read() (err error) {
	var current *Call
	defer func() {
		if exception.CodeOf(err) == 0 {
			err = faultOf(err)
		}
		if current != nil {
			current.abort(err)
		}
	}()
	for {
		m, err := c.client.Next(c.limits())
		l, box := letter{Message: m, opaque: errors.Is(err, ErrOpaque)}, c.blocks
		switch {
		case err != nil && !l.opaque:
			return err
		case m.Kind == CancelMessage:
			if current != nil {
				current.noteCancel()
			}
			continue
		case m.Kind != DataMessage && m.Kind != ScalarMessage:
			if current != nil {
				close(current.spoke)
			}
			if current, box = nil, c.requests; m.Kind == QueryMessage {
				current = newCall(c, m.Request)
				l.call = current
			}
		}
		select {
		case box <- l:
		case <-c.closing:
			return ErrGone
		}
		if l.opaque {
			select {
			case <-c.resume:
			case <-c.closing:
				return ErrGone
			}
		}
	}
}

func faultOf(err error) error {
	if timeout, ok := errors.AsType[interface {
		error
		Timeout() bool
	}](err); ok && timeout.Timeout() {
		return exception.New(exception.SocketTimeout, "The client stalled in the middle of a packet")
	}
	return ErrGone
}

// Await returns the next query as a call, which must be ended, or else a ping or a request for tables' status.
func (c *Caller) Await(ctx context.Context, idle time.Duration) (*Call, Message, error) {
	timer := time.NewTimer(idle)
	defer timer.Stop()
	for {
		select {
		case l := <-c.blocks:
			if err := c.last.straggler(l); err != nil {
				return nil, Message{}, err
			}
		case l := <-c.requests:
			if err := c.last.endSplice(); err != nil {
				return nil, Message{}, err
			}
			if c.last = l.call; l.call != nil {
				c.client.Answer(l.Request)
			}
			return l.call, l.Message, nil
		case <-c.reading.Done():
			return nil, Message{}, context.Cause(c.reading)
		case <-timer.C:
			return nil, Message{}, ErrIdle
		case <-c.last.spliceFailed():
			return nil, Message{}, ErrGone
		case <-ctx.Done():
			return nil, Message{}, context.Cause(ctx)
		}
	}
}

// Reply answers a message that is not a query.
func (c *Caller) Reply(p Packet) error { return cmp.Or(c.client.Send(p), c.client.Flush()) }

// Close tells the client why, if reason is an exception, and hangs up.
func (c *Caller) Close(reason error) {
	if c.last != nil && c.last.splice != nil {
		reason = nil
	}
	close(c.closing)
	c.client.hangUp(reason, c.drained)
}

// Refuse tells a client that is not being listened to why, if reason is an exception, and hangs up.
func (c *Client) Refuse(reason error) {
	drained := make(chan struct{})
	go c.drain(drained)
	c.hangUp(reason, drained)
}

// drain drops all input. Closing a socket that has some unread would reset it, and the last answer might be lost.
func (c *Client) drain(done chan<- struct{}) {
	_ = c.socket.SetReadDeadline(time.Time{})
	_, _ = io.Copy(io.Discard, c.socket)
	close(done)
}

func (c *Client) hangUp(reason error, drained <-chan struct{}) {
	defer time.AfterFunc(hangUpGrace, func() { _ = c.Close() }).Stop()
	if e, ok := errors.AsType[*exception.Error](reason); ok && e != ErrGone {
		_ = cmp.Or(c.Send(Packet{Kind: Exception, Exception: e}), c.Flush())
	}
	if socket, ok := c.socket.(interface{ CloseWrite() error }); ok {
		_ = socket.CloseWrite()
	}
	<-drained
	_ = c.Close()
}
