package bind

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"shardwise/rewrite/plan"
	"shardwise/rewrite/syntax"
)

// finish gives an expression the dialect's meaning. It runs last, once its columns have their final types.
func (s *scope) finish(e plan.Expr) plan.Expr {
	if !s.ansi || e == nil {
		return e
	}
	return plan.Transform(e, func(part plan.Expr) plan.Expr {
		if call, ok := part.(*plan.Call); ok && !plan.InLambda(call) {
			return s.standard(call)
		}
		return part
	})
}

// finishCond is finish for a condition, where unknown and false come to the same and IN can stay as it is.
func (s *scope) finishCond(e plan.Expr) []plan.Expr {
	var finish func(plan.Expr) plan.Expr
	finish = func(e plan.Expr) plan.Expr {
		if _, ok := plan.IsCall(e, "and", "or"); ok {
			return plan.MapOperands(e, finish)
		}
		if _, ok := plan.IsCall(e, "in"); ok && s.ansi {
			return s.comparableIn(plan.MapOperands(e, s.finish).(*plan.Call))
		}
		return s.finish(e)
	}
	return slices.Concat(plan.Map(plan.Map(plan.Conjuncts(e), finish), plan.Conjuncts)...)
}

func (s *scope) standard(call *plan.Call) plan.Expr {
	switch call.Name {
	case "divide":
		return plan.Fn("divide", s.asFloat(call.Args[0]), nonZero(s.asFloat(call.Args[1])))
	case "modulo", "intDiv":
		return call.With(call.Args[0], nonZero(call.Args[1]))
	case "minus":
		if len(call.Args) == 2 && plan.All(s.env.Types(call.Args...), isDay) {
			return plan.Fn("dateDiff", plan.String("day"), call.Args[1], call.Args[0])
		}
		return s.exactArithmetic(call)
	case "plus", "multiply":
		return s.exactArithmetic(call)
	case "toDate":
		if len(call.Args) == 1 && s.needsWideDate(call.Args[0]) {
			return call.Named("toDate32")
		}
	case "CAST":
		if name, ok := call.Args[len(call.Args)-1].(*plan.Const); ok && strings.EqualFold(name.SQL, "'date'") && s.needsWideDate(call.Args[0]) {
			return plan.Fn("toDate32", call.Args[0])
		}
		return s.castKeepingNull(call)
	case "length", "substring", "upper", "lower", "position":
		if len(call.Args) > 0 && s.env.Type(call.Args[0]).Base() == "String" {
			return fromPositionZero(call.Named(call.Name + "UTF8"))
		}
	case "equals":
		// A join would take a row with a NULL for equal to itself.
		if row, ok := plan.IsCall(call.Args[0], "tuple"); ok && len(row.Args) > 0 && isRow(call.Args[1], len(row.Args)) {
			return rowsEqual(row.Args, call.Args[1].(*plan.Call).Args)
		}
	case "caseWithExpression":
		return s.mixedNumbers(s.caseByEquality(call))
	case "round":
		return s.roundAwayFromZero(call)
	case "in", "notIn":
		return s.threeValuedIn(s.comparableIn(call))
	case "if", "multiIf", "coalesce", "ifNull", "least", "greatest":
		return s.mixedNumbers(call)
	}
	return call
}

// fromPositionZero lets a substring start just before the first character, which the server refuses.
func fromPositionZero(call *plan.Call) *plan.Call {
	if call.Name != "substringUTF8" || len(call.Args) < 2 || neverZero(call.Args[1]) {
		return call
	}
	args, early := slices.Clone(call.Args), plan.Fn("equals", call.Args[1], plan.Int(0))
	args[1] = plan.Fn("plus", args[1], early)
	if len(args) == 3 {
		args[2] = plan.Fn("minus", args[2], plan.Fn("and", early, plan.Fn("greater", args[2], plan.Int(0))))
	}
	return call.With(args...)
}

func isDay(t plan.Type) bool { return t.Base() == "Date" || t.Base() == "Date32" }

// needsWideDate reports whether a value may lie outside the years of Date, which would move it there without a word.
func (s *scope) needsWideDate(e plan.Expr) bool {
	literal, ok := e.(*plan.Const)
	if !ok || literal.Kind != plan.StringConst {
		t := s.env.Type(e).Base()
		return t == "Date32" || t == "String" || strings.HasPrefix(string(t), "DateTime64")
	}
	outside := func(sql string) bool { return sql < "'1970" || sql >= "'2149" }
	s.env.Assume(func(values ...string) bool { return outside(values[0]) == outside(literal.SQL) }, literal)
	return outside(literal.SQL)
}

// caseByEquality keeps CASE x WHEN y from taking NULL for equal to NULL.
func (s *scope) caseByEquality(call *plan.Call) *plan.Call {
	branches := slices.Clone(call.Args[1:])
	nullable := false
	for i := 0; i+1 < len(branches); i += 2 {
		nullable = nullable || s.env.Type(branches[i]).IsNullable()
		branches[i] = plan.Fn("equals", call.Args[0], branches[i])
	}
	if !nullable {
		return call
	}
	return plan.Fn("multiIf", branches...)
}

func neverZero(e plan.Expr) bool {
	literal, ok := e.(*plan.Const)
	if !ok || literal.Slot != 0 {
		return false
	}
	value, err := strconv.ParseFloat(literal.SQL, 64)
	return err == nil && value != 0
}

func nonZero(divisor plan.Expr) plan.Expr {
	if neverZero(divisor) {
		return divisor
	}
	return plan.Fn("nullIf", divisor, plan.Int(0))
}

func (s *scope) asFloat(e plan.Expr) plan.Expr {
	if s.env.Type(e).IsDecimal() {
		return plan.Fn("toFloat64", e)
	}
	return e
}

// exactArithmetic reads 0.1 as a decimal unless it meets a float, and widens decimals that a product would overflow.
func (s *scope) exactArithmetic(call *plan.Call) plan.Expr {
	args := plan.Map(call.Args, s.exactLiteral)
	types := s.env.Types(args...)
	if slices.ContainsFunc(types, plan.Type.IsFloat) || !slices.ContainsFunc(types, plan.Type.IsDecimal) {
		return call
	}
	if !plan.All(types, func(t plan.Type) bool { return t.IsDecimal() || t.IsInteger() }) {
		return call
	}
	if call.Name == "multiply" {
		digits := precision(types[0]) + precision(types[1])
		i := slices.IndexFunc(types, plan.Type.IsDecimal)
		if _, scale, _ := strings.Cut(string(types[i].Base()), ", "); max(precision(types[0]), precision(types[1])) <= 18 && digits > 9 {
			widened := "toDecimal64"
			if digits > 18 && plan.All(types, plan.Type.IsDecimal) {
				widened = "toDecimal128"
			}
			args[i] = plan.Fn(widened, args[i], &plan.Const{Kind: plan.NumberConst, SQL: strings.TrimSuffix(scale, ")")})
		}
	}
	return call.With(args...)
}

func precision(t plan.Type) int {
	digits, _, _ := strings.Cut(strings.TrimPrefix(string(t.Base()), "Decimal("), ",")
	if n, err := strconv.Atoi(digits); err == nil {
		return n
	}
	return 10
}

func (s *scope) exactLiteral(e plan.Expr) plan.Expr {
	literal, ok := e.(*plan.Const)
	if !ok || literal.Kind != plan.NumberConst || strings.ContainsAny(literal.SQL, "en") || len(literal.SQL) > 18 {
		return e
	}
	whole, fraction, ok := strings.Cut(literal.SQL, ".")
	if !ok {
		return e
	}
	s.env.Pin(literal)
	return plan.Cast(plan.String(strings.TrimSuffix(literal.SQL, ".")), plan.Type("Decimal("+strconv.Itoa(len(whole+fraction))+", "+strconv.Itoa(len(fraction))+")"))
}

func (s *scope) castKeepingNull(call *plan.Call) plan.Expr {
	name, ok := call.Args[len(call.Args)-1].(*plan.Const)
	if !ok || name.Kind != plan.StringConst || !s.env.Type(call.Args[0]).IsNullable() {
		return call
	}
	if target := plan.Type(syntax.Unquote(name.SQL)); target.CanBeNullable() {
		return plan.Cast(call.Args[0], target.Nullable())
	}
	return call
}

// roundAwayFromZero replaces the server's rounding of floats, which takes a half to the even neighbour.
func (s *scope) roundAwayFromZero(call *plan.Call) plan.Expr {
	places := 0
	if len(call.Args) == 2 {
		literal, ok := call.Args[1].(*plan.Const)
		if !ok {
			return call
		}
		var err error
		if places, err = strconv.Atoi(literal.SQL); err != nil || places < 0 || places > 15 {
			return call
		}
	}
	value := call.Args[0]
	if !s.env.Type(value).IsFloat() {
		return call
	}
	scale, half := plan.Int(int64(math.Pow10(places))), &plan.Const{Kind: plan.NumberConst, SQL: "0.5"}
	shifted := plan.Fn("plus", plan.Fn("multiply", value, scale), plan.Fn("multiply", plan.Fn("sign", value), half))
	return plan.Fn("divide", plan.Fn("trunc", shifted), scale)
}

// mixedNumbers gives a common type to the numbers that a choice is between, where the server has none.
func (s *scope) mixedNumbers(call *plan.Call) plan.Expr {
	types := s.env.Types(call.Args...)
	if !slices.ContainsFunc(types, plan.Type.IsDecimal) {
		args, wide := slices.Clone(call.Args), widerThanServers(types)
		for i, t := range types {
			if wide != "" && isLong(t) {
				args[i] = plan.Fn("to"+string(wide), args[i])
			}
		}
		return call.With(args...)
	}
	if exact := plan.Map(call.Args, s.exactLiteral); !slices.ContainsFunc(s.env.Types(exact...), plan.Type.IsFloat) {
		return call.With(s.atOneScale(exact)...)
	}
	return call.With(plan.Map(call.Args, s.asFloat)...)
}

// atOneScale gives the decimals among the values one type, as the server cannot always choose between different scales.
func (s *scope) atOneScale(values []plan.Expr) []plan.Expr {
	types := s.env.Types(values...)
	decimals, _ := plan.Partition(plan.Map(types, plan.Type.Base), plan.Type.IsDecimal)
	common := s.env.CommonType(decimals)
	for i, t := range types {
		switch {
		case !t.IsDecimal():
		case t.IsNullable():
			values[i] = s.env.Convert(values[i], common.Nullable())
		default:
			values[i] = s.env.Convert(values[i], common)
		}
	}
	return values
}

// commonType is the server's, except that standard SQL has one for any numbers.
func (s *scope) commonType(types []plan.Type) plan.Type {
	wide := widerThanServers(types)
	switch {
	case !s.ansi || wide == "":
		return s.env.CommonType(types)
	case slices.ContainsFunc(types, plan.Type.IsNullable):
		return wide.Nullable()
	}
	return wide
}

// widerThanServers returns a type for numbers that the server would keep apart in a Variant, or nothing.
func widerThanServers(types []plan.Type) plan.Type {
	has := func(test func(plan.Type) bool) bool { return slices.ContainsFunc(types, test) }
	switch {
	case has(plan.Type.IsFloat) && (has(plan.Type.IsDecimal) || has(isLong)):
		return "Float64"
	case has(func(t plan.Type) bool { return t.Base() == "UInt64" }) && has(func(t plan.Type) bool { return t.IsInteger() && !t.IsUnsigned() }):
		return "Int128"
	}
	return ""
}

func isLong(t plan.Type) bool {
	return t.Base() == "UInt64" || t.Base() == "Int64" || t.Base() == "Int128"
}

// standardAggregate takes statistics of decimals as floats, and makes those of too few rows NULL instead of NaN.
func (s *scope) standardAggregate(call *plan.Call) (_ *plan.Call, nanIsNull bool) {
	switch base, _, _ := plan.FactsOfAggregate(call); base {
	case "varPop", "varSamp", "stddevPop", "stddevSamp", "covarPop", "covarSamp", "corr":
		return call.With(plan.Map(call.Args, s.asFloat)...), true
	}
	return call, false
}
