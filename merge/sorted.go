package merge

import (
	"slices"
	"sort"

	"shardwise/internal/exception"
	"shardwise/internal/native"
	"shardwise/rewrite/stage"
)

// cursor is a place in one shard's sorted rows.
type cursor struct {
	position int
	keys     []*native.Key
	row      int
}

// merger interleaves the shards' sorted rows.
type merger struct {
	*blockSource
	order []stage.SortKey
	// blocks has each shard's current block, and queue their cursors in the order of their rows.
	blocks []*native.Indexed
	queue  []*cursor
	// spent lists the shards whose next block is needed before any more rows can be chosen.
	spent []int
	spans []native.Span
}

func newMerger(source *blockSource, order []stage.SortKey) *merger {
	m := &merger{blockSource: source, order: order, blocks: make([]*native.Indexed, len(source.shards.lanes))}
	for position := range m.blocks {
		m.spent = append(m.spent, position)
	}
	return m
}

// nextBlock returns the next rows, with only the first so many columns, or errEnd.
func (m *merger) nextBlock(columns int) (*native.Block, error) {
	spans, err := m.nextSpans()
	if err != nil {
		return nil, err
	}
	return native.Pick(m.blocks, spans, columns), nil
}

// nextSpans returns the next rows as spans of m.blocks that can share a block, or errEnd.
// Both are valid until the next call.
func (m *merger) nextSpans() ([]native.Span, error) {
	for m.spans = m.spans[:0]; len(m.spans) == 0; m.choose() {
		if m.window.full() && m.header.Load() != nil {
			return nil, errEnd
		}
		for _, position := range m.spent {
			if err := m.refill(position); err != nil {
				return nil, err
			}
		}
		if m.spent = m.spent[:0]; len(m.queue) == 0 {
			return nil, errEnd
		}
	}
	return m.spans, nil
}

// choose takes rows until a block runs out, or the next row cannot share a block with the first.
func (m *merger) choose() {
	first := m.blocks[m.queue[0].position]
	mixable := make([]bool, len(m.blocks))
	for _, c := range m.queue {
		mixable[c.position] = first.Mixable(m.blocks[c.position])
	}
	for top := m.queue[0]; mixable[top.position] && !m.window.full(); top = m.queue[0] {
		if start, end := m.window.take(1); start < end {
			m.spans = native.AppendSpan(m.spans, native.Span{Source: top.position, Start: top.row, End: top.row + 1})
		}
		if top.row++; top.row == m.blocks[top.position].Rows() {
			m.queue, m.spent = slices.Delete(m.queue, 0, 1), append(m.spent, top.position)
			return
		}
		m.settle()
	}
}

// settle moves the queue's first cursor to its place.
func (m *merger) settle() {
	top, rest := m.queue[0], m.queue[1:]
	place := sort.Search(len(rest), func(i int) bool { return m.before(top, rest[i]) })
	copy(m.queue, rest[:place])
	m.queue[place] = top
}

// before reports whether the row at a comes before the row at b. Ties go to the earlier shard.
func (m *merger) before(a, b *cursor) bool {
	for k, key := range m.order {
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

// refill waits for a shard's next block, and queues it unless the shard has ended.
func (m *merger) refill(position int) error {
	m.blocks[position] = nil
	it, err := m.shards.next(position)
	if err != nil || it.end {
		return err
	}
	m.seen += uint64(it.value.Rows)
	block, err := native.Index(it.value)
	if err != nil {
		return exception.New(exception.NotImplemented, err.Error())
	}
	c := &cursor{position: position}
	for _, sortKey := range m.order {
		key, err := block.Key(sortKey.Column)
		if err != nil {
			return exception.New(exception.LogicalError, err.Error())
		}
		c.keys = append(c.keys, key)
	}
	m.blocks[position], m.queue = block, slices.Insert(m.queue, 0, c)
	m.settle()
	return nil
}
