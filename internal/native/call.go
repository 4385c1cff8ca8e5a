package native

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"shardwise/internal/exception"
)

// letterOverhead is about what holding a block costs besides its bytes.
const letterOverhead = 256

// ErrHangUp reports that a client has had its answer, and that its connection cannot be used again.
var ErrHangUp = errors.New("the connection cannot go on")

var errDataOwed = exception.New(exception.UnexpectedPacket, "Unexpected packet from client: expected Data")

// Call is one query from a client, from its first packet to the end of its answer.
type Call struct {
	*Request
	// RawUploads lets blocks whose end cannot be found go to the node unread. A client
	// could hide a second statement behind one, which the node would run unchecked.
	RawUploads bool
	// OnlyReads says that the client sends nothing in answer to the header.
	OnlyReads bool

	caller  *Caller
	ctx     context.Context
	abort   context.CancelCauseFunc
	cancels chan struct{}
	// spoke is closed when the client sends something that is no part of this call.
	spoke chan struct{}

	// ahead holds the messages of external tables that were read before the query had a node.
	ahead     []letter
	aheadSize int
	// node is where the request was relayed, and takes what the client still sends for it.
	node *Conn

	// mu guards writing to the client, and what follows.
	mu     sync.Mutex
	splice *splice
	// ending is the node's last packet of a relayed answer.
	ending Packet
	hangUp bool
	// header is the first Data packet that was relayed, and begun is true once more of a result has been sent.
	header []byte
	begun  bool
}

func newCall(caller *Caller, request *Request) *Call {
	// A second Cancel means more than the first under partial_result_on_first_cancel.
	call := &Call{Request: request, caller: caller, cancels: make(chan struct{}, 2), spoke: make(chan struct{})}
	call.ctx, call.abort = context.WithCancelCause(context.Background())
	return call
}

// Context ends when the client cancels the call, leaves or breaks the protocol. Its cause says which.
func (c *Call) Context() context.Context { return c.ctx }

func (c *Call) noteCancel() {
	select {
	case c.cancels <- struct{}{}:
	default:
	}
	c.abort(ErrCancelled)
}

// readAhead reads the client's external tables until they take more than limit bytes. It reports whether they are all there.
func (c *Call) readAhead(ctx context.Context, limit int) (bool, error) {
	for {
		if len(c.ahead) > 0 {
			if l := c.ahead[len(c.ahead)-1]; l.EndsData() || l.opaque || c.aheadSize > limit {
				return l.EndsData(), nil
			}
		}
		l, err := c.nextData(ctx)
		if err != nil {
			return false, err
		}
		c.ahead, c.aheadSize = append(c.ahead, l), c.aheadSize+len(l.Raw)+letterOverhead
		if l.Block != nil && c.Compression != None {
			c.aheadSize += l.Block.Size()
		}
	}
}

func (c *Call) nextData(ctx context.Context) (letter, error) {
	stall := time.NewTimer(c.caller.limits().Stall)
	defer stall.Stop()
	select {
	case l := <-c.caller.blocks:
		return l, nil
	case <-c.spoke:
		c.giveUp()
		return letter{}, errDataOwed
	case <-stall.C:
		c.giveUp()
		return letter{}, exception.New(exception.SocketTimeout, "The client did not send the data that follows its query")
	case <-ctx.Done():
		return letter{}, context.Cause(ctx)
	}
}

func (c *Call) giveUp() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hangUp = true
}

// Externals are the tables and scalars that follow a query.
type Externals struct {
	Tables, Scalars []Table
}

// Externals reads what follows the query, which may take up to limit bytes.
func (c *Call) Externals(ctx context.Context, limit int) (Externals, error) {
	var read Externals
	whole, err := c.readAhead(ctx, limit)
	switch {
	case err != nil:
		return read, err
	case c.ahead[len(c.ahead)-1].opaque:
		return read, exception.New(exception.NotImplemented,
			"An external table of raw aggregate states cannot be joined to a sharded table. Send the states as String, and cast them back")
	case !whole:
		return read, exception.New(exception.LimitExceeded, fmt.Sprintf(
			"The external tables of a query over sharded tables may take up to %d bytes. Insert them into a temporary table instead", limit))
	}
	for _, l := range c.ahead[:len(c.ahead)-1] {
		list := &read.Tables
		if l.Kind == ScalarMessage {
			list = &read.Scalars
		}
		// Only neighbours are joined: a node adds a later run of the same name to the same table.
		if len(*list) == 0 || (*list)[len(*list)-1].Name != l.Table {
			*list = append(*list, Table{Name: l.Table})
		}
		table := &(*list)[len(*list)-1]
		table.Blocks = append(table.Blocks, l.Block)
	}
	return read, nil
}

// Send gives the client one packet of the answer. Those that begin or close a result wait for the next.
func (c *Call) Send(p Packet) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.splice != nil || p.Block == opaqueRows {
		return nil
	}
	client := c.caller.client
	err := client.Send(p)
	c.begun = c.begun || !isReport(p.Kind)
	if err == nil && (p.Kind == ProgressPacket || p.Kind == Log || p.Kind == Data && p.Block.Size() >= copyBelow) {
		err = client.Flush()
	}
	return c.wrote(err)
}

// isReport is true for the packets that are no part of a result.
func isReport(kind PacketKind) bool {
	return kind == ProgressPacket || kind == Log || kind == ProfileEvents
}

// Encode returns packets as this call's client would get them. Equal Variants give equal bytes.
func (c *Call) Encode(packets []Packet) ([]byte, error) {
	var socket recorder
	l := &link{socket: &socket, revision: c.caller.client.revision, compression: c.Compression}
	for _, p := range packets {
		if err := l.putPacket(p); err != nil {
			return nil, err
		}
	}
	err := l.Flush()
	return socket.written, err
}

// Variant spells all that the encoding of an answer depends on.
func (c *Call) Variant() string { return fmt.Sprint(c.caller.client.revision, "/", c.Compression) }

// SendEncoded gives the client what Encode returned.
func (c *Call) SendEncoded(packets []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.wrote(c.caller.client.SendRaw(packets))
}

// recorder is a socket that can only be written to.
type recorder struct {
	net.Conn
	written []byte
}

func (r *recorder) Write(p []byte) (int, error) {
	r.written = append(r.written, p...)
	return len(p), nil
}

// wrote notes a failure to write to the client.
func (c *Call) wrote(err error) error {
	if err == nil {
		return nil
	}
	c.hangUp = true
	c.abort(ErrGone)
	return ErrGone
}

// Repeatable reports whether the client has had no more than a relayed header, and all that it sent is still at hand.
func (c *Call) Repeatable() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.begun && !c.hangUp && c.splice == nil && len(c.ahead) > 0
}

// Raised returns the exception with which a node ended the relayed answer, or nil.
func (c *Call) Raised() *exception.Error { return c.ending.Exception }

// End finishes the answer, with failure if it is not nil. An error means that the connection must be closed.
func (c *Call) End(failure *exception.Error) error {
	defer c.abort(ErrGone)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hangUp = c.hangUp || slices.ContainsFunc(c.ahead, func(l letter) bool { return l.opaque })
	c.ahead = nil
	// As a server does, a cancelled query ends without an exception.
	if failure != nil && errors.Is(context.Cause(c.ctx), ErrCancelled) && failure.Code == exception.QueryWasCancelled {
		failure = nil
	}
	last := Packet{Kind: EndOfStream}
	if failure != nil {
		last = Packet{Kind: Exception, Exception: failure}
	}
	switch {
	case c.splice != nil:
		// Nothing can be put between packets whose ends are unknown, and a broken connection is an error too.
		c.hangUp = c.hangUp || failure != nil
	case c.ending.Raw != nil:
		_ = c.wrote(cmp.Or(c.caller.client.SendRaw(c.ending.Raw), c.caller.client.Flush()))
	default:
		_ = c.wrote(c.caller.Reply(last))
	}
	// The call is kept until the next, and an idle connection should hold little.
	c.Request, c.header, c.ending = nil, nil, Packet{}
	if client := c.caller.client; c.splice == nil && cap(client.out.Buf) > 4*minBuffer {
		client.out.Buf = nil
	}
	if c.hangUp || c.caller.reading.Err() != nil {
		return ErrHangUp
	}
	return nil
}

// straggler takes a block that arrives after the answer. A node that has refused a query still reads its data.
func (c *Call) straggler(l letter) error {
	switch {
	case c == nil:
		return exception.New(exception.UnexpectedPacket, "Unexpected packet from client: Data with no query")
	case l.opaque:
		return ErrHangUp
	case c.node == nil:
		return nil
	}
	return c.node.check(cmp.Or(c.node.SendRaw(l.Raw), c.node.Flush()))
}
