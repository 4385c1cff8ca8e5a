package cluster

import (
	"regexp"
	"strings"

	"shardwise/rewrite/catalog"
	"shardwise/rewrite/plan"
	"shardwise/rewrite/syntax"
)

// This file reads definitions as the server prints them, which is always in one way.

const (
	distributed      = "Distributed"
	materializedView = "MaterializedView"

	identifier = "(?:\\w+|`(?:[^`\\\\]|\\\\.)*`)"
)

var (
	quoted       = regexp.MustCompile("'(?:[^'\\\\]|\\\\.)*'|`(?:[^`\\\\]|\\\\.)*`")
	viewTarget   = regexp.MustCompile(`^CREATE MATERIALIZED VIEW ` + identifier + `\.` + identifier + ` TO (` + identifier + `)\.(` + identifier + `)`)
	otherRights  = regexp.MustCompile(` SQL SECURITY (DEFINER|NONE)\b`)
	calledName   = regexp.MustCompile(`(\w+)\(`)
	readsOutside = regexp.MustCompile(`\(SELECT | IN \(?[^\d'(\[-]`)
	// nodeFunction lists those that a server calls deterministic, though they read the node or the clock.
	nodeFunction = regexp.MustCompile(`^(tid|addressTo\w+|showCertificate|globalVariable|getMaxTableName\w+|hasThreadFuzzer|(?i:timezoneOf)|parseDateTime\w*)$`)
	// pureFunction lists types, and functions known to give one answer on every node at every time even if the server does not say.
	pureFunction = regexp.MustCompile(`^(\w*Hash\w*|\w*MD5|CRC\w+|xxh3|farmFingerprint64|to[A-Z]\w+|reinterpret\w*|bit[A-Z]\w+|` +
		`(?i:cast|if|ifNull|coalesce|abs|mod|(length|lower|upper|substring|left|right)(UTF8)?|concat|floor|round|least|greatest|hex|unhex)|` +
		`_CAST|multiIf|assumeNotNull|tuple|tupleElement|arrayElement|modulo\w*|positiveModulo|intDiv\w*|plus|minus|multiply|divide|` +
		`UUIDStringToNum|IPv[46]StringToNum|domain\w*|Nullable|LowCardinality|Decimal|FixedString)$`)
)

// blankQuotes hides what is in quotes, and keeps every position.
func blankQuotes(sql string) string {
	return quoted.ReplaceAllStringFunc(sql, func(text string) string { return text[:1] + strings.Repeat("_", len(text)-2) + text[:1] })
}

// engineArguments returns the SQL of each argument in Engine(a, b), which more may follow.
func engineArguments(engine string) (arguments []string) {
	call, _ := cutOutside(engine, " ")
	_, list, _ := strings.Cut(strings.TrimSuffix(call, ")"), "(")
	for list != "" {
		var argument string
		argument, list = cutOutside(list, ", ")
		arguments = append(arguments, argument)
	}
	return arguments
}

// cutOutside cuts SQL at the first separator that is in no quotes or brackets.
func cutOutside(sql, separator string) (before, after string) {
	text, depth := blankQuotes(sql), 0
	for i, char := range []byte(text) {
		switch {
		case depth == 0 && strings.HasPrefix(text[i:], separator):
			return sql[:i], sql[i+len(separator):]
		case char == '(' || char == '[':
			depth++
		case char == ')' || char == ']':
			depth--
		}
	}
	return sql, ""
}

// distribution is the arguments of a Distributed table.
type distribution struct {
	cluster string
	local   catalog.Name
	key     string
}

func (s *schema) distribution(d *definition) distribution {
	arguments := append(engineArguments(d.engineFull), "''", "''", "''", "")
	result := distribution{
		cluster: s.expand(syntax.Unquote(arguments[0])),
		local:   catalog.Name{Database: syntax.Unquote(arguments[1]), Table: syntax.Unquote(arguments[2])},
	}
	if arguments[3] != "''" {
		result.key = arguments[3]
	}
	return result
}

// replicationPath is equal for the replicas of one replicated table, and empty for any other table.
func (s *schema) replicationPath(d *definition) string {
	arguments := engineArguments(d.engineFull)
	if len(arguments) == 0 || !strings.HasPrefix(d.engine, "Replicated") {
		return ""
	}
	return strings.ReplaceAll(s.expand(arguments[0]), "{uuid}", d.stamp.uuid)
}

// definer reports whether a view runs with other rights than its invoker's.
func (d *definition) definer() bool { return otherRights.MatchString(blankQuotes(d.create)) }

// target returns the table that holds a materialized view's rows, and whether that is the view's own.
func (s *schema) target(view catalog.Name) (table catalog.Name, inner bool) {
	d := s.tables[view]
	if to := viewTarget.FindStringSubmatch(d.create); to != nil {
		return catalog.Name{Database: syntax.Unquote(to[1]), Table: syntax.Unquote(to[2])}, false
	}
	if table = (catalog.Name{Database: view.Database, Table: ".inner_id." + d.stamp.uuid}); s.tables[table] == nil {
		table.Table = ".inner." + view.Table
	}
	return table, true
}

// pure reports whether an expression is known to depend on the row alone.
func pure(expression string, builtins map[string]catalog.Builtin) bool {
	text := blankQuotes(expression)
	for _, call := range calledName.FindAllStringSubmatch(text, -1) {
		builtin, known := builtins[call[1]]
		if !known {
			builtin = builtins[strings.ToLower(call[1])]
		}
		steady := builtin.Deterministic || pureFunction.MatchString(call[1])
		if !steady || nodeFunction.MatchString(call[1]) || plan.FactsOf(builtin.Name)&(plan.Random|plan.Stateful|plan.PerQuery|plan.External) != 0 {
			return false
		}
	}
	return !readsOutside.MatchString(text) && !strings.Contains(text, "`(")
}
