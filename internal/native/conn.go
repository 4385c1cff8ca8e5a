package native

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/ClickHouse/ch-go/proto"

	"shardwise/internal/exception"
	"shardwise/internal/socket"
)

// cancelGrace is how long a node has to confirm a Cancel before its connection is given up.
const cancelGrace = time.Second

// Options say how to reach a node.
type Options struct {
	Address                            string
	TLS                                *tls.Config
	User, Password, Database, QuotaKey string
	// Revision is the newest revision to speak. 0 means the newest known.
	Revision    int
	Compression Compression
}

// Conn is a connection to a node. It runs one query at a time.
type Conn struct {
	*link
	options Options
	server  ServerHello
	broken  atomic.Bool
}

// Dial connects and logs in. ctx bounds only that.
func Dial(ctx context.Context, options Options) (*Conn, error) {
	dialled, err := socket.Dial(ctx, options.Address, options.TLS)
	if err != nil {
		return nil, err
	}
	c := &Conn{link: newLink(dialled), options: options}
	if err := c.within(ctx, c.hello); err != nil {
		_ = dialled.Close()
		return nil, err
	}
	return c, nil
}

// within runs an exchange that cannot be cancelled, other than by giving up the connection.
func (c *Conn) within(ctx context.Context, exchange func() error) error {
	stop := context.AfterFunc(ctx, func() { _ = c.Close() })
	err := exchange()
	if !stop() {
		err = context.Cause(ctx)
	}
	return c.check(err)
}

func (c *Conn) check(err error) error {
	if err != nil {
		c.broken.Store(true)
	}
	return err
}

func (c *Conn) hello() error {
	c.revision = min(cmp.Or(c.options.Revision, Revision), Revision)
	proto.ClientHello{
		Name: clientName, Major: clientMajor, Minor: clientMinor, ProtocolVersion: c.revision,
		Database: c.options.Database, User: cmp.Or(c.options.User, "default"), Password: c.options.Password,
	}.Encode(&c.out)
	if err := c.Flush(); err != nil {
		return err
	}
	r := c.in
	switch kind := PacketKind(r.byte()); {
	case r.err != nil:
		return r.err
	case kind == Exception:
		refusal := readException(r)
		return cmp.Or[error](r.err, refusal)
	case kind != proto.ServerCodeHello:
		return fmt.Errorf("%s does not answer in the native protocol", c.options.Address)
	}
	c.server = ServerHello{Name: r.string(), Major: r.int(), Minor: r.int(), Revision: r.int()}
	if r.err == nil && c.server.Revision < MinRevision {
		return fmt.Errorf("%s speaks revision %d of the native protocol, and %d is the oldest supported", c.options.Address, c.server.Revision, MinRevision)
	}
	c.server.Timezone, c.server.DisplayName, c.server.Patch = r.string(), r.string(), r.int()
	c.revision = min(c.revision, c.server.Revision)
	if r.err == nil && c.has(proto.FeatureAddendum) {
		c.out.PutString(c.options.QuotaKey)
		return c.Flush()
	}
	return r.err
}

// Server describes the node.
func (c *Conn) Server() ServerHello { return c.server }

// Broken reports whether the connection can only be closed.
func (c *Conn) Broken() bool { return c.broken.Load() }

// Alive reports, without a round trip, whether an idle connection is still open.
func (c *Conn) Alive() bool {
	return !c.Broken() && !c.Buffered() && socket.Quiet(c.socket)
}

// Ping makes a round trip.
func (c *Conn) Ping(ctx context.Context) error {
	p, err := c.Exchange(ctx, Message{Raw: []byte{byte(PingMessage)}})
	if err == nil && p.Kind != Pong {
		return c.check(exception.New(exception.UnknownPacketFromServer, fmt.Sprintf("The server answered a ping with packet %d", p.Kind)))
	}
	return err
}

// Exchange sends a client's message that has one packet for an answer.
func (c *Conn) Exchange(ctx context.Context, m Message) (reply Packet, err error) {
	err = c.within(ctx, func() error {
		if err := cmp.Or(c.SendRaw(m.Raw), c.Flush()); err != nil {
			return err
		}
		reply, err = c.Next()
		return err
	})
	return reply, err
}

// Do runs a query, and hands on each packet up to its end. The first Data packet is
// the header. A node's exception is returned as an *exception.Error. If ctx ends or
// on fails, the query is cancelled, and Do waits a moment for the node to confirm.
func (c *Conn) Do(ctx context.Context, q *Query, on func(Packet) error) error {
	return c.do(ctx, q, c.options.Compression, on)
}

func (c *Conn) do(ctx context.Context, q *Query, compression Compression, on func(Packet) error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := c.within(ctx, func() error { return c.Send(q, compression) }); err != nil {
		return c.explain(ctx, err)
	}
	cancelled := make(chan *time.Timer, 1)
	cancel := func() {
		grace := time.AfterFunc(cancelGrace, func() { _ = c.Close() })
		_ = c.Cancel() // a failure shows in the next read
		cancelled <- grace
	}
	stop := context.AfterFunc(ctx, cancel)
	var refusal error
	c.in.fresh, c.frames.fresh = false, false
	err := c.receive(func(p Packet) {
		if refusal != nil || ctx.Err() != nil {
			refusal = cmp.Or(refusal, context.Cause(ctx))
		} else if refusal = on(p); refusal != nil && stop() {
			cancel()
		}
		if q.Transient {
			c.in.rewind()
			c.frames.rewind()
		}
	})
	if stop() {
		return cmp.Or(refusal, err)
	}
	// A cancelled query ends like a whole one, so its end must not be taken for success.
	if grace := <-cancelled; !grace.Stop() {
		c.broken.Store(true)
	}
	return cmp.Or(refusal, context.Cause(ctx))
}

// explain prefers the exception that made a node hang up to the failed write that followed.
func (c *Conn) explain(ctx context.Context, err error) error {
	if _, failedWrite := errors.AsType[*net.OpError](err); failedWrite && ctx.Err() == nil {
		defer time.AfterFunc(cancelGrace/10, func() { _ = c.Close() }).Stop()
		if raised := c.receive(func(Packet) {}); exception.CodeOf(raised) != 0 {
			return raised
		}
	}
	return err
}

func (c *Conn) receive(on func(Packet)) error {
	for {
		switch p, err := c.Next(); {
		case err != nil:
			return err
		case p.Kind == Exception:
			return p.Exception
		case p.Kind == EndOfStream:
			return nil
		case p.Kind != Data || len(p.Block.Columns) > 0:
			on(p)
		}
	}
}

// Send sends a query and its external tables. Next then reads the answer.
func (c *Conn) Send(q *Query, compression Compression) error {
	c.compression = compression
	if err := c.putQuery(q, nil, proto.StageComplete); err != nil {
		return err
	}
	for _, scalar := range q.Scalars {
		for _, b := range scalar.Blocks {
			ScalarMessage.Encode(&c.out)
			if err := c.putBlock(scalar.Name, b, compression); err != nil {
				return c.check(err)
			}
		}
	}
	for _, table := range q.Tables {
		for _, b := range table.Blocks {
			if err := c.putTable(table.Name, b); err != nil {
				return c.check(err)
			}
		}
	}
	if q.Feed != nil {
		if err := q.Feed(c.putTable); err != nil {
			return c.check(err)
		}
	}
	return c.check(cmp.Or(c.putData("", &Block{}), c.Flush()))
}

// SendRows sends the blocks of an INSERT whose header has come. One of no columns ends them.
func (c *Conn) SendRows(blocks ...*Block) error {
	for _, b := range blocks {
		if err := c.putData("", b); err != nil {
			return c.check(err)
		}
	}
	return c.check(c.Flush())
}

// putTable skips a block with no columns, which would end the tables early.
func (c *Conn) putTable(name string, b *Block) error {
	if len(b.Columns) == 0 {
		return nil
	}
	return c.putData(name, b)
}

func (c *Conn) putData(table string, b *Block) error {
	proto.ClientCodeData.Encode(&c.out)
	return c.putBlock(table, b, c.compression)
}

// Next reads a packet. An exception is a packet here, not an error.
func (c *Conn) Next() (Packet, error) {
	p, err := c.readPacket()
	if p.Kind == EndOfStream || p.Kind == Exception {
		c.rest()
	}
	return p, c.check(err)
}

// Splice is the way on after Next gave ErrOpaque. If it returns nil, the connection is whole again.
func (c *Conn) Splice(ctx context.Context, pass func([]byte) error) error {
	err := c.link.Splice(ctx, pass)
	c.broken.Store(err != nil)
	return err
}

// Cancel asks the node to end the query, once all of it has been sent. It may be called during Next.
func (c *Conn) Cancel() error {
	_, err := c.socket.Write([]byte{byte(proto.ClientCodeCancel)})
	return c.check(err)
}
