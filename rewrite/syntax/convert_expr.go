package syntax

import (
	"slices"

	"github.com/AfterShip/clickhouse-sql-parser/parser"
)

// operators maps the library's binary operators, as respelled, to the server's functions.
var operators = map[parser.TokenKind]string{
	"+": "plus", "-": "minus", "*": "multiply", "/": "divide", "%": "modulo",
	"=": "equals", "!=": "notEquals", "<": "less", "<=": "lessOrEquals", ">": "greater", ">=": "greaterOrEquals",
	"==": "isNotDistinctFrom", "<>": "isDistinctFrom",
	"LIKE": "like", "NOT LIKE": "notLike", "ILIKE": "ilike", "NOT ILIKE": "notILike",
	"IN": "in", "NOT IN": "notIn", "AND": "and", "OR": "or",
}

func call(name string, args ...Expr) *Call { return &Call{Name: name, Args: args} }

func (r *respelling) expr(node parser.Expr) Expr {
	switch n := node.(type) {
	case *parser.Ident:
		if operand := r.atomOf(n).expr; operand != nil {
			return operand
		}
	case *parser.ColumnExpr:
		return r.aliased(n.Expr, n.Alias)
	case *parser.ParamExprList:
		items := r.list(n)
		if len(items) == 1 {
			return items[0]
		}
		return &Call{Name: "tuple", Args: items, Bracketed: true}
	case *parser.ArrayParamList:
		return &Call{Name: "array", Args: r.list(n.Items), Bracketed: true}
	case *parser.FunctionExpr:
		return r.function(n)
	case *parser.WindowFunctionExpr:
		if function, ok := r.function(n.Function).(*Call); ok {
			function.Over = r.window(n.OverExpr)
			return function
		}
	case *parser.BinaryOperation:
		return r.binary(n)
	case *parser.UnaryExpr:
		switch n.Kind {
		case "-":
			return call("negate", r.expr(n.Expr))
		case "NOT":
			return call("not", r.expr(n.Expr))
		}
	case *parser.IsNullExpr:
		return call("isNull", r.expr(n.Expr))
	case *parser.IsNotNullExpr:
		return call("isNotNull", r.expr(n.Expr))
	case *parser.ObjectParams:
		return r.subscript(n)
	}
	r.fail("an expression of the kind %T", node)
	return &Literal{}
}

func (r *respelling) optional(node parser.Expr) Expr {
	if node == nil || isMarker(node, markNone) {
		return nil
	}
	return r.expr(node)
}

func (r *respelling) aliased(node parser.Expr, alias *parser.Ident) Expr {
	if alias == nil {
		return r.expr(node)
	}
	return &Alias{Expr: r.expr(node), Name: r.nameOf(alias)}
}

func (r *respelling) list(node parser.Expr) []Expr { return r.each(r.itemsOf(node)) }

func (r *respelling) each(nodes []parser.Expr) []Expr {
	if len(nodes) == 0 {
		return nil
	}
	exprs := make([]Expr, len(nodes))
	for i, node := range nodes {
		exprs[i] = r.expr(node)
	}
	return exprs
}

// only converts a list that must have one item.
func (r *respelling) only(list parser.Expr) Expr {
	if items := r.list(list); len(items) == 1 {
		return items[0]
	}
	r.fail("a list in place of an expression")
	return &Literal{}
}

func (r *respelling) function(n *parser.FunctionExpr) Expr {
	name, items := r.atomOf(n.Name), r.itemsOf(n.Params)
	if star, ok := name.expr.(*Star); ok {
		return r.columns(star, r.each(items))
	}
	if name.function == "" || name.function == anyFunction || name.function == allFunction {
		r.fail("this form of call")
	}
	out := &Call{Name: name.function}
	if last := len(items) - 1; last >= 0 && isMarker(items[last], markRespectNulls) {
		out.Nulls, items = "RESPECT NULLS", items[:last]
	} else if last >= 0 && isMarker(items[last], markIgnoreNulls) {
		out.Nulls, items = "IGNORE NULLS", items[:last]
	}
	if i := slices.IndexFunc(items, func(item parser.Expr) bool { return isMarker(item, markArguments) }); i >= 0 {
		out.Params, items = r.each(items[:i]), items[i+1:]
	}
	out.Args = r.each(items)
	return out
}

// columns completes the star of COLUMNS(args).
func (r *respelling) columns(star *Star, args []Expr) *Star {
	if len(args) == 1 {
		if pattern, ok := args[0].(*Literal); ok && pattern.Kind == String {
			star.Pattern, args = Unquote(pattern.SQL), nil
		}
	}
	if star.Columns = args; star.Pattern == "" && len(args) == 0 {
		r.fail("COLUMNS with an empty pattern")
	}
	return star
}

func (r *respelling) subscript(n *parser.ObjectParams) Expr {
	// The library binds a minus tighter than a subscript.
	if minus, ok := n.Object.(*parser.UnaryExpr); ok && minus.Kind == "-" {
		return call("negate", r.subscript(&parser.ObjectParams{Object: minus.Expr, Params: n.Params}))
	}
	if items := r.itemsOf(n.Params.Items); len(items) == 2 && isMarker(items[0], markElement) {
		return call("tupleElement", r.expr(n.Object), r.expr(items[1]))
	}
	return call("arrayElement", r.expr(n.Object), r.only(n.Params.Items))
}

func (r *respelling) binary(n *parser.BinaryOperation) Expr {
	name := operators[n.Operation]
	switch {
	case n.Operation == "->":
		return &Lambda{Params: r.namesOf(r.itemsOf(n.LeftExpr)), Body: r.expr(n.RightExpr)}
	case n.Operation == "::":
		return r.transformed(n)
	case name == "":
		r.fail("the operator %s", n.Operation)
	case name == "and" || name == "or":
		return call(name, r.chain(n)...)
	case n.HasGlobal && n.HasNot:
		name = "globalNotIn"
	case n.HasGlobal:
		name = "globalIn"
	}
	switch right := n.RightExpr.(type) {
	case *parser.BinaryOperation:
		if right.Operation == "||" {
			return call(name, r.expr(n.LeftExpr), r.expr(right.LeftExpr), r.expr(right.RightExpr))
		}
	case *parser.FunctionExpr:
		if function := r.atomOf(right.Name).function; function == anyFunction || function == allFunction {
			if subquery, ok := r.only(right.Params).(*Subquery); ok {
				return &Quantified{Op: name, All: function == allFunction, Left: r.expr(n.LeftExpr), Query: subquery.Query}
			}
			r.fail("ANY or ALL without a query")
			return &Literal{}
		}
	}
	return call(name, r.expr(n.LeftExpr), r.expr(n.RightExpr))
}

// chain returns the operands of a AND b AND c, which the server keeps in one call.
func (r *respelling) chain(n *parser.BinaryOperation) []Expr {
	operands := []parser.Expr{n.RightExpr}
	for {
		left, ok := n.LeftExpr.(*parser.BinaryOperation)
		if !ok || left.Operation != n.Operation {
			break
		}
		operands, n = append(operands, left.RightExpr), left
	}
	operands = append(operands, n.LeftExpr)
	slices.Reverse(operands)
	return r.each(operands)
}

// transformed reads star :: marker :: operand.
func (r *respelling) transformed(n *parser.BinaryOperation) Expr {
	if left, ok := n.LeftExpr.(*parser.BinaryOperation); ok && left.Operation == "::" {
		if star, ok := r.expr(left.LeftExpr).(*Star); ok {
			star.Transforms = append(star.Transforms, r.transform(left.RightExpr, n.RightExpr))
			return star
		}
	}
	r.fail("a modifier of something other than a star")
	return &Literal{}
}

func (r *respelling) transform(marker, operand parser.Expr) Transform {
	var out Transform
	switch {
	case isMarker(marker, markExcept):
		if pattern, ok := r.atomOf(operand).expr.(*Literal); ok && pattern.Kind == String && pattern.SQL != "''" {
			return Transform{ExceptPattern: Unquote(pattern.SQL)}
		}
		return Transform{Except: r.namesOf(r.itemsOf(operand))}
	case isMarker(marker, markReplace):
		for _, item := range r.list(operand) {
			alias, ok := item.(*Alias)
			if !ok {
				r.fail("REPLACE without a name")
			}
			out.Replace = append(out.Replace, alias)
		}
		return out
	case isMarker(marker, markApply):
		switch function := r.expr(operand).(type) {
		case *Lambda:
			return Transform{Apply: function}
		case *Ident:
			return Transform{Apply: &Call{Name: r.nameOf(operand)}}
		case *Call:
			if !function.Bracketed {
				return Transform{Apply: &Call{Name: function.Name, Params: function.Args}}
			}
		}
	}
	r.fail("this modifier of a star")
	return out
}
