package native

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
)

const (
	nullDiscriminator = 255
	// sharedVariant holds the values of a Dynamic column whose types have no alternative of their own.
	sharedVariant = "SharedVariant"
	// maxPaths bounds the paths of a JSON column, and the types of a Dynamic one, in one block.
	maxPaths = 1 << 20

	// The flags before a LowCardinality body. Their low byte is the log of the index width.
	sharedDictionary = 1 << 8
	ownDictionary    = 1 << 9
	newDictionary    = 1 << 10
)

// The versions in the prefixes of Dynamic and JSON columns.
const (
	objectV1     = 0
	objectString = 1
	dynamicV1    = 1
	prefixV2     = 2
	prefixFlat   = 3
)

// walker finds the parts of a column from its type's name. A column is a
// prefix for the whole type tree, and then a body for the whole tree.
type walker struct {
	*reader
	// flat is set once a flattened Dynamic column has been seen.
	flat bool
}

// prefix reads the prefix of a column of this type, and returns the layout of its body.
func (w *walker) prefix(typ string, depth int) *layout {
	l, err := parseLayout(typ, depth)
	if err != nil {
		w.fail(err)
		return stringLayout
	}
	return w.resolve(l, depth)
}

func (w *walker) resolve(l *layout, depth int) *layout {
	switch l.kind {
	case Fixed, String:
		return l
	case dynamic:
		return w.dynamicPrefix(depth)
	case object:
		return w.objectPrefix(l, depth)
	case LowCardinality:
		w.expectVersion("LowCardinality", 1)
		if key := l.children[0].kind; key != Fixed && key != String {
			w.malformed("LowCardinality of a composite type")
		}
		return l
	case Variant:
		w.expectVersion("Variant", 0)
	}
	return w.resolveAll(l.kind, l.children, depth)
}

func (w *walker) resolveAll(kind Kind, children []*layout, depth int) *layout {
	resolved := &layout{kind: kind}
	for i := 0; i < len(children) && w.err == nil; i++ {
		resolved.children = append(resolved.children, w.resolve(children[i], depth+1))
	}
	return resolved
}

func (w *walker) expectVersion(typ string, known ...uint64) uint64 {
	version := w.uint64()
	if !slices.Contains(known, version) {
		w.fail(fmt.Errorf("%w: version %d of %s", ErrOpaque, version, typ))
	}
	return version
}

func (w *walker) dynamicPrefix(depth int) *layout {
	version := w.expectVersion("Dynamic", dynamicV1, prefixV2, prefixFlat)
	if version == dynamicV1 {
		w.uvarint() // the limit on types
	}
	l, most := layoutOf(Variant), nullDiscriminator-1
	if version == prefixFlat {
		l.kind, most, w.flat = flatDynamic, maxPaths, true
	}
	var types []string
	for n := w.bounded(w.uvarint(), most, "types"); n > 0 && w.err == nil; n-- {
		types = append(types, w.string())
	}
	if l.kind == Variant {
		types = append(types, sharedVariant)
		slices.Sort(types)
		w.expectVersion("Variant", 0)
	}
	for i := 0; i < len(types) && w.err == nil; i++ {
		if types[i] == sharedVariant {
			types[i] = "String"
		}
		l.children = append(l.children, w.prefix(types[i], depth+1))
	}
	return l
}

func (w *walker) objectPrefix(l *layout, depth int) *layout {
	version := w.expectVersion("JSON", objectV1, objectString, prefixV2, prefixFlat)
	switch version {
	case objectString:
		return stringLayout
	case objectV1:
		w.uvarint() // the limit on paths
	}
	paths := w.bounded(w.uvarint(), maxPaths, "paths")
	if w.skipStrings(paths); w.err != nil {
		return stringLayout
	}
	children := slices.Concat(l.children, slices.Repeat([]*layout{dynamicLayout}, paths))
	if version != prefixFlat {
		children = append(children, sharedPathsLayout)
	}
	return w.resolveAll(Tuple, children, depth)
}

// body reads the rows of a resolved layout.
func (w *walker) body(l *layout, rows int) *Vector {
	v := &Vector{Kind: l.kind, Rows: rows, Width: l.width}
	if w.err != nil {
		return v
	}
	childRows := func(int) int { return rows }
	switch l.kind {
	case Fixed:
		v.Data = w.takeRows(rows, l.width)
	case String:
		from := w.offset()
		w.skipStrings(rows)
		v.Data = w.since(from)
	case Nullable:
		v.Data = w.takeRows(rows, 1)
	case Array:
		v.Data = w.takeRows(rows, 8)
		elements := w.elements(v.Data)
		childRows = func(int) int { return elements }
	case LowCardinality:
		w.lowCardinality(v, l.children[0])
		return v
	case Variant:
		v.Data = w.takeRows(rows, 1)
		childRows = func(i int) int { return bytes.Count(v.Data, []byte{byte(i)}) }
	case flatDynamic:
		counts := w.flatCounts(len(l.children), rows)
		childRows = func(i int) int { return counts[i] }
	}
	for i, child := range l.children {
		v.Children = append(v.Children, w.body(child, childRows(i)))
	}
	return v
}

// elements returns the last of an array's offsets.
func (w *walker) elements(offsets []byte) int {
	var last uint64
	for ; len(offsets) >= 8; offsets = offsets[8:] {
		end := binary.LittleEndian.Uint64(offsets)
		if end < last {
			w.malformed("an array ends before it begins")
		}
		last = end
	}
	return w.bounded(last, maxPacket, "array elements")
}

func (w *walker) lowCardinality(v *Vector, key *layout) {
	if v.Width = 1; v.Rows == 0 {
		return
	}
	flags := w.uint64()
	if flags&sharedDictionary != 0 || flags&ownDictionary == 0 || byte(flags) > 3 {
		w.malformed("LowCardinality with flags %#x", flags)
		return
	}
	v.Width = 1 << byte(flags)
	v.Children = []*Vector{w.body(key, w.bounded(w.uint64(), maxPacket, "dictionary keys"))}
	if indexes := w.uint64(); indexes != uint64(v.Rows) {
		w.malformed("LowCardinality with %d indexes for %d rows", indexes, v.Rows)
	}
	v.Data = w.takeRows(v.Rows, v.Width)
}

// flatCounts reads the indexes of a flattened Dynamic column, and counts the rows of each type.
func (w *walker) flatCounts(types, rows int) []int {
	width := 1
	for types >= 1<<(8*width) {
		width *= 2
	}
	counts := make([]int, types+1)
	for index := range slices.Chunk(w.takeRows(rows, width), width) {
		counts[min(littleEndian(index), uint64(types))]++
	}
	return counts
}
