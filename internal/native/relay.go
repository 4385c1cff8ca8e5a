package native

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"shardwise/internal/exception"
)

var errOtherHeader = exception.New(exception.NetworkError, "A node was lost during the query, and the next one gives other columns")

// relay is a call whose packets pass both ways as they are.
type relay struct {
	*Call
	// awaitsRows is true from an INSERT's header to the end of its rows.
	awaitsRows atomic.Bool
	// inserting is true if the node has asked for rows, and rawUpload once the client's bytes go unread.
	inserting, rawUpload atomic.Bool
	// cause, if set, is why the proxy itself has stopped the query.
	cause atomic.Pointer[error]
}

// Relay sends the request to a node that speaks the client's revision, and passes packets both ways
// short of the node's last, which End sends. A node's exception is no error here: see Raised.
// When ctx ends the query is cancelled.
func (c *Call) Relay(ctx context.Context, node *Conn, request *Request) error {
	// Nearly always the first block is the last, and goes out in one write with the query.
	if _, err := c.readAhead(ctx, 0); err != nil {
		return err
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if err := node.Forward(request); err != nil {
		return err
	}
	c.node = node
	r := &relay{Call: c}
	uploading, stop := context.WithCancel(context.Background())
	uploaded := make(chan struct{})
	go func() {
		defer close(uploaded)
		r.upload(ctx, uploading)
	}()
	last, err := r.download(ctx)
	if stop(); err != nil {
		_ = node.Close()
	}
	r.awaitUpload(uploaded)
	return r.finish(last, err)
}

// awaitUpload does not wait long, since a node that has raised an exception may have stopped reading.
func (r *relay) awaitUpload(uploaded <-chan struct{}) {
	defer time.AfterFunc(cancelGrace, func() { _ = r.node.Close() }).Stop()
	<-uploaded
}

func (r *relay) finish(last Packet, err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	cause := r.cause.Load()
	// The rest of what the client is sending has nowhere to go.
	if r.rawUpload.Load() && last.Kind != EndOfStream || r.inserting.Load() && (cause != nil || err != nil) {
		r.hangUp = true
	}
	if r.node.check(err) != nil || cause != nil {
		node := r.node
		if r.node = nil; cause != nil {
			return *cause
		}
		return fmt.Errorf("the connection to %s failed: %w", node.options.Address, err)
	}
	if r.splice != nil {
		return nil
	}
	r.ending = last
	return nil
}

// download passes on the node's packets, and returns the last.
func (r *relay) download(ctx context.Context) (Packet, error) {
	client := r.caller.client
	for first, ending := true, false; ; {
		p, err := r.node.Next()
		switch {
		case errors.Is(err, ErrOpaque) && r.rawUpload.Load():
			// Neither side's packets could be told apart any more.
			r.stopWith(exception.New(exception.NotImplemented, "One query cannot both take and return raw aggregate states over the native protocol"))
			return p, err
		case errors.Is(err, ErrOpaque):
			return p, r.spliceAnswer(ctx, r.node)
		case err != nil, p.Kind == EndOfStream, p.Kind == Exception:
			return p, err
		case p.Kind == TableColumns:
			r.inserting.Store(true)
			r.awaitsRows.Store(true)
		}
		isHeader := first && p.Kind == Data && p.Block.Rows == 0
		first = first && isReport(p.Kind)
		switch {
		case !isHeader:
			r.begun = r.begun || !isReport(p.Kind)
		case r.header == nil:
			r.header = p.Raw
		case bytes.Equal(r.header, p.Raw):
			// The client has had it from a node that was then lost.
			p.Raw = nil
		default:
			r.stopWith(errOtherHeader)
			return p, errOtherHeader
		}
		// Rows or progress soon follow a header, and the end follows the profile, so these share a write.
		ending = ending || p.Kind == ProfilePacket && r.OnlyReads
		if err = client.SendRaw(p.Raw); err == nil && !r.node.Buffered() && !ending && (!isHeader || !r.OnlyReads) {
			err = client.Flush()
		}
		if err != nil {
			r.stopWith(ErrGone)
			return p, err
		}
	}
}

func (r *relay) stopWith(cause error) { r.cause.CompareAndSwap(nil, &cause) }

// upload passes on the client's packets until the answer has ended. It alone writes to the node.
func (r *relay) upload(ctx, uploading context.Context) {
	node, stall := r.node, r.caller.limits().Stall
	var err error
	for i := 0; i < len(r.ahead) && err == nil; i++ {
		err = r.pass(ctx, uploading, r.ahead[i])
	}
	inTables := !r.ahead[len(r.ahead)-1].EndsData()
	if err == nil && inTables {
		r.ahead = nil
	}
	stalled := time.NewTimer(stall)
	defer stalled.Stop()
	for ended, spoke, waited := ctx.Done(), r.spoke, false; err == nil; {
		if node.check(node.Flush()) != nil {
			return // The node's exception, or its silence, ends the answer.
		}
		select {
		case <-uploading.Done():
			return
		case l := <-r.caller.blocks:
			node.heard()
			err, waited = r.pass(ctx, uploading, l), false
			if stalled.Reset(stall); l.EndsData() {
				r.awaitsRows.Store(r.awaitsRows.Load() && inTables)
				inTables = false
			} else if !inTables {
				r.inserting.Store(true)
			}
		case <-spoke:
			if spoke = nil; inTables || r.awaitsRows.Load() {
				err = errDataOwed
			}
		case <-r.cancels:
			err = node.Cancel()
		case <-stalled.C:
			// The node may have asked for rows only a moment ago.
			owed := inTables || r.awaitsRows.Load()
			if owed && (waited || inTables) {
				err = exception.New(exception.SocketTimeout, "The client stalled in the middle of its data")
			}
			waited = owed
			stalled.Reset(stall)
		case <-r.caller.reading.Done():
			err = context.Cause(r.caller.reading)
		case <-ended:
			if ended = nil; !errors.Is(context.Cause(ctx), ErrCancelled) {
				r.interrupt(context.Cause(ctx), uploading, !inTables)
				return
			}
		}
	}
	if exception.CodeOf(err) != 0 {
		r.giveUp()
		r.interrupt(err, uploading, false)
	}
}

// interrupt stops the query for the proxy's own reasons. Only a reading query leaves its connection usable.
func (r *relay) interrupt(cause error, uploading context.Context, gently bool) {
	r.stopWith(cause)
	if gently && !r.inserting.Load() && !r.Spliced() && r.node.Cancel() == nil {
		select {
		case <-uploading.Done():
			return
		case <-time.After(cancelGrace):
		}
	}
	_ = r.node.Close()
}

func (r *relay) pass(ctx, uploading context.Context, l letter) error {
	switch {
	case !l.opaque:
		return r.node.check(r.node.SendRaw(l.Raw))
	case !r.RawUploads:
		return exception.New(exception.NotImplemented,
			"This proxy has rules or mapped users, so it takes raw aggregate states over HTTP only")
	}
	r.rawUpload.Store(true)
	defer context.AfterFunc(ctx, func() { r.interrupt(context.Cause(ctx), uploading, false) })()
	var failedWrite error
	err := r.caller.client.Splice(uploading, func(data []byte) error {
		failedWrite = r.node.check(cmp.Or(r.node.SendRaw(data), r.node.Flush()))
		return failedWrite
	})
	switch {
	case failedWrite != nil:
		r.giveUp()
		return failedWrite
	case err != nil:
		return ErrGone
	}
	r.caller.resume <- struct{}{}
	return nil
}
