package plan

import (
	"slices"
	"strconv"
)

// Defined lists the columns of items.
func Defined(items []Item) []Col { return Map(items, func(i Item) Col { return i.Col }) }

// Passing returns items that hand on cols.
func Passing(cols []Col) []Item { return Map(cols, func(c Col) Item { return Item{c, c} }) }

// Definitions maps each computed column of items to its expression.
func Definitions(items []Item) map[Col]Expr {
	defs := make(map[Col]Expr, len(items))
	for _, item := range items {
		if !item.Passes() {
			defs[item.Col] = item.Expr
		}
	}
	return defs
}

// Renaming maps each column of from to the one at its position in to.
func Renaming(from, to []Col) map[Col]Expr {
	defs := make(map[Col]Expr, len(from))
	for i, col := range from {
		defs[col] = to[i]
	}
	return defs
}

// SortCols lists the columns of an ordering.
func SortCols(keys []SortKey) []Col { return Map(keys, func(k SortKey) Col { return k.Col }) }

// Where filters n, adding to its own conditions if it is a Filter.
func Where(n Node, conds ...Expr) Node {
	if len(conds) == 0 {
		return n
	}
	if filter, ok := n.(*Filter); ok {
		n, conds = filter.Input, slices.Concat(filter.Conds, conds)
	}
	return &Filter{Input: n, Conds: Unique(conds)}
}

// Extend adds computed columns to n's own.
func Extend(n Node, items ...Item) Node {
	if len(items) == 0 {
		return n
	}
	return &Project{Input: n, Items: append(Passing(n.Columns()), items...)}
}

// Keep narrows n to cols.
func Keep(n Node, cols []Col) Node {
	if slices.Equal(n.Columns(), cols) {
		return n
	}
	return &Project{Input: n, Items: Passing(UniqueCols(cols))}
}

// Distinct returns the different values of cols, of which there must be at least one.
func Distinct(n Node, cols []Col) *Aggregate { return &Aggregate{Input: n, Keys: UniqueCols(cols)} }

// UniqueCols drops repeated columns.
func UniqueCols(cols []Col) []Col {
	var kept []Col
	for _, col := range cols {
		if !slices.Contains(kept, col) {
			kept = append(kept, col)
		}
	}
	return kept
}

// Range returns a limit's bounds if it has a count and both are plain whole numbers.
// ClickHouse also has negative and fractional limits, which need all the rows.
func (l *Limit) Range() (count, offset uint64, ok bool) {
	if count, ok = wholeNumber(l.Count); !ok || l.Offset == nil {
		return count, 0, ok
	}
	offset, ok = wholeNumber(l.Offset)
	return count, offset, ok
}

func wholeNumber(e Expr) (uint64, bool) {
	literal, ok := e.(*Const)
	if !ok || literal.Kind != NumberConst || literal.Slot != 0 {
		return 0, false
	}
	n, err := strconv.ParseUint(literal.SQL, 10, 62)
	return n, err == nil
}

// Prefix returns the limit that keeps, from any part of the input, all that l might keep of it.
func (l *Limit) Prefix(input Node) (*Limit, bool) {
	count, offset, ok := l.Range()
	return &Limit{Input: input, Count: Int(int64(count + offset)), By: l.By, WithTies: l.WithTies}, ok
}

// PadsLeft reports whether a row may have defaults for the left side's columns.
func (j *Join) PadsLeft() bool { return j.Kind == Right || j.Kind == Full }

// PadsRight reports whether a row may have defaults for the right side's columns.
func (j *Join) PadsRight() bool { return j.Kind == Left || j.Kind == Full }

// Is reports whether the join is a standard one of one of the kinds.
func (j *Join) Is(kinds ...JoinKind) bool {
	return j.Strictness == "" && slices.Contains(kinds, j.Kind)
}

// KeyPair is an equality between the two sides of a join.
type KeyPair struct {
	Left, Right Expr
}

// SplitKeys divides conditions into equalities between the two sides, and the rest.
func SplitKeys(conds []Expr, left, right ColSet) (keys []KeyPair, rest []Expr) {
	for _, cond := range conds {
		if call, ok := IsCall(cond, "equals"); ok {
			a, b := Reads(call.Args[0]), Reads(call.Args[1])
			switch {
			case a.Empty() || b.Empty():
			case a.Within(left) && b.Within(right):
				keys = append(keys, KeyPair{call.Args[0], call.Args[1]})
				continue
			case a.Within(right) && b.Within(left):
				keys = append(keys, KeyPair{call.Args[1], call.Args[0]})
				continue
			}
		}
		rest = append(rest, cond)
	}
	return keys, rest
}

// Keys applies SplitKeys to the join's own conditions.
func (j *Join) Keys() (keys []KeyPair, rest []Expr) {
	return SplitKeys(j.On, Outputs(j.Left), Outputs(j.Right))
}

// Hashable reports whether a node finds keys in the conditions: null-safe ones count, as do those in every branch of a lone OR.
func (j *Join) Hashable() bool { return hashable(j.On, Outputs(j.Left), Outputs(j.Right)) }

func hashable(conds []Expr, left, right ColSet) bool {
	if branches := Disjuncts(And(conds...)); len(branches) > 1 {
		return All(branches, func(branch Expr) bool { return hashable(Conjuncts(branch), left, right) })
	}
	keys, _ := SplitKeys(Map(conds, AsEquality), left, right)
	return len(keys) > 0
}

// AsEquality takes a null-safe equality for a plain one.
func AsEquality(cond Expr) Expr {
	if call, ok := IsCall(cond, "isNotDistinctFrom"); ok {
		return call.Named("equals")
	}
	return cond
}

// MembershipTest returns a semi or anti join as a condition on its left side, if IN means the same.
func (env *Env) MembershipTest(j *Join) (Expr, bool) {
	if !j.Is(Semi, Anti) {
		return nil, false
	}
	keys, rest := j.Keys()
	if len(rest) > 0 || len(keys) == 0 || !All(keys, func(k KeyPair) bool { return env.SameValues(k.Left, k.Right) }) {
		return nil, false
	}
	values := Map(keys, func(k KeyPair) Expr { return k.Left })
	items := Map(keys, func(k KeyPair) Item { return env.Define(k.Right) })
	in := Fn("in", Tuple(values), &Subquery{Kind: Set, Plan: &Project{Input: j.Right, Items: items}, Cols: Defined(items)})
	switch {
	case j.Kind == Semi:
		return in, true
	case slices.ContainsFunc(env.Types(values...), Type.IsNullable):
		return Fn("not", Fn("ifNull", in, False)), true
	}
	return in.Named("notIn"), true
}
