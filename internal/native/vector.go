package native

import (
	"encoding/binary"
	"fmt"
	"math/bits"
)

// Vector is a view of a column's body, or of a part of it. Kind says what the other fields hold.
type Vector struct {
	Kind     Kind
	Rows     int
	Width    int
	Data     []byte
	Children []*Vector
}

// Vector takes apart a column that has rows, without copying. Rows of two columns
// of one type can be mixed if their prefixes are equal.
func (c Column) Vector(rows int) (prefix []byte, v *Vector, err error) {
	w := walker{reader: readerOf(c.Data)}
	l := w.prefix(c.Type, 0)
	prefix = w.since(0)
	v = w.body(l, rows)
	if w.flat {
		w.fail(fmt.Errorf("%w: flattened %.200s", ErrOpaque, c.Type))
	}
	if w.pos != len(c.Data) {
		w.malformed("column %q is longer than its %d rows", c.Name, rows)
	}
	if w.err != nil {
		return nil, nil, w.err
	}
	return prefix, v, nil
}

// Append appends the vector as it is on the wire. After a column's prefix, that makes its Data.
func (v *Vector) Append(dst []byte) []byte {
	if v.Kind == LowCardinality {
		if v.Rows == 0 {
			return dst
		}
		dictionary := v.Children[0]
		dst = binary.LittleEndian.AppendUint64(dst, ownDictionary|newDictionary|uint64(bits.TrailingZeros(uint(v.Width))))
		dst = binary.LittleEndian.AppendUint64(dst, uint64(dictionary.Rows))
		dst = binary.LittleEndian.AppendUint64(dictionary.Append(dst), uint64(v.Rows))
		return append(dst, v.Data...)
	}
	dst = append(dst, v.Data...)
	for _, child := range v.Children {
		dst = child.Append(dst)
	}
	return dst
}
