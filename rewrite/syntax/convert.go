package syntax

import (
	"strconv"
	"strings"

	"github.com/AfterShip/clickhouse-sql-parser/parser"
)

// convertInto parses what was written, and converts the library's tree. A node that is not listed here is unsupported.
func (r *respelling) convertInto(out *Select) {
	if r.err != nil {
		return
	}
	statements, err := parser.NewParser(r.out.String()).ParseStmts()
	if err != nil || len(statements) != 1 {
		r.fail("a SELECT that its parser refuses")
		return
	}
	in, ok := statements[0].(*parser.SelectQuery)
	if !ok || in.InnerQuery != nil || in.Top != nil || in.DistinctOn != nil || in.Format != nil ||
		in.UnionAll != nil || in.UnionDistinct != nil || in.Except != nil || in.Intersect != nil {
		r.fail("this form of SELECT")
		return
	}
	out.Distinct, out.Totals, out.WithTies = in.HasDistinct, in.WithTotal, in.Settings != nil
	if in.With != nil {
		for _, item := range in.With.CTEs {
			out.With = append(out.With, r.with(item))
		}
	}
	out.Items = make([]Expr, len(in.SelectItems))
	for i, item := range in.SelectItems {
		out.Items[i] = r.aliased(item.Expr, item.Alias)
	}
	if in.From != nil {
		out.From = r.joinChain(in.From.Expr)
	}
	if in.Prewhere != nil {
		out.Prewhere = r.expr(in.Prewhere.Expr)
	}
	if in.Where != nil {
		out.Where = r.expr(in.Where.Expr)
	}
	if in.GroupBy != nil {
		out.GroupBy, out.Totals = r.groupBy(in.GroupBy), out.Totals || in.GroupBy.WithTotals
	}
	if in.Having != nil {
		out.Having = r.expr(in.Having.Expr)
	}
	r.windows(in.Window, out)
	if in.OrderBy != nil {
		out.OrderBy, out.Interpolate = r.orderBy(in.OrderBy), r.interpolate(in.OrderBy.Interpolate)
	}
	if by := in.LimitBy; by != nil {
		out.LimitBy = &LimitBy{Limit: r.optional(by.Limit.Limit), Offset: r.optional(by.Limit.Offset)}
		out.LimitBy.Keys, out.LimitBy.All = r.keysOrAll(by.ByExpr)
	}
	if in.Limit != nil {
		out.Limit, out.Offset = r.optional(in.Limit.Limit), r.optional(in.Limit.Offset)
	}
}

// atomOf returns the zero atom for anything but an atom's name.
func (r *respelling) atomOf(node parser.Expr) atom {
	if ident, ok := node.(*parser.Ident); ok {
		if digits, ok := strings.CutPrefix(ident.Name, "_"); ok {
			return r.atomAt(digits)
		}
	}
	return atom{}
}

func (r *respelling) atomAt(digits string) atom {
	index, err := strconv.Atoi(digits)
	if err != nil || index >= len(r.atoms) {
		return atom{}
	}
	return r.atoms[index]
}

// bare removes the wrapper that the library puts around an item of a list.
func bare(node parser.Expr) parser.Expr {
	if item, ok := node.(*parser.ColumnExpr); ok && item.Alias == nil {
		return item.Expr
	}
	return node
}

func isMarker(node parser.Expr, marker string) bool {
	ident, ok := bare(node).(*parser.Ident)
	return ok && ident.Name == marker
}

func (r *respelling) nameOf(node parser.Expr) string {
	a := r.atomOf(bare(node))
	if ident, ok := a.expr.(*Ident); ok {
		return strings.Join(ident.Parts, ".")
	}
	if a.function == "" {
		r.fail("an expression in place of a name")
	}
	return a.function
}

func (r *respelling) namesOf(nodes []parser.Expr) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = r.nameOf(node)
	}
	return names
}

// itemsOf returns the items of a list, with or without parentheses. Anything else is a list of one.
func (r *respelling) itemsOf(node parser.Expr) []parser.Expr {
	switch list := bare(node).(type) {
	case *parser.ParamExprList:
		if list.ColumnArgList != nil {
			r.fail("a call of an expression")
		}
		return r.itemsOf(list.Items)
	case *parser.ColumnExprList:
		if list.HasDistinct {
			r.fail("DISTINCT in a list")
		}
		return list.Items
	}
	return []parser.Expr{node}
}

func (r *respelling) with(item *parser.CTEStmt) With {
	body := r.atomOf(item.Alias)
	subquery, isCTE := body.expr.(*Subquery)
	if !isCTE {
		return With{Expr: &Alias{Expr: r.expr(item.Expr), Name: r.nameOf(item.Alias)}}
	}
	cte := With{Query: subquery.Query, Materialized: body.materialized}
	if call, ok := item.Expr.(*parser.FunctionExpr); ok {
		cte.Name, cte.Columns = r.nameOf(call.Name), r.namesOf(r.itemsOf(call.Params))
	} else {
		cte.Name = r.nameOf(item.Expr)
	}
	return cte
}

// joinChain refolds the library's list, which nests to the right.
func (r *respelling) joinChain(node parser.Expr) Source {
	var source Source
	for node != nil && r.err == nil {
		link, ok := node.(*parser.JoinExpr)
		if !ok {
			link = &parser.JoinExpr{Left: node}
		}
		node = link.Right
		if items, ok := link.Left.(*parser.ColumnExprList); ok {
			source = &ArrayJoin{Input: source, Left: link.Modifiers[0] == "LEFT", Items: r.list(items)}
			continue
		}
		join := r.joinOf(link.Left)
		if source == nil {
			source = join.Right
			continue
		}
		join.Left, source = source, join
		switch constraint := link.Constraints.(type) {
		case *parser.OnClause:
			join.On = r.only(constraint.On)
		case *parser.UsingClause:
			join.Using = r.list(constraint.Using)
		}
	}
	return source
}

func (r *respelling) joinOf(node parser.Expr) *Join {
	if item, ok := node.(*parser.JoinTableExpr); ok {
		if table, ok := item.Table.Expr.(*parser.TableIdentifier); ok {
			if join := r.atomOf(table.Table).join; join != nil {
				return join
			}
		}
	}
	r.fail("this form of table")
	return &Join{}
}

func (r *respelling) groupBy(in *parser.GroupByClause) *GroupBy {
	out := &GroupBy{}
	switch {
	case in.AggregateType == "GROUPING SETS" && !in.WithRollup && !in.WithCube:
		out.Form = GroupSets
		for _, set := range r.itemsOf(in.Expr) {
			out.Sets = append(out.Sets, r.list(set))
		}
		return out
	case in.AggregateType != "" || in.WithRollup && in.WithCube:
		r.fail("this form of GROUP BY")
		return out
	case in.WithRollup:
		out.Form = GroupRollup
	case in.WithCube:
		out.Form = GroupCube
	}
	out.Keys, out.All = r.keysOrAll(in.Expr)
	return out
}

func (r *respelling) keysOrAll(list parser.Expr) (keys []Expr, all bool) {
	if items := r.itemsOf(list); len(items) == 1 && isMarker(items[0], markAll) {
		return nil, true
	}
	return r.list(list), false
}

func (r *respelling) windows(in *parser.WindowClause, out *Select) {
	if in == nil {
		return
	}
	for _, window := range in.Windows {
		if isMarker(window.Name, markQualify) {
			out.Qualify = r.only(window.Expr.PartitionBy.Expr)
		} else {
			out.Windows = append(out.Windows, NamedWindow{Name: r.nameOf(window.Name), Window: *r.window(window.Expr)})
		}
	}
}

func (r *respelling) window(node parser.Expr) *Window {
	in, ok := node.(*parser.WindowExpr)
	if !ok {
		return &Window{Base: r.nameOf(node)}
	}
	out := &Window{}
	if in.WindowName != nil {
		out.Base = r.nameOf(in.WindowName)
	}
	if in.PartitionBy != nil {
		out.PartitionBy = r.list(in.PartitionBy.Expr)
	}
	if in.OrderBy != nil {
		out.OrderBy = r.orderBy(in.OrderBy)
	}
	if in.Frame != nil {
		if bound, ok := in.Frame.Extend.(*parser.WindowFrameNumber); ok {
			out.Frame = r.atomAt(bound.Number.Literal).frame
		}
	}
	return out
}

// orderBy joins each marker, which the library reads as a term of its own, to the term before it.
func (r *respelling) orderBy(in *parser.OrderByClause) []OrderTerm {
	var terms []OrderTerm
	for _, node := range in.Items {
		item, ok := node.(*parser.OrderExpr)
		if !ok {
			r.fail("this form of ORDER BY")
			return nil
		}
		last := len(terms) - 1
		collation, _ := item.Expr.(*parser.BinaryOperation)
		switch {
		case last >= 0 && isMarker(item.Expr, markNullsFirst):
			terms[last].NullsFirst = true
		case last >= 0 && isMarker(item.Expr, markNullsLast):
		case last >= 0 && collation != nil && isMarker(collation.LeftExpr, markCollate):
			if locale, ok := r.expr(collation.RightExpr).(*Literal); ok {
				terms[last].Collate = locale.SQL
			} else {
				r.fail("this form of COLLATE")
			}
		case isMarker(item.Expr, markAll):
			terms = append(terms, OrderTerm{Expr: &Ident{Parts: []string{"ALL"}}, Descending: item.Direction == parser.OrderDirectionDesc})
		default:
			terms = append(terms, OrderTerm{Expr: r.aliased(item.Expr, item.Alias), Descending: item.Direction == parser.OrderDirectionDesc})
		}
		if fill := item.Fill; fill != nil {
			terms[len(terms)-1].Fill = &Fill{
				From: r.optional(fill.From), To: r.optional(fill.To), Step: r.optional(fill.Step), Staleness: r.optional(fill.Staleness),
			}
		}
	}
	return terms
}

func (r *respelling) interpolate(in *parser.InterpolateClause) *Interpolate {
	if in == nil {
		return nil
	}
	out := &Interpolate{}
	for _, item := range in.Items {
		out.Items = append(out.Items, InterpolateItem{Column: r.nameOf(item.Column), Expr: r.optional(item.Expr)})
	}
	return out
}
