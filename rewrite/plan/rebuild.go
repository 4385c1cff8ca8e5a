package plan

import "fmt"

// Mapper replaces the parts of one operator. A nil function leaves its parts alone.
type Mapper struct {
	// Input maps child operators, and Expr the operator's whole expressions.
	Input func(Node) Node
	Expr  func(Expr) Expr
	// Use maps the columns that the operator names outside expressions, and Define those that it makes.
	Use, Define func(Col) Col
}

// Apply returns n with its parts replaced, or n itself if none changed.
// It is the only code that knows every field of every operator.
func (m Mapper) Apply(n Node) Node {
	r := rebuilder{Mapper: m}
	if rebuilt := r.node(n); r.changed {
		return rebuilt
	}
	return n
}

type rebuilder struct {
	Mapper
	changed bool
}

func apply[T comparable](r *rebuilder, f func(T) T, old T) T {
	var absent T
	if f == nil || old == absent {
		return old
	}
	mapped := f(old)
	r.changed = r.changed || mapped != old
	return mapped
}

func (r *rebuilder) input(n Node) Node { return apply(r, r.Input, n) }
func (r *rebuilder) expr(e Expr) Expr  { return apply(r, r.Expr, e) }
func (r *rebuilder) use(c Col) Col     { return apply(r, r.Use, c) }
func (r *rebuilder) define(c Col) Col  { return apply(r, r.Define, c) }

func (r *rebuilder) item(i Item) Item {
	return Item{Expr: r.expr(i.Expr), Col: r.define(i.Col)}
}

func (r *rebuilder) sortKey(k SortKey) SortKey {
	k.Col = r.use(k.Col)
	if f := k.Fill; f != nil {
		k.Fill = &Fill{r.expr(f.From), r.expr(f.To), r.expr(f.Step), r.expr(f.Staleness)}
	}
	return k
}

func (r *rebuilder) node(n Node) Node {
	switch n := n.(type) {
	case *OneRow:
		return n
	case *Scan:
		scan := *n
		scan.Cols, scan.Prewhere = Map(n.Cols, r.define), r.expr(n.Prewhere)
		return &scan
	case *Shared:
		return &Shared{ID: n.ID, Cols: Map(n.Cols, r.define), Source: n.Source}
	case *Filter:
		return &Filter{r.input(n.Input), Map(n.Conds, r.expr)}
	case *Project:
		return &Project{r.input(n.Input), Map(n.Items, r.item)}
	case *Join:
		return &Join{n.Kind, n.Strictness, r.input(n.Left), r.input(n.Right), Map(n.On, r.expr), n.Prefilter}
	case *Aggregate:
		input, keys, aggs := r.input(n.Input), Map(n.Keys, r.use), Map(n.Aggs, r.item)
		sets := Map(n.Sets, func(set []Col) []Col { return Map(set, r.use) })
		return &Aggregate{input, keys, aggs, n.Grouping, sets, n.Totals, r.expr(n.Having)}
	case *Window:
		return &Window{r.input(n.Input), Map(n.PartitionBy, r.use), Map(n.Funcs, func(f WindowFunc) WindowFunc {
			call := f.Call.With(Map(f.Call.Args, r.expr)...)
			return WindowFunc{r.define(f.Col), call, Map(f.OrderBy, r.sortKey), f.Frame}
		})}
	case *Sort:
		return &Sort{r.input(n.Input), Map(n.Keys, r.sortKey), Map(n.Interpolate, func(i Item) Item {
			return Item{r.use(i.Col), r.expr(i.Expr)}
		})}
	case *Limit:
		return &Limit{r.input(n.Input), r.expr(n.Count), r.expr(n.Offset), Map(n.By, r.use), n.WithTies}
	case *SetOp:
		branches := Map(n.Branches, func(b Branch) Branch { return Branch{r.input(b.Input), Map(b.Cols, r.use)} })
		return &SetOp{n.Kind, branches, Map(n.Cols, r.define)}
	case *ArrayJoin:
		return &ArrayJoin{r.input(n.Input), Map(n.Items, r.item), n.Left}
	case *Exchange:
		return &Exchange{r.input(n.Input), n.Movement, r.expr(n.Bucket), n.Rows, n.Bytes}
	}
	panic(fmt.Sprintf("unknown operator %T", n))
}

// Inputs lists an operator's children.
func Inputs(n Node) []Node {
	if join, ok := n.(*Join); ok {
		return []Node{join.Left, join.Right}
	}
	var inputs []Node
	Mapper{Input: func(in Node) Node { inputs = append(inputs, in); return in }}.Apply(n)
	return inputs
}

// WithInputs returns n over other children.
func WithInputs(n Node, inputs ...Node) Node {
	next := -1
	return Mapper{Input: func(Node) Node { next++; return inputs[next] }}.Apply(n)
}

// Expressions lists an operator's own expressions.
func Expressions(n Node) []Expr {
	var exprs []Expr
	Mapper{Expr: func(e Expr) Expr { exprs = append(exprs, e); return e }}.Apply(n)
	return exprs
}

// MapOperands returns e with f applied to its direct operands, or e itself if none changed.
func MapOperands(e Expr, f func(Expr) Expr) Expr {
	switch e := e.(type) {
	case *Call:
		var args []Expr
		for i, arg := range e.Args {
			if mapped := f(arg); mapped != arg {
				if args == nil {
					args = append(args, e.Args...)
				}
				args[i] = mapped
			}
		}
		if args != nil {
			return e.With(args...)
		}
	case *Lambda:
		if body := f(e.Body); body != e.Body {
			return &Lambda{e.Params, body}
		}
	}
	return e
}

// Transform rewrites e from its leaves up. It does not enter subqueries.
func Transform(e Expr, f func(Expr) Expr) Expr {
	return f(MapOperands(e, func(operand Expr) Expr { return Transform(operand, f) }))
}

// Replace rewrites e from its root down, stopping wherever f gives a replacement.
func Replace(e Expr, f func(Expr) Expr) Expr {
	if replaced := f(e); replaced != nil {
		return replaced
	}
	return MapOperands(e, func(operand Expr) Expr { return Replace(operand, f) })
}

// Contains reports whether e or any part of it outside subqueries passes the test.
func Contains(e Expr, test func(Expr) bool) bool {
	found := e != nil && test(e)
	if !found {
		MapOperands(e, func(operand Expr) Expr {
			found = found || Contains(operand, test)
			return operand
		})
	}
	return found
}

// HasSubquery reports whether e holds a subquery.
func HasSubquery(e Expr) bool {
	return Contains(e, func(part Expr) bool { _, ok := part.(*Subquery); return ok })
}

// With returns the same use of another plan.
func (s *Subquery) With(n Node) *Subquery {
	if n == s.Plan {
		return s
	}
	return &Subquery{Kind: s.Kind, Plan: n, Cols: s.Cols, Names: s.Names}
}

// MapSubqueries applies f to each subquery in an operator's own expressions.
func MapSubqueries(n Node, f func(*Subquery) Expr) Node {
	return Mapper{Expr: func(e Expr) Expr {
		return Transform(e, func(part Expr) Expr {
			if sub, ok := part.(*Subquery); ok {
				return f(sub)
			}
			return part
		})
	}}.Apply(n)
}

// Subqueries lists those in an operator's own expressions.
func Subqueries(n Node) []*Subquery {
	var subs []*Subquery
	MapSubqueries(n, func(sub *Subquery) Expr { subs = append(subs, sub); return sub })
	return subs
}

// MapChildren applies f to an operator's inputs and to the plans of its subqueries.
func MapChildren(n Node, f func(Node) Node) Node {
	return MapSubqueries(Mapper{Input: f}.Apply(n), func(sub *Subquery) Expr { return sub.With(f(sub.Plan)) })
}

// Rewrite applies f to every operator from the leaves up, subqueries included.
func Rewrite(n Node, f func(Node) Node) Node {
	return f(MapChildren(n, func(child Node) Node { return Rewrite(child, f) }))
}

// Walk visits every operator from the leaves up, subqueries included.
func Walk(n Node, visit func(Node)) {
	Rewrite(n, func(n Node) Node { visit(n); return n })
}

// Swap returns root with one operator replaced.
func Swap(root, old, replacement Node) Node {
	if root == old {
		return replacement
	}
	return MapChildren(root, func(child Node) Node { return Swap(child, old, replacement) })
}

// Substitute replaces columns by expressions, in correlated subqueries too.
func Substitute(e Expr, defs map[Col]Expr) Expr {
	return Transform(e, func(part Expr) Expr {
		switch part := part.(type) {
		case Col:
			if def, ok := defs[part]; ok {
				return def
			}
		case *Subquery:
			return part.With(SubstituteOuter(part.Plan, defs))
		}
		return part
	})
}

// SubstituteOuter replaces the columns that a correlated plan reads from outside.
func SubstituteOuter(n Node, defs map[Col]Expr) Node {
	outer := map[Col]Expr{}
	for _, col := range Outer(n).List() {
		if def, ok := defs[col]; ok {
			outer[col] = def
		}
	}
	if len(outer) == 0 {
		return n
	}
	return Mapper{
		Input: func(in Node) Node { return SubstituteOuter(in, outer) },
		Expr:  func(e Expr) Expr { return Substitute(e, outer) },
	}.Apply(n)
}

// Rename replaces columns throughout a plan.
func Rename(n Node, rename func(Col) Col) Node {
	return Mapper{
		Input: func(in Node) Node { return Rename(in, rename) },
		Expr: func(e Expr) Expr {
			return Transform(e, func(part Expr) Expr {
				switch part := part.(type) {
				case Col:
					return rename(part)
				case *Subquery:
					return &Subquery{part.Kind, Rename(part.Plan, rename), Map(part.Cols, rename), part.Names}
				}
				return part
			})
		},
		Use: rename, Define: rename,
	}.Apply(n)
}
