package answer

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Order picks, from a result's column names, the columns whose sequence of values must match.
type Order func(names []string) []int

// Unordered takes the rows in any order.
func Unordered([]string) []int { return nil }

// Ordered wants every row in its place.
func Ordered(names []string) []int { return allColumns(len(names)) }

// OrderedIf is Ordered or Unordered.
func OrderedIf(ordered bool) Order {
	if ordered {
		return Ordered
	}
	return Unordered
}

var (
	parentheses = regexp.MustCompile(`\([^()]*\)`)
	orderBy     = regexp.MustCompile(`(?is)ORDER\s+BY\s(.*?)(?:\sLIMIT\s|$)`)
	direction   = regexp.MustCompile(`(?i)\s+(ASC|DESC|NULLS\s+\w+)\b`)
)

// OrderedBy lets ties fall either way: only the leading terms of the query's outermost ORDER BY
// that are result columns must come in the same sequence.
func OrderedBy(sql string) Order {
	for parentheses.MatchString(sql) {
		sql = parentheses.ReplaceAllString(sql, "<>")
	}
	clause := orderBy.FindStringSubmatch(sql)
	if clause == nil {
		return Unordered
	}
	return func(names []string) []int {
		short := make([]string, len(names))
		for i, name := range names {
			short[i] = unqualified(name)
		}
		var columns []int
		for term := range strings.SplitSeq(clause[1], ",") {
			name := unqualified(strings.Trim(strings.TrimSpace(direction.ReplaceAllString(term, "")), `"`))
			if position, err := strconv.Atoi(name); err == nil && position > 0 {
				columns = append(columns, position-1)
				continue
			}
			column := slices.Index(short, name)
			if column < 0 || slices.Contains(short[column+1:], name) {
				break
			}
			columns = append(columns, column)
		}
		return columns
	}
}

func unqualified(name string) string { return strings.ToLower(name[strings.LastIndex(name, ".")+1:]) }

func allColumns(count int) []int {
	columns := make([]int, count)
	for i := range columns {
		columns[i] = i
	}
	return columns
}
