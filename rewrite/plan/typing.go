package plan

import (
	"fmt"
	"slices"
	"strings"

	"shardwise/rewrite/syntax"
)

// Type returns an expression's type.
func (env *Env) Type(e Expr) Type {
	if t := env.obviousType(e); t != "" {
		return t
	}
	return env.Types(e)[0]
}

// Types returns the types of expressions. The server is asked for all but the obvious, once for all of them.
func (env *Env) Types(exprs ...Expr) []Type {
	types, err := env.TryTypes(exprs...)
	if err != nil {
		Fail(err)
	}
	return types
}

// TryTypes is Types for expressions that the server may refuse.
func (env *Env) TryTypes(exprs ...Expr) ([]Type, error) {
	types := Map(exprs, env.obviousType)
	if !slices.Contains(types, "") {
		return types, nil
	}
	if err := env.typeColumns(exprs); err != nil {
		return nil, err
	}
	var asked []string
	probes := make([]string, len(exprs))
	for i, e := range exprs {
		if types[i] = env.obviousType(e); types[i] == "" {
			probes[i] = env.probe(e)
			if env.types[probes[i]] == "" && !slices.Contains(asked, probes[i]) {
				asked = append(asked, probes[i])
			}
		}
	}
	if len(asked) > 0 {
		answers, err := env.Describe(selectEach(asked))
		if err != nil {
			return nil, err
		}
		for i, probe := range asked {
			env.types[probe] = answers[i]
		}
	}
	for i, probe := range probes {
		if probe != "" {
			types[i] = env.types[probe]
		}
	}
	return types, nil
}

func selectEach(items []string) string {
	labelled := make([]string, len(items))
	for i, item := range items {
		labelled[i] = fmt.Sprintf("%s AS _%d", item, i)
	}
	return "SELECT " + strings.Join(labelled, ", ")
}

// typeColumns types every column that the expressions name.
func (env *Env) typeColumns(exprs []Expr) error {
	var untyped []Col
	note := func(col Col) {
		if env.obviousType(col) == "" && !slices.Contains(untyped, col) {
			untyped = append(untyped, col)
		}
	}
	for _, e := range exprs {
		Contains(e, func(part Expr) bool {
			switch part := part.(type) {
			case Col:
				note(part)
			case *Subquery:
				for _, col := range part.Cols {
					note(col)
				}
			}
			return false
		})
	}
	types, err := env.TryTypes(Map(untyped, func(col Col) Expr { return env.columns[col].def })...)
	for i, t := range types {
		env.columns[untyped[i]].typ = t
	}
	return err
}

// obviousType returns a type that needs no server, or nothing.
func (env *Env) obviousType(e Expr) Type {
	switch e := e.(type) {
	case Col:
		info := &env.columns[e]
		if info.typ == "" {
			info.typ = env.obviousType(info.def)
		}
		return info.typ
	case *Const:
		if e.Kind == StringConst {
			return "String"
		}
	case *Call:
		switch e.Name {
		case "count", "countIf", "grouping":
			return "UInt64"
		case "toNullable":
			if t := env.obviousType(e.Args[0]); t != "" {
				return t.Nullable()
			}
		}
	}
	return ""
}

func sample(t Type) string {
	return "materialize(defaultValueOfTypeName(" + syntax.QuoteString(string(t)) + "))"
}

// probe prints an expression over made-up values of its columns' types.
func (env *Env) probe(e Expr) string {
	if call, ok := IsCall(e, overAnyWindow); ok {
		return env.probe(call.Args[0]) + " OVER (ORDER BY materialize(1))"
	}
	value := func(col Col) string { return sample(env.obviousType(col)) }
	return Printer{Column: value, Subquery: func(sub *Subquery) string {
		items := Map(sub.Cols, value)
		switch sub.Kind {
		case Exists:
			return "materialize(1)"
		case Set:
			return "(" + selectEach(items) + ")"
		}
		for i, name := range sub.Names {
			items[i] += " AS " + syntax.QuoteIdent(name)
		}
		return "materialize((SELECT " + strings.Join(items, ", ") + "))"
	}}.Expr(e)
}

// overAnyWindow marks the definition of a window function's column.
const overAnyWindow = "over"

// DefineWindow makes a column for a window function.
func (env *Env) DefineWindow(call *Call) Col {
	return env.add(columnInfo{name: call.Name, def: Fn(overAnyWindow, call)})
}

// CommonType returns the type that UNION gives values of the given types.
func (env *Env) CommonType(types []Type) Type {
	first := types[0]
	switch {
	case All(types, func(t Type) bool { return t == first }):
		return first
	case All(types, func(t Type) bool { return t == t.Plain() && t.Base() == first.Base() }):
		return first.Nullable()
	}
	sql := strings.Join(Map(types, func(t Type) string { return selectEach([]string{sample(t)}) }), " UNION ALL ")
	if env.types[sql] == "" {
		answers, err := env.Describe(sql)
		if err != nil {
			Fail(err)
		}
		env.types[sql] = answers[0]
	}
	return env.types[sql]
}

// Convert returns e as the given type.
func (env *Env) Convert(e Expr, to Type) Expr {
	switch from := env.Type(e); to {
	case from:
		return e
	case from.Nullable():
		return Fn("toNullable", e)
	}
	return Cast(e, to)
}
