package stage

import (
	"strconv"
	"strings"

	"shardwise/rewrite/plan"
)

// phase is the last clause that a block has. An operator joins a block only if its clause comes later.
type phase int

const (
	fromPhase phase = iota
	wherePhase
	groupPhase
	windowPhase
	orderPhase
	limitByPhase
	limitPhase
	// sealedPhase blocks take nothing more, as their expressions must be evaluated where they are.
	sealedPhase
)

// block is one SELECT in the making. Each nested SELECT costs a node time, so operators share one where they can.
type block struct {
	phase phase
	from  string
	// values holds each output column's SQL.
	values map[plan.Col]string
	// constants has the columns whose values read no table of from.
	constants plan.ColSet
	// computed is true if some value is more than a name.
	computed bool
	// joined is true if from is more than one table.
	joined bool
	// totals blocks would count other rows if a later filter became their HAVING.
	totals bool
	// keysOnly blocks group their rows, and have no aggregate. windowed ones have a window function.
	keysOnly, windowed bool
	// generates is true if from has a source that may make its rows as they are read, as numbers does.
	generates bool

	prewhere, groupBy, orderBy, limits string
	where, having                      []string
}

// sql returns the block with the given select list.
func (b *block) sql(items []string) string {
	if len(items) == 0 {
		items = []string{"1 AS " + columnName(0)}
	}
	return "SELECT " + strings.Join(items, ", ") + " FROM " + b.from + clause(" PREWHERE ", b.prewhere) +
		clause(" WHERE ", strings.Join(b.where, " AND ")) + b.groupBy + clause(" HAVING ", strings.Join(b.having, " AND ")) +
		clause(" ORDER BY ", b.orderBy) + b.limits
}

// selecting returns the block with cols named by their positions.
func (b *block) selecting(cols []plan.Col) string {
	items := make([]string, len(cols))
	for i, col := range cols {
		value := b.value(col)
		// A node may read a lone uniq as count(). The binder has done that where it applies.
		if len(cols) == 1 && strings.HasPrefix(value, "uniq") && strings.HasPrefix(b.from, "(") {
			value = "identity(" + value + ")"
		}
		items[i] = value + " AS " + columnName(i)
	}
	return b.sql(items)
}

// limitsTooEarly reports whether a node would apply a LIMIT of this block to rows that the block has yet to work on.
// It does so to the rows that are made for a join, and to the groups that a window reads.
func (b *block) limitsTooEarly() bool {
	return b.orderBy == "" && (b.generates && b.joined && b.groupBy == "" || b.keysOnly && b.windowed)
}

func (b *block) value(col plan.Col) string {
	value, ok := b.values[col]
	if !ok {
		plan.Refuse("a subquery reads a column of the query around it in a way that cannot become a join")
	}
	return value
}

func (b *block) readsTable(col plan.Col) bool { return !b.constants.Has(col) }

// key returns a value for GROUP BY, ORDER BY or LIMIT BY, where a number would mean a position.
func (b *block) key(col plan.Col) string {
	value := b.value(col)
	if strings.ContainsAny(value[:1], "-0123456789{"+marker) {
		return "materialize(" + value + ")"
	}
	// A node would group by a time in place of its text, though a zone spells two times alike when its clocks go back.
	if strings.Contains(value, "toString(") && !strings.HasPrefix(value, "identity(") {
		return "identity(" + value + ")"
	}
	return value
}

func (b *block) keys(cols []plan.Col) string { return strings.Join(plan.Map(cols, b.key), ", ") }

func clause(word, body string) string {
	if body == "" {
		return ""
	}
	return word + body
}

func columnName(position int) string { return "_" + strconv.Itoa(position+1) }

// isComputed tells a call or an operator's SQL from a name or a literal.
func isComputed(value string) bool { return strings.HasSuffix(value, ")") }
