package plan

import (
	"strconv"
	"strings"

	"shardwise/rewrite/syntax"
)

// Printer writes expressions as SQL.
type Printer struct {
	Column   func(Col) string
	Subquery func(*Subquery) string
	// Const may be nil, to print each constant as it was written.
	Const func(*Const) string
}

var infix = map[string]string{
	"equals": "=", "notEquals": "!=", "less": "<", "greater": ">", "lessOrEquals": "<=", "greaterOrEquals": ">=",
	"plus": "+", "minus": "-", "multiply": "*", "divide": "/", "modulo": "%",
	"and": "AND", "or": "OR", "in": "IN", "notIn": "NOT IN", "like": "LIKE", "notLike": "NOT LIKE",
}

// Expr returns SQL that can stand as any operand.
func (p Printer) Expr(e Expr) string {
	var out strings.Builder
	p.write(&out, e)
	return out.String()
}

// List returns expressions with commas between them.
func (p Printer) List(exprs []Expr) string { return strings.Join(Map(exprs, p.Expr), ", ") }

func (p Printer) write(out *strings.Builder, e Expr) {
	switch e := e.(type) {
	case Col:
		out.WriteString(p.Column(e))
	case Var:
		out.WriteString("_v" + strconv.Itoa(int(e)))
	case *Subquery:
		out.WriteString(p.Subquery(e))
	case *Const:
		if p.Const != nil {
			out.WriteString(p.Const(e))
		} else {
			out.WriteString(e.SQL)
		}
	case *Lambda:
		p.group(out, "(", Map(e.Params, func(v Var) Expr { return v }), ", ", ") -> ")
		p.write(out, e.Body)
	case *Call:
		p.call(out, e)
	}
}

func (p Printer) call(out *strings.Builder, call *Call) {
	operator, n := infix[call.Name], len(call.Args)
	switch {
	case operator != "" && (n == 2 || n > 2 && (call.Name == "and" || call.Name == "or")):
		p.group(out, "(", call.Args, " "+operator+" ", ")")
		return
	// A bracketed list of literals is one node for the server's parser, however long it is.
	case call.Name == "tuple" && n > 1 && All(call.Args, isLiteral):
		p.group(out, "(", call.Args, ", ", ")")
		return
	case call.Name == "array":
		p.group(out, "[", call.Args, ", ", "]")
		return
	}
	out.WriteString(functionName(call.Name))
	if call.Params != nil {
		p.group(out, "(", call.Params, ", ", ")")
	}
	p.group(out, "(", call.Args, ", ", ")")
	if call.Nulls != "" {
		out.WriteString(" " + call.Nulls)
	}
}

func isLiteral(e Expr) bool {
	if list, ok := IsCall(e, "tuple"); ok {
		return All(list.Args, isLiteral)
	}
	_, ok := e.(*Const)
	return ok
}

func functionName(name string) string {
	word := func(r rune) bool { return r == '_' || r >= '0' && r <= '9' || r|0x20 >= 'a' && r|0x20 <= 'z' }
	if All([]rune(name), word) {
		return name
	}
	return syntax.QuoteIdent(name)
}

func (p Printer) group(out *strings.Builder, open string, exprs []Expr, separator, closing string) {
	out.WriteString(open)
	for i, e := range exprs {
		if i > 0 {
			out.WriteString(separator)
		}
		p.write(out, e)
	}
	out.WriteString(closing)
}
