package native

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"strings"
)

// Key is a column whose rows can be compared as a server's ORDER BY compares them.
type Key struct {
	// dictionary holds the indexes of a LowCardinality column, or is nil.
	dictionary *indexedVector
	// zeroIsNull is set for LowCardinality(Nullable), and nulls for any other Nullable.
	zeroIsNull bool
	nulls      []byte
	values     *indexedVector
	collation  collation
}

type collation int

const (
	bytewise collation = iota
	unsigned
	signed
)

// Key returns a column of integers, decimals, enums, dates, times or strings as a sort key.
func (x *Indexed) Key(column int) (*Key, error) {
	key := &Key{values: x.columns[column]}
	typ := x.block.Columns[column].Type
	for {
		name, args, err := SplitType(typ)
		if err != nil {
			return nil, err
		}
		switch {
		case name == "LowCardinality":
			key.dictionary, key.values = key.values, key.values.children[0]
		case name == "Nullable" && key.dictionary != nil:
			key.zeroIsNull = true
		case name == "Nullable":
			key.nulls, key.values = key.values.Data, key.values.children[0]
		case name == "SimpleAggregateFunction":
		default:
			key.collation, err = collationOf(name)
			return key, err
		}
		typ = args[len(args)-1]
	}
}

func collationOf(name string) (collation, error) {
	switch name {
	case "String", "FixedString", "Nothing":
		return bytewise, nil
	case "Bool", "Date", "DateTime", "IPv4":
		return unsigned, nil
	case "Date32", "DateTime64", "Time", "Time64", "Enum8", "Enum16":
		return signed, nil
	}
	switch {
	case strings.HasPrefix(name, "UInt"):
		return unsigned, nil
	case strings.HasPrefix(name, "Int"), strings.HasPrefix(name, "Decimal"):
		return signed, nil
	}
	return 0, fmt.Errorf("sorted runs cannot be merged on a key of type %s", name)
}

// Null reports whether a row is NULL.
func (k *Key) Null(row int) bool {
	if k.zeroIsNull {
		return unsignedAt(k.dictionary.Data, k.dictionary.Width, row) == 0
	}
	return k.nulls != nil && k.nulls[row] != 0
}

// Compare orders a row against one of another key of the same type. Neither may be NULL.
func (k *Key) Compare(row int, other *Key, otherRow int) int {
	a, b := k.Value(row), other.Value(otherRow)
	if k.collation == bytewise {
		return bytes.Compare(a, b)
	}
	top := len(a) - 1
	if k.collation == signed && (a[top]^b[top])&0x80 != 0 {
		return cmp.Compare(int8(a[top]), int8(b[top]))
	}
	for i := top; i >= 0; i-- {
		if a[i] != b[i] {
			return cmp.Compare(a[i], b[i])
		}
	}
	return 0
}

// Value returns the bytes of a row that is not NULL.
func (k *Key) Value(row int) []byte {
	if k.dictionary != nil {
		row = unsignedAt(k.dictionary.Data, k.dictionary.Width, row)
	}
	v := k.values
	if v.Kind == Fixed {
		return v.Data[row*v.Width : (row+1)*v.Width]
	}
	field := v.Data[v.places[row]:v.places[row+1]]
	_, width := binary.Uvarint(field)
	return field[width:]
}
