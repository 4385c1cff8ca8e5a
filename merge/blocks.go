package merge

import (
	"context"
	"sync/atomic"

	"shardwise/internal/native"
	"shardwise/rewrite/stage"
	"shardwise/shardexec"
)

// A merge holds two blocks of each shard, so it asks for smaller ones than a sort gives.
const mergedBlockRows = "8192"

// blockSource is one try at reading a stream's stage over the native protocol.
type blockSource struct {
	shards *scatter[*native.Block]
	window window
	// header is the first that any shard sent.
	header atomic.Pointer[native.Block]
	// seen counts the rows that reached the limit.
	seen uint64
}

// startBlocks sends the stream's stage, and has adjust see each query first.
func startBlocks(run *shardexec.Run, stream *stage.Stream, adjust func(*shardexec.Task)) *blockSource {
	s := &blockSource{window: windowOf(stream)}
	sorted := len(stream.Order) > 0
	s.shards = startScatter(run, stream.Stage, sorted, func(ctx context.Context, t *shardexec.Task, _ int, emit func(*native.Block) error) error {
		adjust(t)
		if _, chosen := t.Settings["max_block_size"]; sorted && !chosen && run.MayChange("max_block_size") {
			t.Settings["max_block_size"] = mergedBlockRows
		}
		return t.Native(ctx, func(packet native.Packet) error {
			switch {
			case packet.Kind != native.Data:
				return nil
			case packet.Block.Rows > 0:
				return emit(packet.Block)
			}
			s.header.CompareAndSwap(nil, packet.Block)
			return shardexec.SameColumns(s.header.Load(), packet.Block)
		})
	})
	return s
}

// nextArrival returns the next rows that any shard gives within the window, or errEnd.
func (s *blockSource) nextArrival() (*native.Block, error) {
	// Even a window of no rows needs a header.
	for s.shards.open > 0 && (!s.window.full() || s.header.Load() == nil) {
		it, err := s.shards.next(0)
		if err != nil {
			return nil, err
		}
		if it.end {
			continue
		}
		block := it.value
		s.seen += uint64(block.Rows)
		switch start, end := s.window.take(block.Rows); end - start {
		case 0:
		case block.Rows:
			return block, nil
		default:
			indexed, err := native.Index(block)
			if err != nil {
				return nil, err
			}
			return native.Pick([]*native.Indexed{indexed}, []native.Span{{Start: start, End: end}}, len(block.Columns)), nil
		}
	}
	return nil, errEnd
}
