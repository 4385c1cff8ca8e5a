package merge

import (
	"container/heap"

	"shardwise/internal/exception"
	"shardwise/internal/native"
	"shardwise/rewrite/stage"
)

// cursor is a place in one shard's sorted rows.
type cursor struct {
	position int
	block    *native.Indexed
	keys     []*native.Key
	row      int
}

// cursors is a heap whose top has the row that comes next.
type cursors struct {
	order []stage.SortKey
	list  []*cursor
}

func (h *cursors) Len() int           { return len(h.list) }
func (h *cursors) Less(i, j int) bool { return h.before(h.list[i], h.list[j]) }
func (h *cursors) Swap(i, j int)      { h.list[i], h.list[j] = h.list[j], h.list[i] }
func (h *cursors) Push(c any)         { h.list = append(h.list, c.(*cursor)) }

func (h *cursors) Pop() any {
	last := h.list[len(h.list)-1]
	h.list = h.list[:len(h.list)-1]
	return last
}

// before reports whether the row at a comes before the row at b. Ties go to the earlier shard.
func (h *cursors) before(a, b *cursor) bool {
	for k, key := range h.order {
		x, y := a.keys[k], b.keys[k]
		if xNull, yNull := x.Null(a.row), y.Null(b.row); xNull != yNull {
			return xNull == key.NullsFirst
		} else if xNull {
			continue
		}
		if sign := x.Compare(a.row, y, b.row); sign != 0 {
			return sign < 0 != key.Descending
		}
	}
	return a.position < b.position
}

// mergeSorted interleaves the shards' sorted rows.
func (s *blockStream) mergeSorted() error {
	h := &cursors{order: s.run.Plan.Stream.Order}
	sources := make([]*native.Indexed, len(s.shards.lanes))
	// mixed is false if the current blocks cannot all share one block.
	mixed := true
	refill := func(position int) error {
		c, err := s.nextCursor(position)
		sources[position] = nil
		if c == nil {
			return err
		}
		sources[position] = c.block
		heap.Push(h, c)
		mixed = true
		for _, other := range h.list {
			mixed = mixed && other.block.Mixable(c.block)
		}
		return nil
	}
	var spans []native.Span
	flush := func() error {
		if len(spans) == 0 {
			return nil
		}
		block := native.Pick(sources, spans, len(s.run.Plan.Header))
		spans = spans[:0]
		return s.emit(block)
	}

	for position := range sources {
		if err := refill(position); err != nil {
			return err
		}
	}
	for h.Len() > 0 && !s.window.full() {
		top := h.list[0]
		if !mixed && len(spans) > 0 && !sources[spans[0].Source].Mixable(top.block) {
			if err := flush(); err != nil {
				return err
			}
		}
		if start, end := s.window.take(1); start < end {
			spans = native.AppendSpan(spans, native.Span{Source: top.position, Start: top.row, End: top.row + 1})
		}
		if top.row++; top.row < top.block.Rows() {
			heap.Fix(h, 0)
			continue
		}
		heap.Pop(h)
		if err := flush(); err != nil || s.window.full() {
			return err
		}
		if err := refill(top.position); err != nil {
			return err
		}
	}
	return flush()
}

// nextCursor waits for a shard's next block, and returns nil after its last.
func (s *blockStream) nextCursor(position int) (*cursor, error) {
	it, err := s.shards.next(position)
	if err != nil || it.end {
		return nil, err
	}
	s.seen += uint64(it.value.Rows)
	c := &cursor{position: position}
	if c.block, err = native.Index(it.value); err != nil {
		return nil, exception.New(exception.NotImplemented, err.Error())
	}
	for _, sortKey := range s.run.Plan.Stream.Order {
		key, err := c.block.Key(sortKey.Column)
		if err != nil {
			return nil, exception.New(exception.LogicalError, err.Error())
		}
		c.keys = append(c.keys, key)
	}
	return c, nil
}
