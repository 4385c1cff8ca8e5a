package proxy

import (
	"context"

	"shardwise/internal/native"
	"shardwise/proxy/resultcache"
)

// nativeResult passes a planned result to the client. One that may be cached is held back until it is whole.
type nativeResult struct {
	call *native.Call
	// discard is true under FORMAT Null.
	discard bool

	fill *resultcache.Fill
	held []native.Packet
	size int64
}

func (r *nativeResult) send(packet native.Packet) error {
	switch kind := packet.Kind; {
	case kind == native.Data && r.discard && packet.Block.Rows > 0 && len(packet.Block.Columns) > 0:
		return nil
	case r.fill == nil || kind == native.ProgressPacket || kind == native.Log || kind == native.ProfileEvents:
		return r.call.Send(packet)
	}
	if r.held = append(r.held, packet); packet.Block != nil {
		r.size += int64(packet.Block.Size())
	}
	if r.size <= r.fill.Limit {
		return nil
	}
	r.fill.TooLarge()
	held := r.held
	r.fill, r.held = nil, nil
	for _, packet := range held {
		if err := r.call.Send(packet); err != nil {
			return err
		}
	}
	return nil
}

func (r *nativeResult) finish(ctx context.Context) error {
	if r.fill == nil {
		return nil
	}
	answer, err := r.call.Encode(r.held)
	if err != nil {
		return err
	}
	r.fill.Store(ctx, answer)
	return r.call.SendEncoded(answer)
}
