package cluster

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"shardwise/rewrite/catalog"
	"shardwise/rewrite/syntax"
)

// claim is a statement about a stored table's rows, which a scan can prove: that each
// is on the shard that a key names, or else that every node has the same ones.
type claim struct {
	table catalog.Name
	// key is the sharding expression, or empty for a claim of copies.
	key string
	// value is the slot of a row among the weights, or else a hash of it.
	value    string
	basis    string
	identity uint64
}

// placementClaim returns no claim for a key that could place a row elsewhere tomorrow, such as rand().
func placementClaim(e *entry, columns []column, weights []int, builtins map[string]catalog.Builtin) claim {
	key, total := e.table.Sharding.Key, sumOf(weights)
	used := slices.DeleteFunc(slices.Clone(columns), func(c column) bool { return !mentions(key, c) })
	for i := 0; i < len(used); i++ {
		if !pure(used[i].expression, builtins) && !storedColumn(used[i].Column) {
			return claim{}
		}
		// A part written before a column was added computes it from its default.
		for _, c := range columns {
			if mentions(used[i].expression, c) && !slices.Contains(used, c) {
				used = append(used, c)
			}
		}
	}
	if key == "" || total == 0 || !pure(key, builtins) {
		return claim{}
	}
	// The Distributed engine widens a key of up to 32 bits to 32, and any other to 64, and then drops the sign.
	slot := fmt.Sprintf("if(byteSize(%[1]s) <= 4, toUInt32(%[1]s), toUInt64(%[1]s)) %% %d", "assumeNotNull("+key+")", total)
	return claim{table: e.stored, key: key, value: slot, basis: fmt.Sprint(used, weights), identity: e.identity}
}

func sumOf(weights []int) (total int) {
	for _, weight := range weights {
		total += weight
	}
	return total
}

func mentions(sql string, c column) bool {
	return strings.Contains(sql, c.Name) || strings.Contains(sql, syntax.QuoteIdent(c.Name))
}

// copyClaim hashes whole rows. Their sum does not depend on how they are spread over parts.
func copyClaim(e *entry, columns []column, builtins map[string]catalog.Builtin) claim {
	var hashes []string
	for _, c := range columns {
		if storedColumn(c.Column) {
			hashes = append(hashes, hashable(syntax.QuoteIdent(c.Name), c.Type))
		} else if c.Default == "ALIAS" && !pure(c.expression, builtins) {
			return claim{}
		}
	}
	return claim{table: e.stored, value: rowHash(hashes), basis: fmt.Sprint(columns), identity: e.identity}
}

// hashable spells a value as arguments that a hash function takes, and that tell NULL from all else.
func hashable(value, columnType string) string {
	switch kind := kindOf(columnType); {
	case kind.class == composite:
		return "formatRowNoNewline('RowBinary', " + value + ")"
	case kind.nullable:
		return "isNull(" + value + "), ifNull(cityHash64(" + value + "), 0)"
	}
	return value
}

func rowHash(values []string) string {
	return "cityHash64(" + strings.Join(append(values, "1"), ", ") + ")"
}

// question is what to ask one node: how many rows are misplaced, or the sum of their hashes.
func (c claim) question(n *Node, weights []int) question {
	q := question{table: c.table, value: c.value, basis: c.basis}
	if c.key != "" {
		first := sumOf(weights[:n.Shard])
		q.value = fmt.Sprintf("isNull(%s) OR (%s) NOT BETWEEN %d AND %d", c.key, c.value, first, first+weights[n.Shard]-1)
	}
	return q
}

// class groups the types that statistics and hashes treat alike.
type class int

const (
	composite class = iota
	integer
	date
	instant
	fraction
	label
)

type kind struct {
	class    class
	nullable bool
}

var (
	wrappedType  = regexp.MustCompile(`^(?:LowCardinality\()?(Nullable\()?(\w+)`)
	classOfTypes = map[class]*regexp.Regexp{
		integer:  regexp.MustCompile(`^U?Int\d+$`),
		date:     regexp.MustCompile(`^Date(32)?$`),
		instant:  regexp.MustCompile(`^DateTime(64)?$`),
		fraction: regexp.MustCompile(`^(Float\d+|Decimal)$`),
		label:    regexp.MustCompile(`^(String|FixedString|UUID|Enum\d+|IPv[46]|Bool)$`),
	}
)

func kindOf(columnType string) kind {
	if parts := wrappedType.FindStringSubmatch(columnType); parts != nil {
		for class, names := range classOfTypes {
			if names.MatchString(parts[2]) {
				return kind{class: class, nullable: parts[1] != ""}
			}
		}
	}
	return kind{}
}
