package rules

import (
	"math/big"
	"strings"
	"time"

	"shardwise/rewrite/plan"
	"shardwise/rewrite/syntax"
)

// domain is a kind of literal whose order is known here without asking a node.
type domain struct {
	holds   func(sql string) bool
	compare func(a, b string) int
}

var (
	integers = &domain{
		holds:   func(sql string) bool { return integer(sql) != nil },
		compare: func(a, b string) int { return integer(a).Cmp(integer(b)) },
	}
	texts = &domain{
		holds:   func(sql string) bool { return strings.HasPrefix(sql, "'") },
		compare: func(a, b string) int { return strings.Compare(syntax.Unquote(a), syntax.Unquote(b)) },
	}
	// A Date saturates outside these years, so that two different literals may name one day.
	dates = &domain{
		holds: func(sql string) bool {
			day, err := time.Parse("'2006-01-02'", sql)
			return err == nil && day.Year() > 1970 && day.Year() < 2149
		},
		compare: strings.Compare,
	}
)

// integer returns nil for any other literal. The server reads one that is too big for 64 bits as a float.
func integer(sql string) *big.Int {
	if n, ok := new(big.Int).SetString(sql, 10); ok && (n.IsInt64() || n.IsUint64()) {
		return n
	}
	return nil
}

// domainOf returns the literals that compare with a type's values as they do with each other, or nil.
func domainOf(t plan.Type) *domain {
	switch {
	case t.IsInteger():
		return integers
	case t.Base() == "String":
		return texts
	case t.Base() == "Date" || t.Base() == "Date32":
		return dates
	}
	return nil
}

// literal returns e if it is one of the domain's literals.
func (d *domain) literal(e plan.Expr) (*plan.Const, bool) {
	c, ok := e.(*plan.Const)
	return c, ok && d != nil && (c.Kind == plan.NumberConst || c.Kind == plan.StringConst) && d.holds(c.SQL)
}

// assume keeps the plan from literals whose order would get another verdict.
func (d *domain) assume(env *plan.Env, a, b *plan.Const, verdict func(order int) bool) {
	now := verdict(d.compare(a.SQL, b.SQL))
	env.Assume(func(v ...string) bool { return d.holds(v[0]) && d.holds(v[1]) && verdict(d.compare(v[0], v[1])) == now }, a, b)
}

// verdicts says of each comparison whether it is true, given the order of its sides.
var verdicts = map[string]func(order int) bool{
	"equals":          func(order int) bool { return order == 0 },
	"notEquals":       func(order int) bool { return order != 0 },
	"less":            func(order int) bool { return order < 0 },
	"lessOrEquals":    func(order int) bool { return order <= 0 },
	"greater":         func(order int) bool { return order > 0 },
	"greaterOrEquals": func(order int) bool { return order >= 0 },
}

// unwrapped sees through the functions that change only how a value is held.
func unwrapped(e plan.Expr) plan.Expr {
	if call, ok := plan.IsCall(e, "toNullable", "materialize", "toLowCardinality"); ok {
		return unwrapped(call.Args[0])
	}
	return e
}

// hasNoNulls is stricter than not being Nullable, as a Variant, a Dynamic or a SimpleAggregateFunction can hold NULL too.
func hasNoNulls(t plan.Type) bool { return !t.IsNullable() && (t.IsExact() || t.IsFloat()) }
