package header

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"shardwise/internal/exception"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/syntax"
)

// A node runs an uncorrelated EXISTS while it analyses the query, and goes on with the constant. DESCRIBE view(q)
// does not, so its names lack the value, and its types may lack a LowCardinality that a constant operand keeps.

// namedByValue reports whether a name may hold the value of an EXISTS.
func namedByValue(text string, columns []catalog.Column) bool {
	return slices.ContainsFunc(columns, func(c catalog.Column) bool { return strings.Contains(c.Name, "in(1, _subquery_") }) &&
		syntax.FindExists(text).Count() > 0
}

// asConstants puts a scalar subquery of the same type in the place of each EXISTS, if one of them may reach the result.
func asConstants(text string) (string, bool) {
	tests := syntax.FindExists(text)
	return tests.Respell("assumeNotNull((SELECT 1 FROM ", func(int) string { return "))" }), tests.AnySelected()
}

// markedTest is how the server names a test that withValues has marked. A correlated one is named after no value.
var markedTest = regexp.MustCompile(`bitOr\((?:[01]|in\(1, _subquery_\d+\)|(exists\(_subquery_\d+\))), (_exists_+)(\d+)\)`)

// withValues names the columns as a node does. The Distributed engine cannot be trusted with the tests, so HasRows runs them.
func (q Query) withValues(ctx context.Context, columns []catalog.Column, opening, text string) ([]catalog.Column, error) {
	if q.HasRows == nil {
		return nil, exception.New(exception.NotImplemented, "Only the server can run the subquery")
	}
	label := unusedLabel(columns)
	marked := syntax.FindExists(text).Respell("bitOr(EXISTS", func(n int) string { return ", 0 AS " + label + strconv.Itoa(n) + ")" })
	named, err := q.describe(ctx, opening, marked)
	if err != nil {
		return nil, err
	}
	tests, values := syntax.FindExists(q.Text), map[int]string{}
	valueOf := func(mark string) string {
		parts := markedTest.FindStringSubmatch(mark)
		n, _ := strconv.Atoi(parts[3])
		switch {
		case parts[2] != label || n >= tests.Count():
			return mark
		case parts[1] != "":
			return parts[1]
		case values[n] == "" && err == nil:
			var holds bool
			holds, err = q.HasRows(tests.Alone(n))
			values[n] = map[bool]string{false: "0", true: "1"}[holds]
		}
		return values[n]
	}
	columns = slices.Clone(columns)
	for i := range min(len(columns), len(named)) {
		columns[i].Name = markedTest.ReplaceAllStringFunc(renumbered(named[i].Name, columns[i].Name), valueOf)
	}
	return columns, err
}

var labelled = regexp.MustCompile(`_exists_+`)

// unusedLabel is longer than any like it in the names, so that the user's own text is never taken for a mark.
func unusedLabel(columns []catalog.Column) string {
	longest := "_exists"
	for _, column := range columns {
		longest = slices.Max(append(labelled.FindAllString(column.Name, -1), longest))
	}
	return longest + "_"
}

var subqueryName = regexp.MustCompile(`_subquery_\d+`)

// renumbered gives the subqueries in a name the numbers that they have in the plain one, since any change to a query may shift the server's count.
func renumbered(changed, plain string) string {
	names := subqueryName.FindAllString(plain, -1)
	return subqueryName.ReplaceAllStringFunc(changed, func(name string) string {
		if len(names) > 0 {
			name, names = names[0], names[1:]
		}
		return name
	})
}
