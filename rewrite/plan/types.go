package plan

import "strings"

// Type is a ClickHouse type, as the server spells it.
type Type string

func (t Type) unwrap(wrapper string) (Type, bool) {
	if inner, ok := strings.CutPrefix(string(t), wrapper+"("); ok {
		return Type(inner[:len(inner)-1]), true
	}
	return t, false
}

// Plain drops LowCardinality.
func (t Type) Plain() Type {
	t, _ = t.unwrap("LowCardinality")
	return t
}

// Base drops LowCardinality and Nullable.
func (t Type) Base() Type {
	t, _ = t.Plain().unwrap("Nullable")
	return t
}

// IsNullable reports whether the type is wrapped in Nullable.
func (t Type) IsNullable() bool { return t.Plain() != t.Base() }

func (t Type) is(prefixes ...string) bool {
	base := string(t.Base())
	for _, prefix := range prefixes {
		if strings.HasPrefix(base, prefix) {
			return true
		}
	}
	return false
}

// IsInteger reports whether values are whole numbers.
func (t Type) IsInteger() bool { return t.is("Int", "UInt") && !t.is("Interval") }

// IsUnsigned reports whether values are whole numbers without a sign.
func (t Type) IsUnsigned() bool { return t.is("UInt") }

// IsFloat reports whether values are floating-point numbers.
func (t Type) IsFloat() bool { return t.is("Float", "BFloat") }

// IsDecimal reports whether values are decimals.
func (t Type) IsDecimal() bool { return t.is("Decimal") }

// IsTemporal reports whether values are dates or times.
func (t Type) IsTemporal() bool { return t.is("Date") }

// IsString reports whether values are strings of bytes.
func (t Type) IsString() bool { return t.is("String", "FixedString") }

// IsEnum reports whether values are enums.
func (t Type) IsEnum() bool { return t.is("Enum") }

// IsTuple reports whether values are tuples.
func (t Type) IsTuple() bool { return t.is("Tuple(") }

// IsMixed reports whether values, or parts of them, may be of several types.
func (t Type) IsMixed() bool {
	return strings.Contains(string(t), "Variant(") || strings.Contains(string(t), "Dynamic")
}

// IsExact reports whether values are scalars that are equal only if they are the same.
func (t Type) IsExact() bool {
	return t.IsInteger() || t.IsDecimal() || t.IsTemporal() || t.IsString() || t.is("Enum", "UUID", "IPv", "Bool")
}

// MatchesByBytes reports whether a join may match other values than = does: NaN, -0, and tuples that hold a NULL.
func (t Type) MatchesByBytes() bool {
	return strings.Contains(string(t), "Float") || t.IsTuple() && strings.Contains(string(t.Base()), "Nullable(")
}

// HasState reports whether values hold aggregate states, which cannot cross an exchange.
func (t Type) HasState() bool { return t.StatesAsStrings() != t }

// CanBeNullable reports whether Nullable can wrap the type.
func (t Type) CanBeNullable() bool {
	return !t.is("Array(", "Map(", "Variant(", "Dynamic", "AggregateFunction(", "Nested(", "Ring", "Polygon", "Multi", "LineString") &&
		!strings.Contains(string(t), "SimpleAggregateFunction(")
}

// Nullable returns the type that toNullable gives.
func (t Type) Nullable() Type {
	nullable := "Nullable(" + t.Base() + ")"
	if t != t.Plain() {
		return "LowCardinality(" + nullable + ")"
	}
	return nullable
}

// SameValues reports whether "a = b" makes the two interchangeable in comparisons, sets and hashes of one type.
func (env *Env) SameValues(a, b Expr) bool {
	types := env.Types(a, b)
	x, y := types[0].Base(), types[1].Base()
	if x == y {
		return x.IsExact()
	}
	// UInt64 and a signed type have no common type, so joins refuse the pair or compare it in their own way.
	wide := func(t Type) bool { return t == "UInt64" || len(t) > len("UInt64") || t == "Int128" || t == "Int256" }
	return x.IsInteger() && y.IsInteger() && (x.IsUnsigned() == y.IsUnsigned() || !wide(x) && !wide(y))
}

// Joinable reports whether a pair has the common type that a key of a join needs.
func (env *Env) Joinable(key KeyPair) bool {
	types := env.Types(key.Left, key.Right)
	x, y := types[0], types[1]
	return env.SameValues(key.Left, key.Right) || x.Base() == y.Base() || x.IsDecimal() && y.IsDecimal() || x.IsTemporal() && y.IsTemporal()
}

// AsJoinCondition restates an equality whose sides have no common type, which a filter takes and a join does not.
// Integers are widened. Any other pair is hidden from the join, which then has no such key.
func (env *Env) AsJoinCondition(cond Expr) Expr {
	if _, ok := IsCall(cond, "and", "or"); ok {
		return MapOperands(cond, env.AsJoinCondition)
	}
	call, ok := IsCall(cond, "equals", "isNotDistinctFrom")
	if !ok || InLambda(call) || Reads(call.Args[0]).Empty() || Reads(call.Args[1]).Empty() || env.Joinable(KeyPair{call.Args[0], call.Args[1]}) {
		return cond
	}
	types := env.Types(call.Args...)
	if All(types, func(t Type) bool { return t.is("Int8", "Int16", "Int32", "Int64", "UInt64") }) {
		return call.With(Fn("toInt128", call.Args[0]), Fn("toInt128", call.Args[1]))
	}
	var common Type
	if err := Catch(func() { common = env.CommonType(types) }); err == nil && !common.IsMixed() {
		return cond
	}
	return Fn("toBool", cond)
}

// StatesAsStrings returns the type with String for each aggregate state in it.
func (t Type) StatesAsStrings() Type {
	const state = "AggregateFunction("
	text, out := string(t), ""
	for {
		before, after, found := strings.Cut(text, state)
		if !found {
			return Type(out + text)
		}
		if strings.HasSuffix(before, "Simple") {
			out, text = out+before+state, after
			continue
		}
		end := 0
		for depth := 1; depth > 0 && end < len(after); end++ {
			depth += strings.Count(after[end:end+1], "(") - strings.Count(after[end:end+1], ")")
		}
		out, text = out+before+"String", after[end:]
	}
}

// Resembles reports whether two types hold the same values, NULL aside.
func (t Type) Resembles(other Type) bool {
	plain := strings.NewReplacer("LowCardinality(", "", "Nullable(", "", ")", "", "Bool", "UInt8")
	return plain.Replace(string(t)) == plain.Replace(string(other))
}
