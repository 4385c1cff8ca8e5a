package native

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// spliceSilence is when a spliced query is taken to have ended. A running one reports ten times a second.
const spliceSilence = time.Second

// opaqueRows stands for a block that is about to be spliced.
var opaqueRows = &Block{Rows: 1}

// splice is an answer that holds raw aggregate states. Its end cannot be found, so
// the node's bytes pass unread until the client speaks, which it does only after that end.
type splice struct {
	stop context.CancelFunc
	// done is closed once err is set.
	done chan struct{}
	err  error
}

// IsOpaque reports whether the end of a column of this type cannot be found.
func IsOpaque(typ string) bool {
	_, err := parseLayout(typ, 0)
	return errors.Is(err, ErrOpaque)
}

// Splicing runs a query whose result may hold raw aggregate states, on a node that speaks the client's
// revision. Packets go to on, as in Conn.Do. Before the first such block, on gets one of no columns
// in its place. From there on the node's answer goes straight to the client, and Send sends nothing.
func (c *Call) Splicing(ctx context.Context, node *Conn, q *Query, on func(Packet) error) error {
	err := node.do(ctx, q, c.Compression, on)
	if !errors.Is(err, ErrOpaque) {
		return err
	}
	if err := on(Packet{Kind: Data, Block: opaqueRows}); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() {
		if errors.Is(context.Cause(ctx), ErrCancelled) {
			_ = node.Cancel() // a failure shows in the splice
		}
	})()
	return c.spliceAnswer(ctx, node)
}

// spliceAnswer starts the splice, and returns when the query seems to have ended.
func (c *Call) spliceAnswer(ctx context.Context, node *Conn) error {
	passing, stop := context.WithCancel(context.Background())
	s := &splice{stop: stop, done: make(chan struct{})}
	c.mu.Lock()
	c.splice = s
	c.mu.Unlock()
	silence := time.NewTimer(spliceSilence)
	go func() {
		defer close(s.done)
		client := c.caller.client
		s.err = node.Splice(passing, func(data []byte) error {
			silence.Stop()
			defer silence.Reset(spliceSilence)
			return cmp.Or(client.SendRaw(data), client.Flush())
		})
	}()
	for ended := ctx.Done(); ; {
		select {
		case <-silence.C:
			return nil
		case <-c.spoke:
			return nil
		case <-s.done:
			return s.err
		case <-ended:
			if ended = nil; errors.Is(context.Cause(ctx), ErrCancelled) {
				continue
			}
			_ = node.Close()
			return context.Cause(ctx)
		}
	}
}

// Spliced reports whether the answer passes unread. The node's connection is then busy until the client speaks.
func (c *Call) Spliced() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.splice != nil
}

// spliceFailed is closed if the node is lost while its answer may still be passing.
func (c *Call) spliceFailed() <-chan struct{} {
	if c == nil || c.splice == nil {
		return nil
	}
	return c.splice.done
}

func (c *Call) endSplice() error {
	if c == nil || c.splice == nil {
		return nil
	}
	c.splice.stop()
	<-c.splice.done
	return c.splice.err
}
