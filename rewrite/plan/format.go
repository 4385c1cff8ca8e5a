package plan

import (
	"fmt"
	"slices"
	"strings"
)

// Format draws a plan, an operator a line, with its subqueries and shared subplans after it.
// Columns are numbered as they appear, so plans that differ only in their ids look the same.
func (env *Env) Format(root Node) string {
	f := formatter{env: env, labels: map[Col]string{}, counts: map[string]int{}}
	f.exprs = Printer{Column: f.column, Subquery: f.subquery, Const: func(c *Const) string { return c.SQL }}
	return f.all(root)
}

// Fingerprint is equal for two plans only if they compute the same columns in the same order.
func (env *Env) Fingerprint(root Node) string {
	f := formatter{env: env, labels: map[Col]string{}, counts: map[string]int{}, anonymous: true}
	f.exprs = Printer{Column: f.column, Subquery: f.subquery, Const: func(c *Const) string { return fmt.Sprint(c.SQL, "@", c.Slot) }}
	return f.all(root) + f.columns(root.Columns())
}

type formatter struct {
	env       *Env
	exprs     Printer
	anonymous bool
	labels    map[Col]string
	counts    map[string]int
	pending   []section
	shared    []int
}

type section struct {
	title string
	plan  Node
}

func (f *formatter) all(root Node) string {
	lines := f.tree(root)
	for i := 0; i < len(f.pending); i++ {
		lines = append(append(lines, f.pending[i].title+":"), indent(f.tree(f.pending[i].plan))...)
	}
	return strings.Join(lines, "\n")
}

func indent(lines []string) []string { return Map(lines, func(s string) string { return "  " + s }) }

func (f *formatter) tree(n Node) []string {
	var below []string
	for _, input := range Inputs(n) {
		below = append(below, indent(f.tree(input))...)
	}
	return append([]string{strings.TrimSpace(f.operator(n))}, below...)
}

func (f *formatter) column(col Col) string {
	if f.labels[col] == "" {
		name := f.env.Name(col)
		if f.anonymous {
			name = "c"
		}
		f.counts[name]++
		f.labels[col] = name
		if n := f.counts[name]; n > 1 {
			f.labels[col] = fmt.Sprintf("%s#%d", name, n)
		}
	}
	return f.labels[col]
}

func (f *formatter) columns(cols []Col) string { return strings.Join(Map(cols, f.column), ", ") }

func (f *formatter) subquery(sub *Subquery) string {
	title := fmt.Sprintf("%s%d", [...]string{Scalar: "scalar", Set: "set", Exists: "exists"}[sub.Kind], len(f.pending)+1)
	f.pending = append(f.pending, section{title, Keep(sub.Plan, sub.Cols)})
	return title
}

func (f *formatter) items(items []Item) string {
	return strings.Join(Map(items, func(item Item) string {
		if item.Passes() {
			return f.column(item.Col)
		}
		return f.exprs.Expr(item.Expr) + " AS " + f.column(item.Col)
	}), ", ")
}

func (f *formatter) clause(word string, exprs ...Expr) string {
	if len(exprs) == 0 || exprs[0] == nil {
		return ""
	}
	return word + f.exprs.List(exprs)
}

func flag(word string, set bool) string {
	if set {
		return word
	}
	return ""
}

func (f *formatter) operator(n Node) string {
	switch n := n.(type) {
	case *Scan:
		names := flag(" "+strings.Join(n.Names, ","), f.anonymous)
		return fmt.Sprintf("Scan %s%s%s [%s]%s%s", n.From, flag(" FINAL", n.Final), flag(" SAMPLE "+n.Sample, n.Sample != ""),
			f.columns(n.Cols), names, f.clause(" PREWHERE ", n.Prewhere))
	case *Shared:
		if !slices.Contains(f.shared, n.ID) {
			f.shared = append(f.shared, n.ID)
			f.pending = append(f.pending, section{fmt.Sprint("shared", len(f.shared)), f.env.Shared(n.ID).Plan})
		}
		return fmt.Sprintf("Read shared%d [%s] AS [%s]", slices.Index(f.shared, n.ID)+1, f.columns(n.Source), f.columns(n.Cols))
	case *Filter:
		return f.clause("Filter ", n.Conds...)
	case *Project:
		return "Project " + f.items(n.Items)
	case *Join:
		return "Join " + strings.TrimSpace(string(n.Kind)+" "+n.Strictness) + f.clause(" ON ", n.On...)
	case *Aggregate:
		sets := strings.Join(Map(n.Sets, func(set []Col) string { return "(" + f.columns(set) + ")" }), "")
		return fmt.Sprintf("Aggregate %s[%s]%s %s%s%s", n.Grouping, f.columns(n.Keys), sets, f.items(n.Aggs),
			flag(" WITH TOTALS", n.Totals), f.clause(" HAVING ", n.Having))
	case *Window:
		return fmt.Sprintf("Window [%s] %s", f.columns(n.PartitionBy), strings.Join(Map(n.Funcs, func(w WindowFunc) string {
			return f.exprs.Expr(w.Call) + " OVER (" + strings.TrimSpace(f.exprs.Order(w.OrderBy)+" "+w.Frame) + ") AS " + f.column(w.Col)
		}), ", "))
	case *Sort:
		return "Sort " + f.exprs.Order(n.Keys) + flag(" INTERPOLATE "+f.items(n.Interpolate), n.Interpolate != nil)
	case *Limit:
		return "Limit" + f.clause(" ", n.Count) + f.clause(" OFFSET ", n.Offset) + f.clause(" BY ", Exprs(n.By)...) + flag(" WITH TIES", n.WithTies)
	case *SetOp:
		branches := strings.Join(Map(n.Branches, func(b Branch) string { return "[" + f.columns(b.Cols) + "]" }), " ")
		return fmt.Sprintf("%s %s AS [%s]", n.Kind, branches, f.columns(n.Cols))
	case *ArrayJoin:
		return "ArrayJoin " + flag("LEFT ", n.Left) + f.items(n.Items)
	case *Exchange:
		return fmt.Sprintf("Exchange %s%s", n.Movement, f.clause(" ", n.Bucket))
	}
	return "OneRow"
}

// Order returns the terms of an ORDER BY.
func (p Printer) Order(keys []SortKey) string {
	return strings.Join(Map(keys, func(key SortKey) string {
		term := p.Column(key.Col) + flag(" DESC", key.Descending) + flag(" NULLS FIRST", key.NullsFirst) + flag(" COLLATE "+key.Collate, key.Collate != "")
		if key.Fill == nil {
			return term
		}
		term += " WITH FILL"
		for i, bound := range []Expr{key.Fill.From, key.Fill.To, key.Fill.Step, key.Fill.Staleness} {
			if bound != nil {
				term += [...]string{" FROM ", " TO ", " STEP ", " STALENESS "}[i] + p.Expr(bound)
			}
		}
		return term
	}), ", ")
}
