package plan

import (
	"math/bits"
	"slices"
)

// ColSet is a set of columns. Only Add changes one in place.
type ColSet []uint64

// SetOf returns the set of the given columns.
func SetOf(cols ...Col) ColSet {
	var s ColSet
	for _, col := range cols {
		s.Add(col)
	}
	return s
}

// Outputs returns the set of a node's columns.
func Outputs(n Node) ColSet {
	if join, ok := n.(*Join); ok && join.Kind != Semi && join.Kind != Anti {
		return Outputs(join.Left).Union(Outputs(join.Right))
	}
	return SetOf(n.Columns()...)
}

// Add puts col in a set that nobody else holds yet.
func (s *ColSet) Add(col Col) {
	for int(col/64) >= len(*s) {
		*s = append(*s, 0)
	}
	(*s)[col/64] |= 1 << (col % 64)
}

// Has reports whether col is in the set.
func (s ColSet) Has(col Col) bool { return s.word(int(col/64))&(1<<(col%64)) != 0 }

func (s ColSet) word(i int) uint64 {
	if i < len(s) {
		return s[i]
	}
	return 0
}

// Empty reports whether the set has no column.
func (s ColSet) Empty() bool { return s.Within(nil) }

// Within reports whether every column is also in other.
func (s ColSet) Within(other ColSet) bool {
	for i, word := range s {
		if word&^other.word(i) != 0 {
			return false
		}
	}
	return true
}

// Meets reports whether the sets share a column.
func (s ColSet) Meets(other ColSet) bool {
	for i, word := range s {
		if word&other.word(i) != 0 {
			return true
		}
	}
	return false
}

// Union returns the columns in either set.
func (s ColSet) Union(other ColSet) ColSet {
	union := make(ColSet, max(len(s), len(other)))
	for i := range union {
		union[i] = s.word(i) | other.word(i)
	}
	return union
}

// Minus returns the columns that are not in other.
func (s ColSet) Minus(other ColSet) ColSet {
	rest := slices.Clone(s)
	for i := range rest {
		rest[i] &^= other.word(i)
	}
	return rest
}

// Pick returns those of cols that are in the set, in their own order.
func (s ColSet) Pick(cols []Col) []Col {
	picked, _ := Partition(cols, s.Has)
	return picked
}

// List returns the columns in order of id.
func (s ColSet) List() []Col {
	var cols []Col
	for i, word := range s {
		for ; word != 0; word &= word - 1 {
			cols = append(cols, Col(i*64+bits.TrailingZeros64(word)))
		}
	}
	return cols
}
