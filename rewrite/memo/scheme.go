package memo

import (
	"slices"
	"strconv"

	"shardwise/rewrite/catalog"
	"shardwise/rewrite/plan"
	"shardwise/rewrite/syntax"
)

// scheme is a way to find a row's shard. Equal expressions over other types are other schemes, as they hash differently.
type scheme struct {
	name string
	// expr is the sharding expression, in which Var i is part i of the key.
	expr  plan.Expr
	types []plan.Type
}

func (s *Search) scheme(expr plan.Expr, types []plan.Type) *scheme {
	name := plan.Printer{}.Expr(expr)
	for _, t := range types {
		name += " " + string(t)
	}
	if s.schemes[name] == nil {
		s.schemes[name] = &scheme{name, expr, types}
	}
	return s.schemes[name]
}

// ownScheme is for shuffles that need not meet a table. It is a common sharding key, so that they often can.
func (s *Search) ownScheme(t plan.Type) *scheme {
	if t = t.Base(); s.own[t] == nil {
		s.own[t] = s.scheme(plan.Fn("cityHash64", plan.Var(0)), []plan.Type{t})
	}
	return s.own[t]
}

// tableScheme returns a proved sharding key, and the names of its columns.
func (s *Search) tableScheme(table *catalog.Table) (*scheme, []string) {
	if !table.Sharding.Proved || slices.Contains(s.Unproved, table.Name) {
		return nil, nil
	}
	tree, err := syntax.ParseExpr(table.Sharding.Key)
	var names []string
	var types []plan.Type
	understood := err == nil
	var convert func(syntax.Expr) plan.Expr
	convert = func(e syntax.Expr) plan.Expr {
		switch e := e.(type) {
		case *syntax.Literal:
			return &plan.Const{Kind: plan.NumberConst, SQL: e.SQL}
		case *syntax.Call:
			return plan.Fn(e.Name, plan.Map(e.Args, convert)...)
		case *syntax.Ident:
			i := slices.IndexFunc(table.Columns, func(c catalog.Column) bool { return len(e.Parts) == 1 && c.Name == e.Parts[0] })
			if i < 0 || !plan.Type(table.Columns[i].Type).IsExact() {
				break
			}
			if !slices.Contains(names, e.Parts[0]) {
				names, types = append(names, e.Parts[0]), append(types, plan.Type(table.Columns[i].Type).Plain())
			}
			return plan.Var(slices.Index(names, e.Parts[0]))
		}
		understood = false
		return plan.Null
	}
	expr := convert(tree)
	if !understood || len(names) == 0 || plan.Volatile(expr) {
		return nil, nil
	}
	// A function that is NULL for NULL sees no difference between a type and its Nullable.
	if call, ok := expr.(*plan.Call); !ok || plan.FactsOf(call.Name)&plan.Strict != 0 && plan.All(call.Args, isAtom) {
		types = plan.Map(types, plan.Type.Base)
	}
	return s.scheme(expr, types), names
}

func isAtom(e plan.Expr) bool { _, call := e.(*plan.Call); return !call }

// bucket computes each row's shard as the Distributed engine does. A value that
// the key's type cannot hold matches no row of the table, so any shard will do.
func (s *Search) bucket(sc *scheme, cols []plan.Col) plan.Expr {
	key := plan.Transform(sc.expr, func(e plan.Expr) plan.Expr {
		part, ok := e.(plan.Var)
		if !ok {
			return e
		}
		value, wanted := plan.Expr(cols[part]), sc.types[part]
		if s.env.Type(value).Base() != wanted.Base() {
			return plan.Fn("accurateCastOrNull", value, plan.String(string(wanted.Base())))
		}
		return value
	})
	if _, hashed := plan.IsCall(key, "cityHash64", "sipHash64", "xxHash64", "intHash64"); !hashed {
		widen := "toUInt64"
		if t := s.env.Type(key).Base(); slices.Contains([]plan.Type{"Int8", "Int16", "Int32", "Date32"}, t) || t.IsEnum() {
			widen = "toUInt32"
		}
		key = plan.Fn(widen, key)
	}
	var shardOfSlot []plan.Expr
	for shard, weight := range s.env.Catalog.Weights {
		shardOfSlot = append(shardOfSlot, slices.Repeat([]plan.Expr{plan.Int(int64(shard))}, weight)...)
	}
	shard := plan.Fn("modulo", plan.Fn("ifNull", key, plan.Int(0)), plan.Int(int64(len(shardOfSlot))))
	if !plan.All(s.env.Catalog.Weights, func(weight int) bool { return weight == 1 }) {
		shard = plan.Fn("arrayElement", plan.Fn("array", shardOfSlot...), plan.Fn("plus", shard, plan.Int(1)))
	}
	return plan.Cast(shard, "UInt16")
}

func shardSite(shard int) string { return "shard " + strconv.Itoa(shard) }
