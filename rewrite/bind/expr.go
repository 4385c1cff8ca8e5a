package bind

import (
	"regexp"
	"slices"
	"strings"

	"shardwise/internal/exception"
	"shardwise/rewrite/plan"
	"shardwise/rewrite/syntax"
)

var constKinds = map[syntax.LiteralKind]plan.ConstKind{
	syntax.Null: plan.NullConst, syntax.Bool: plan.BoolConst, syntax.Number: plan.NumberConst, syntax.String: plan.StringConst,
}

// bareFunctions may be called without parentheses.
var bareFunctions = []string{"current_date", "current_timestamp", "localtimestamp", "current_user", "current_database", "now", "today", "curdate"}

// expr binds an expression, or returns nil for nil. Aggregates, windows and
// arrayJoin stay in it until the SELECT lifts them into operators.
func (s *scope) expr(e syntax.Expr) plan.Expr {
	s.expand(1)
	switch e := e.(type) {
	case nil:
		return nil
	case *syntax.Ident:
		if len(e.Parts) == 1 && slices.Contains(bareFunctions, strings.ToLower(e.Parts[0])) && s.resolve(e.Parts) == nil {
			return s.call(&syntax.Call{Name: e.Parts[0]})
		}
		return s.mustResolve(e.Parts)
	case *syntax.Literal:
		return &plan.Const{Kind: constKinds[e.Kind], SQL: e.SQL, Slot: e.Slot}
	case *syntax.Param:
		if argument, ok := s.parameters[e.Name]; ok {
			return plan.Cast(argument, plan.Type(e.Type))
		}
		return &plan.Const{Kind: plan.ParamConst, SQL: "{" + e.Name + ":" + e.Type + "}"}
	case *syntax.Alias:
		if name := s.key(e.Name); s.aliases[name] == e.Expr {
			return s.expandAlias(name, e.Expr)
		}
		s.resolving = append(s.resolving, s.key(e.Name))
		defer func() { s.resolving = s.resolving[:len(s.resolving)-1] }()
		return s.expr(e.Expr)
	case *syntax.Lambda:
		return s.lambda(e)
	case *syntax.Subquery:
		return s.repeatable(e.Query, plan.Scalar)
	case *syntax.Quantified:
		return s.quantified(e)
	case *syntax.Call:
		return s.call(e)
	}
	plan.Refuse("* stands where one value is needed")
	return nil
}

// list binds arguments or keys, expanding each * among them.
func (s *scope) list(exprs []syntax.Expr) []plan.Expr {
	var bound []plan.Expr
	for _, e := range exprs {
		if star, ok := e.(*syntax.Star); ok {
			bound = append(bound, relation{columns: s.star(star)}.exprs()...)
		} else {
			bound = append(bound, s.expr(e))
		}
	}
	return bound
}

func (s *scope) lambda(lambda *syntax.Lambda) plan.Expr {
	vars := plan.Map(lambda.Params, func(string) plan.Var { s.vars++; return plan.Var(s.vars) })
	body := s.inline(lambda, plan.Map(vars, func(v plan.Var) plan.Expr { return v }))
	s.vars -= len(vars)
	return &plan.Lambda{Params: vars, Body: body}
}

// inline binds a lambda's body with its parameters standing for args.
func (s *scope) inline(lambda *syntax.Lambda, args []plan.Expr) plan.Expr {
	defer s.nest()()
	if len(args) != len(lambda.Params) {
		fail(exception.BadArguments, "The function of (%s) got another number of arguments", strings.Join(lambda.Params, ", "))
	}
	params := map[string]plan.Expr{}
	for i, name := range lambda.Params {
		params[name] = args[i]
	}
	s.lambdas = append(s.lambdas, params)
	body := s.expr(lambda.Body)
	s.lambdas = s.lambdas[:len(s.lambdas)-1]
	s.expand(size(body))
	return body
}

// definedFunction finds a lambda that has an alias, or a SQL UDF.
func (s *scope) definedFunction(name string) *syntax.Lambda {
	for at := s; at != nil; at = at.parent {
		if lambda, ok := at.aliases[name].(*syntax.Lambda); ok {
			return lambda
		}
	}
	definition, ok := s.env.Catalog.Functions[name]
	if !ok {
		return nil
	}
	lambda, ok := must(syntax.ParseExpr(definition)).(*syntax.Lambda)
	if !ok {
		plan.Refuse("the function %s is not a lambda", name)
	}
	return lambda
}

var inFunctions = map[string]string{
	"in": "in", "globalIn": "in", "notIn": "notIn", "globalNotIn": "notIn",
	"nullIn": "nullIn", "globalNullIn": "nullIn", "notNullIn": "notNullIn", "globalNotNullIn": "notNullIn",
}

func (s *scope) call(call *syntax.Call) plan.Expr {
	if lambda := s.definedFunction(call.Name); lambda != nil {
		return s.inline(lambda, s.list(call.Args))
	}
	name, aggregate := s.canonical(call)
	switch {
	case inFunctions[name] != "" && len(call.Args) == 2:
		return s.in(inFunctions[name], call.Args[0], call.Args[1])
	case name == "exists":
		if sub, ok := call.Args[0].(*syntax.Subquery); ok {
			return s.repeatable(sub.Query, plan.Exists)
		}
	case name == "untuple":
		plan.Refuse("it calls untuple")
	case strings.HasPrefix(name, "getSetting") && len(call.Args) > 0 && !s.namesSteadySetting(call.Args[0]):
		plan.Refuse("it reads a setting, which may be another in a stage")
	}
	args := call.Args
	if strings.HasPrefix(name, "count") && aggregate && len(args) > 0 {
		if star, ok := args[0].(*syntax.Star); ok && star.Qualifier == nil && star.Pattern == "" && star.Columns == nil {
			args = args[1:]
		}
	}
	bound := &plan.Call{Name: name, Params: s.list(call.Params), Aggregate: aggregate, Nulls: call.Nulls}
	if table, ok := s.tableArgument(name, args); ok {
		bound.Args, args = []plan.Expr{table}, args[1:]
	}
	bound.Args = append(bound.Args, s.list(args)...)
	if s.showsNames(bound) {
		plan.Refuse("%s shows the names of its arguments", name)
	}
	if call.Over != nil {
		return s.over(bound, call.Over)
	}
	return s.oneValueAQuery(bound)
}

var namelessFormat = regexp.MustCompile(`^'(?i:CSV|TSV|TabSeparated|TSVRaw|TabSeparatedRaw|RowBinary|Values|JSONCompactEachRow)'$`)

// showsNames reports whether a call's value may hold its arguments' names, which are others in a stage.
func (s *scope) showsNames(call *plan.Call) bool {
	if strings.HasPrefix(call.Name, "formatRow") && len(call.Args) > 0 {
		format, literal := call.Args[0].(*plan.Const)
		return !literal || format.Slot != 0 || !namelessFormat.MatchString(format.SQL)
	}
	return call.Name == "tuple" && !plan.Constant(call) && IsOn(s.options.Settings["enable_named_columns_in_function_tuple"])
}

func (s *scope) namesSteadySetting(e syntax.Expr) bool {
	name, ok := e.(*syntax.Literal)
	return ok && name.Kind == syntax.String && name.Slot == 0 && s.options.Steady != nil && s.options.Steady(syntax.Unquote(name.SQL))
}

// canonical returns the one spelling of a function, and whether it is an aggregate.
func (s *scope) canonical(call *syntax.Call) (string, bool) {
	name := call.Name
	if call.Distinct {
		name += "Distinct"
	}
	if strings.EqualFold(name, "grouping") {
		return "grouping", true
	}
	builtin := func(name string) (string, bool, bool) {
		found, ok := s.env.Catalog.Builtins[name]
		if !ok {
			found, ok = s.env.Catalog.Builtins[strings.ToLower(name)]
			ok = ok && found.CaseInsensitive
		}
		return found.Name, found.Aggregate, ok
	}
	if canonical, aggregate, ok := builtin(name); ok {
		return canonical, aggregate
	}
	base, suffixes, ok := plan.SplitCombinators(name, func(name string) bool { _, aggregate, ok := builtin(name); return ok && aggregate })
	if !ok {
		return name, false
	}
	base, _, _ = builtin(base)
	if base == "count" && slices.Contains(suffixes, "Distinct") && len(suffixes) <= 2 && (suffixes[0] == "Distinct" || suffixes[0] == "If") {
		base, suffixes = s.countDistinct, slices.DeleteFunc(suffixes, func(suffix string) bool { return suffix == "Distinct" })
	}
	return base + strings.Join(suffixes, ""), true
}

// tableArgument reads the first argument of dictGet and its kin, which may be a bare name.
func (s *scope) tableArgument(function string, args []syntax.Expr) (plan.Expr, bool) {
	if len(args) == 0 || !strings.HasPrefix(function, "dict") && !strings.HasPrefix(function, "joinGet") {
		return nil, false
	}
	name, ok := args[0].(*syntax.Ident)
	if !ok || s.resolve(name.Parts) != nil {
		return nil, false
	}
	return plan.String(strings.Join(name.Parts, ".")), true
}

// oneValueAQuery makes every node see the same time, as an instant, and the same value of the like.
func (s *scope) oneValueAQuery(call *plan.Call) plan.Expr {
	seconds := plan.Fn("intDiv", plan.Clock, plan.Int(1e9))
	switch call.Name {
	case "now":
		return plan.Fn("toDateTime", append([]plan.Expr{seconds}, call.Args...)...)
	case "UTCTimestamp":
		return plan.Fn("toDateTime", seconds, plan.String("UTC"))
	case "today":
		return plan.Fn("toDate", plan.Fn("toDateTime", seconds))
	case "yesterday":
		return plan.Fn("minus", s.oneValueAQuery(plan.Fn("today")), plan.Int(1))
	case "now64":
		args := call.Args
		if len(args) == 0 {
			args = []plan.Expr{plan.Int(3)}
		}
		return plan.Fn("toDateTime64", append([]plan.Expr{plan.Fn("fromUnixTimestamp64Nano", plan.Fn("toInt64", plan.Clock))}, args...)...)
	}
	if plan.FactsOf(call.Name)&plan.PerQuery == 0 || !plan.Constant(call) {
		return call
	}
	item := s.env.Define(call)
	once := s.env.Read(s.env.Share(plan.Subplan{Name: call.Name, Plan: plan.Extend(&plan.OneRow{}, item), Once: true}), []plan.Col{item.Col})
	return plan.Fn("assumeNotNull", &plan.Subquery{Kind: plan.Scalar, Plan: once, Cols: once.Cols})
}
