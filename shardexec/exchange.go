package shardexec

import (
	"encoding/binary"
	"slices"

	"shardwise/internal/native"
)

// A node pays for each block that it is handed, so small ones are joined until
// they have this many rows, or a producer's have this many bytes in all.
const (
	joinedRows  = 16 << 10
	joinedBytes = 1 << 20
)

// heldBlock is a block in memory, or else on disk.
type heldBlock struct {
	block   *native.Block
	spilled extent
}

// partition is the rows that one query gave for one destination.
type partition struct {
	held []heldBlock
	// small blocks wait here to be joined.
	small                 []*native.Block
	smallRows, smallBytes int
}

// output is what one query gave. Consumers see it only once the query has
// succeeded, so a try on another replica can neither double nor lose a row.
type output struct {
	budget   *budget
	bucketed bool
	header   *native.Block
	// partitions has one entry a shard if the stage is bucketed, and otherwise one.
	partitions []partition
	memory     int64
	// spans is room, kept from block to block, for the rows of each partition.
	spans [][]native.Span
}

func newOutput(b *budget, bucketed bool, shards int) *output {
	if !bucketed {
		shards = 1
	}
	return &output{budget: b, bucketed: bucketed, partitions: make([]partition, shards), spans: make([][]native.Span, shards)}
}

func (o *output) add(block *native.Block) error {
	if o.header == nil {
		if err := o.setHeader(block.Header()); err != nil {
			return err
		}
	}
	switch {
	case block.Rows == 0:
		return nil
	case o.bucketed:
		return o.scatter(block)
	}
	return o.append(&o.partitions[0], &native.Block{Rows: block.Rows, Columns: block.Columns})
}

func (o *output) setHeader(header *native.Block) error {
	columns := header.Columns
	if o.bucketed {
		last := len(columns) - 1
		if last < 1 || columns[last].Type != "UInt16" {
			return badPlan("A shuffled stage must have a column, and then a UInt16 bucket")
		}
		columns = columns[:last]
	}
	o.header = &native.Block{Columns: columns}
	return nil
}

// scatter splits a block by its last column, and drops that column.
func (o *output) scatter(block *native.Block) error {
	columns := len(block.Columns) - 1
	buckets := block.Columns[columns].Data
	spans := o.spans
	// Counts stand in for the slices' lengths, so that the loop over rows stores no pointer.
	counts := make([]int, len(spans))
	for row := 0; row < block.Rows; {
		bucket, start := binary.LittleEndian.Uint16(buckets[row*2:]), row
		if int(bucket) >= len(spans) {
			return badPlan("A row has bucket %d, and there are %d shards", bucket, len(spans))
		}
		for row++; row < block.Rows && binary.LittleEndian.Uint16(buckets[row*2:]) == bucket; {
			row++
		}
		if counts[bucket] == len(spans[bucket]) {
			spans[bucket] = append(spans[bucket], make([]native.Span, 1+block.Rows/len(spans)/4)...)
		}
		spans[bucket][counts[bucket]] = native.Span{Start: start, End: row}
		counts[bucket]++
	}
	indexed, err := native.Index(block)
	if err != nil {
		return err
	}
	for bucket, rows := range spans {
		if rows = rows[:counts[bucket]]; len(rows) == 0 {
			continue
		}
		if err := o.append(&o.partitions[bucket], native.Pick([]*native.Indexed{indexed}, rows, columns)); err != nil {
			return err
		}
	}
	return nil
}

func (o *output) append(p *partition, block *native.Block) error {
	byteLimit := joinedBytes / len(o.partitions)
	if block.Rows >= joinedRows/2 || block.Size() >= byteLimit/2 {
		// An ordered stage's rows must keep their order.
		if err := o.joinSmall(p); err != nil {
			return err
		}
		return o.hold(p, block)
	}
	p.small = append(p.small, block)
	p.smallRows += block.Rows
	p.smallBytes += block.Size()
	if p.smallRows < joinedRows && p.smallBytes < byteLimit {
		return nil
	}
	return o.joinSmall(p)
}

func (o *output) joinSmall(p *partition) error {
	joined, err := native.Join(p.small)
	if err != nil {
		return err
	}
	p.small, p.smallRows, p.smallBytes = nil, 0, 0
	for _, block := range joined {
		if err := o.hold(p, block); err != nil {
			return err
		}
	}
	return nil
}

func (o *output) hold(p *partition, block *native.Block) error {
	size := int64(block.Size())
	if o.budget.reserve(size) {
		o.memory += size
		p.held = append(p.held, heldBlock{block: block})
		return nil
	}
	place, err := o.budget.spill(block.AppendFormat(make([]byte, 0, size+1024)))
	p.held = append(p.held, heldBlock{spilled: place})
	return err
}

// seal ends the output of a query that succeeded.
func (o *output) seal() error {
	o.spans = nil
	for i := range o.partitions {
		if err := o.joinSmall(&o.partitions[i]); err != nil {
			return err
		}
	}
	return nil
}

func (o *output) free() {
	o.budget.release(o.memory)
	o.memory, o.partitions = 0, nil
}

// table is an earlier stage's rows, as one query is to be handed them.
type table struct {
	name   string
	header *native.Block
	held   []heldBlock
}

// tableOf returns one partition of each of a stage's outputs.
func tableOf(name string, outputs []*output, part int) (table, error) {
	t := table{name: name}
	for _, o := range outputs {
		if o == nil || o.header == nil {
			continue
		}
		if t.header == nil {
			t.header = o.header
		}
		if err := SameColumns(t.header, o.header); err != nil {
			return table{}, err
		}
		t.held = append(t.held, o.partitions[part].held...)
	}
	if t.header == nil {
		return table{}, badPlan("No node said what columns %s has", name)
	}
	return t, nil
}

// SameColumns refuses blocks whose types differ, as when an ALTER has reached only some shards.
func SameColumns(a, b *native.Block) error {
	if slices.EqualFunc(a.Columns, b.Columns, func(x, y native.Column) bool { return x.Type == y.Type }) {
		return nil
	}
	return differentColumns(a, b)
}

// blocks calls send for each block that has rows. It may be called again and again.
func (t table) blocks(send func(*native.Block) error) error {
	for _, held := range t.held {
		if held.block != nil {
			if err := send(held.block); err != nil {
				return err
			}
			continue
		}
		for block, err := range native.ReadFormat(held.spilled.reader()) {
			if err != nil {
				return spillError(err)
			}
			if err := send(block); err != nil {
				return err
			}
		}
	}
	return nil
}
