package native

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
)

// Indexed is a block whose rows can be reached by number.
type Indexed struct {
	block    *Block
	prefixes [][]byte
	columns  []*indexedVector
}

// indexedVector adds to a Vector what it takes to find a row without walking to it.
type indexedVector struct {
	*Vector
	// places has, for String, where each row starts, and then where the last ends.
	// For Variant it has each row's number in its child.
	places   []int
	children []*indexedVector
}

// Span is the rows from Start up to End of one of several blocks.
type Span struct {
	Source, Start, End int
}

// AppendSpan adds a span to a list, and joins it to the last if they touch.
func AppendSpan(spans []Span, span Span) []Span {
	if span.Start == span.End {
		return spans
	}
	if n := len(spans) - 1; n >= 0 && spans[n].Source == span.Source && spans[n].End == span.Start {
		spans[n].End = span.End
		return spans
	}
	return append(spans, span)
}

// Index prepares a block, which must have rows, for Pick and for comparisons.
func Index(block *Block) (*Indexed, error) {
	indexed := &Indexed{block: block}
	for _, column := range block.Columns {
		prefix, vector, err := column.Vector(block.Rows)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", column.Name, err)
		}
		indexed.prefixes = append(indexed.prefixes, prefix)
		indexed.columns = append(indexed.columns, indexVector(vector))
	}
	return indexed, nil
}

func indexVector(vector *Vector) *indexedVector {
	v := &indexedVector{Vector: vector}
	for _, child := range vector.Children {
		v.children = append(v.children, indexVector(child))
	}
	switch vector.Kind {
	case String:
		v.places = make([]int, vector.Rows+1)
		for row := range vector.Rows {
			length, width := binary.Uvarint(vector.Data[v.places[row]:])
			v.places[row+1] = v.places[row] + width + int(length)
		}
	case Variant:
		v.places = make([]int, vector.Rows)
		var seen [256]int
		for row, discriminator := range vector.Data {
			v.places[row] = seen[discriminator]
			seen[discriminator]++
		}
	}
	return v
}

// Rows is the number of rows in the block.
func (x *Indexed) Rows() int { return x.block.Rows }

// Mixable reports whether rows of both blocks can share a block. They cannot if
// a type differs, or a Dynamic or JSON column has another layout in each.
func (x *Indexed) Mixable(other *Indexed) bool {
	sameType := func(a, b Column) bool { return a.Type == b.Type }
	return slices.EqualFunc(x.block.Columns, other.block.Columns, sameType) &&
		slices.EqualFunc(x.prefixes, other.prefixes, bytes.Equal)
}

// Pick builds a block from the spans, in their order, with only the first so many
// columns. There must be a span, and the sources that the spans name must be Mixable.
func Pick(sources []*Indexed, spans []Span, columns int) *Block {
	first := sources[spans[0].Source]
	block := &Block{Rows: rowsIn(spans), Columns: make([]Column, columns)}
	named := make([]bool, len(sources))
	for _, span := range spans {
		named[span.Source] = true
	}
	vectors := make([]*indexedVector, len(sources))
	for c := range columns {
		for s, source := range sources {
			if named[s] {
				vectors[s] = source.columns[c]
			}
		}
		column := first.block.Columns[c]
		column.Data = appendPicked(slices.Clone(first.prefixes[c]), vectors, spans)
		block.Columns[c] = column
	}
	return block
}

// Join puts consecutive blocks together wherever they are Mixable.
func Join(blocks []*Block) ([]*Block, error) {
	if len(blocks) < 2 {
		return blocks, nil
	}
	var joined []*Block
	var sources []*Indexed
	var spans []Span
	flush := func() {
		joined = append(joined, Pick(sources, spans, len(sources[0].columns)))
		sources, spans = sources[:0], spans[:0]
	}
	for _, block := range blocks {
		indexed, err := Index(block)
		if err != nil {
			return nil, err
		}
		if len(sources) > 0 && !sources[0].Mixable(indexed) {
			flush()
		}
		spans = append(spans, Span{Source: len(sources), End: block.Rows})
		sources = append(sources, indexed)
	}
	flush()
	return joined, nil
}

func rowsIn(spans []Span) int {
	rows := 0
	for _, span := range spans {
		rows += span.End - span.Start
	}
	return rows
}

// appendPicked appends the wire form of the spans' rows. No rows take no bytes.
func appendPicked(dst []byte, sources []*indexedVector, spans []Span) []byte {
	if len(spans) == 0 {
		return dst
	}
	first := sources[spans[0].Source]
	switch first.Kind {
	case Fixed:
		return appendFixedRows(dst, sources, spans, first.Width)
	case String:
		return appendStringRows(dst, sources, spans)
	case LowCardinality:
		return appendDictionaryRows(dst, sources, spans)
	case Variant:
		return appendVariantRows(dst, sources, spans)
	case Nullable:
		dst = appendFixedRows(dst, sources, spans, 1)
	case Array:
		dst, spans = appendOffsets(dst, sources, spans)
	}
	for child := range first.children {
		dst = appendPicked(dst, childrenOf(sources, child), spans)
	}
	return dst
}

func childrenOf(sources []*indexedVector, child int) []*indexedVector {
	children := make([]*indexedVector, len(sources))
	for s, source := range sources {
		if source != nil && child < len(source.children) {
			children[s] = source.children[child]
		}
	}
	return children
}

func appendFixedRows(dst []byte, sources []*indexedVector, spans []Span, width int) []byte {
	dst = slices.Grow(dst, rowsIn(spans)*width)
	for _, span := range spans {
		// Most spans of a shuffle are one number, for which a call to copy costs more than the move.
		switch rows := sources[span.Source].Data[span.Start*width : span.End*width]; len(rows) {
		case 4:
			dst = binary.LittleEndian.AppendUint32(dst, binary.LittleEndian.Uint32(rows))
		case 8:
			dst = binary.LittleEndian.AppendUint64(dst, binary.LittleEndian.Uint64(rows))
		default:
			dst = append(dst, rows...)
		}
	}
	return dst
}

func appendStringRows(dst []byte, sources []*indexedVector, spans []Span) []byte {
	size := 0
	for _, span := range spans {
		places := sources[span.Source].places
		size += places[span.End] - places[span.Start]
	}
	dst = slices.Grow(dst, size)
	for _, span := range spans {
		source := sources[span.Source]
		dst = append(dst, source.Data[source.places[span.Start]:source.places[span.End]]...)
	}
	return dst
}

// appendOffsets appends the arrays' new ends, and returns the spans of their elements.
func appendOffsets(dst []byte, sources []*indexedVector, spans []Span) ([]byte, []Span) {
	var elements []Span
	total := 0
	for _, span := range spans {
		ends := sources[span.Source].Data
		start := 0
		if span.Start > 0 {
			start = unsignedAt(ends, 8, span.Start-1)
		}
		end := start
		for row := span.Start; row < span.End; row++ {
			end = unsignedAt(ends, 8, row)
			dst = binary.LittleEndian.AppendUint64(dst, uint64(total+end-start))
		}
		total += end - start
		elements = AppendSpan(elements, Span{span.Source, start, end})
	}
	return dst, elements
}

func appendVariantRows(dst []byte, sources []*indexedVector, spans []Span) []byte {
	members := make([][]Span, len(sources[spans[0].Source].children))
	for _, span := range spans {
		source := sources[span.Source]
		for row := span.Start; row < span.End; row++ {
			if member := int(source.Data[row]); member < len(members) {
				place := source.places[row]
				members[member] = AppendSpan(members[member], Span{span.Source, place, place + 1})
			}
		}
	}
	dst = appendFixedRows(dst, sources, spans, 1)
	for member, rows := range members {
		dst = appendPicked(dst, childrenOf(sources, member), rows)
	}
	return dst
}

// appendDictionaryRows builds a dictionary of only the entries in use. A server
// keeps entry 0 for NULL, or else for the default value, so it stays entry 0.
func appendDictionaryRows(dst []byte, sources []*indexedVector, spans []Span) []byte {
	entries := []Span{{Source: spans[0].Source, End: 1}}
	renumbered := make([][]uint32, len(sources))
	indexes := make([]uint32, 0, rowsIn(spans))
	next := uint32(1)
	for _, span := range spans {
		source := sources[span.Source]
		if renumbered[span.Source] == nil {
			renumbered[span.Source] = make([]uint32, source.children[0].Rows)
		}
		numbers := renumbered[span.Source]
		for row := span.Start; row < span.End; row++ {
			old := unsignedAt(source.Data, source.Width, row)
			if old != 0 && numbers[old] == 0 {
				numbers[old] = next
				next++
				entries = AppendSpan(entries, Span{span.Source, old, old + 1})
			}
			indexes = append(indexes, numbers[old])
		}
	}
	picked := &Vector{Kind: LowCardinality, Rows: len(indexes), Width: 4}
	if next <= 1<<8 {
		picked.Width = 1
	} else if next <= 1<<16 {
		picked.Width = 2
	}
	picked.Data = make([]byte, 0, len(indexes)*picked.Width+4)
	for _, index := range indexes {
		picked.Data = binary.LittleEndian.AppendUint32(picked.Data, index)[:len(picked.Data)+picked.Width]
	}
	dictionary := *sources[spans[0].Source].Children[0]
	dictionary.Rows, dictionary.Data = int(next), appendPicked(nil, childrenOf(sources, 0), entries)
	picked.Children = []*Vector{&dictionary}
	return picked.Append(dst)
}

// unsignedAt reads one of a run of little-endian numbers.
func unsignedAt(data []byte, width, row int) int {
	switch width {
	case 1:
		return int(data[row])
	case 2:
		return int(binary.LittleEndian.Uint16(data[row*2:]))
	case 4:
		return int(binary.LittleEndian.Uint32(data[row*4:]))
	}
	return int(binary.LittleEndian.Uint64(data[row*8:]))
}
