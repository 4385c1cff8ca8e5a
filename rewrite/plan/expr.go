// Package plan is the algebra that every later step works on: immutable
// operators over column ids, and the properties that follow from them.
//
// A column has one type wherever it is seen. An outer join always pads with the
// type's default, so the binder makes a column Nullable beneath the join if it
// must be padded with NULL. The same holds for the keys of grouping sets.
package plan

import (
	"slices"
	"strconv"

	"shardwise/rewrite/syntax"
)

// Expr is a scalar expression: a Col, *Const, *Call, *Lambda, Var or *Subquery.
type Expr interface{ isExpr() }

// Col identifies a column within one query. Ids start at 1.
type Col int32

// ConstKind is the kind of a Const.
type ConstKind int

// The kinds of constant.
const (
	NullConst ConstKind = iota
	BoolConst
	NumberConst
	StringConst
	// ParamConst is a query parameter, whose value only the nodes read.
	ParamConst
	// ClockConst is the query's start, in nanoseconds since 1970.
	ClockConst
	// ListConst is a Route's List.
	ListConst
)

// Const is a literal. One with a Slot stands for any literal of its type when the
// plan is reused, so code that acts on its value must call Env.Pin.
type Const struct {
	Kind ConstKind
	SQL  string
	Slot int
}

// Call applies a function, or an aggregate if Aggregate is set.
type Call struct {
	Name      string
	Params    []Expr
	Args      []Expr
	Aggregate bool
	// Nulls is "RESPECT NULLS", "IGNORE NULLS" or empty.
	Nulls string
}

// Lambda is a function argument.
type Lambda struct {
	Params []Var
	Body   Expr
}

// Var is a lambda's parameter, numbered from the outermost lambda inwards.
type Var int

// SubqueryKind is the use to which a subquery is put.
type SubqueryKind int

// The uses of a subquery.
const (
	Scalar SubqueryKind = iota
	// Set is the right side of IN.
	Set
	Exists
)

// Subquery is a query inside an expression. It is correlated if Plan reads columns that it does not produce.
type Subquery struct {
	Kind SubqueryKind
	Plan Node
	// Cols are the result's columns. Names label them where a scalar is a tuple.
	Cols  []Col
	Names []string
}

func (Col) isExpr()       {}
func (*Const) isExpr()    {}
func (*Call) isExpr()     {}
func (*Lambda) isExpr()   {}
func (Var) isExpr()       {}
func (*Subquery) isExpr() {}

// Constants that the planner itself writes.
var (
	True  = Int(1)
	False = Int(0)
	Null  = &Const{Kind: NullConst, SQL: "NULL"}
	Clock = &Const{Kind: ClockConst, SQL: "1700000000000000000"}
)

// Int returns an integer literal.
func Int(n int64) *Const { return &Const{Kind: NumberConst, SQL: strconv.FormatInt(n, 10)} }

// String returns a string literal.
func String(s string) *Const { return &Const{Kind: StringConst, SQL: syntax.QuoteString(s)} }

// Fn calls an ordinary function.
func Fn(name string, args ...Expr) *Call { return &Call{Name: name, Args: args} }

// Agg calls an aggregate function.
func Agg(name string, args ...Expr) *Call { return &Call{Name: name, Args: args, Aggregate: true} }

// Cast converts to exactly the given type; plain CAST would obey cast_keep_nullable.
func Cast(e Expr, to Type) *Call { return Fn("_CAST", e, String(string(to))) }

// With returns the same function over other arguments.
func (c *Call) With(args ...Expr) *Call {
	call := *c
	call.Args = args
	return &call
}

// Named returns another function over the same arguments.
func (c *Call) Named(name string) *Call {
	call := *c
	call.Name = name
	return &call
}

// IsCall returns e if it calls one of the named functions.
func IsCall(e Expr, names ...string) (*Call, bool) {
	call, ok := e.(*Call)
	return call, ok && slices.Contains(names, call.Name)
}

// Tuple returns the one expression, or a tuple of several.
func Tuple(items []Expr) Expr {
	if len(items) == 1 {
		return items[0]
	}
	return Fn("tuple", items...)
}

// Exprs returns columns as expressions.
func Exprs(cols []Col) []Expr {
	return Map(cols, func(c Col) Expr { return c })
}

// Map applies f to each item.
func Map[T, U any](items []T, f func(T) U) []U {
	if items == nil {
		return nil
	}
	mapped := make([]U, len(items))
	for i, item := range items {
		mapped[i] = f(item)
	}
	return mapped
}

// Partition splits items into those that pass the test and the rest.
func Partition[T any](items []T, test func(T) bool) (pass, fail []T) {
	for _, item := range items {
		if test(item) {
			pass = append(pass, item)
		} else {
			fail = append(fail, item)
		}
	}
	return pass, fail
}

// Equal reports whether two expressions are written alike.
func Equal(a, b Expr) bool {
	if a == b {
		return true
	}
	switch a := a.(type) {
	case *Const:
		b, ok := b.(*Const)
		return ok && *a == *b
	case *Call:
		b, ok := b.(*Call)
		return ok && a.Name == b.Name && a.Nulls == b.Nulls &&
			slices.EqualFunc(a.Args, b.Args, Equal) && slices.EqualFunc(a.Params, b.Params, Equal)
	case *Lambda:
		b, ok := b.(*Lambda)
		return ok && slices.Equal(a.Params, b.Params) && Equal(a.Body, b.Body)
	case *Subquery:
		b, ok := b.(*Subquery)
		return ok && a.Kind == b.Kind && a.Plan == b.Plan && slices.Equal(a.Cols, b.Cols)
	}
	return false
}

// Has reports whether the list holds an expression equal to e.
func Has(list []Expr, e Expr) bool {
	return slices.ContainsFunc(list, func(item Expr) bool { return Equal(item, e) })
}

// Unique drops repeated expressions.
func Unique(list []Expr) []Expr {
	var kept []Expr
	for _, e := range list {
		if !Has(kept, e) {
			kept = append(kept, e)
		}
	}
	return kept
}

// Conjuncts flattens nested ANDs.
func Conjuncts(e Expr) []Expr { return operands("and", e) }

// Disjuncts flattens nested ORs.
func Disjuncts(e Expr) []Expr { return operands("or", e) }

func operands(name string, e Expr) []Expr {
	if e == nil {
		return nil
	}
	call, ok := IsCall(e, name)
	if !ok {
		return []Expr{e}
	}
	var flat []Expr
	for _, arg := range call.Args {
		flat = append(flat, operands(name, arg)...)
	}
	return flat
}

// And joins conditions. Its truth is theirs, but its type may not be a boolean's.
func And(terms ...Expr) Expr { return connect("and", terms, True) }

// Or joins alternatives, as And does conditions.
func Or(terms ...Expr) Expr { return connect("or", terms, False) }

func connect(name string, terms []Expr, empty Expr) Expr {
	switch len(terms) {
	case 0:
		return empty
	case 1:
		return terms[0]
	}
	return Fn(name, terms...)
}

// Equality returns the two columns of "a = b".
func Equality(e Expr) (a, b Col, ok bool) {
	call, ok := IsCall(e, "equals")
	if !ok {
		return 0, 0, false
	}
	a, okA := call.Args[0].(Col)
	b, okB := call.Args[1].(Col)
	return a, b, okA && okB
}

// Underlying sees through toNullable, which changes no value.
func Underlying(e Expr) Expr {
	if call, ok := IsCall(e, "toNullable"); ok {
		return Underlying(call.Args[0])
	}
	return e
}
