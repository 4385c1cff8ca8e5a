package syntax

import (
	"strings"

	"shardwise/rewrite/catalog"
)

// outline is what tokens tell of a query's structure. It exists for any text, valid or not.
type outline struct {
	// blocks come after their parents.
	blocks     []*block
	references []*reference
}

// block is one SELECT.
type block struct {
	parent *block
	// leader is the first SELECT of the set operation that this one continues. Its CTEs are seen here too.
	leader *block
	// within is the parent's clause that holds the block. It is "CTE" for a CTE's body, and "CALL" for a table function's argument.
	within    string
	clauses   []clause
	recursive bool
	ctes      map[string]extent
	// sources counts what FROM lists, and stars holds the index of each *.
	sources int
	stars   []int
}

// clause starts at its keyword.
type clause struct {
	key string
	extent
}

func (b *block) clause(key string) (extent, bool) {
	for _, c := range b.clauses {
		if c.key == key {
			return c.extent, true
		}
	}
	return extent{}, false
}

func (b *block) holds(i int) bool {
	return extent{b.clauses[0].start, b.clauses[len(b.clauses)-1].end}.holds(i)
}

// reference is a place where a table may be named.
type reference struct {
	name  tableName
	block *block
	// tokens covers the name. arguments covers a call's parentheses, and is empty for a table.
	tokens, arguments extent
	// isSet marks a name after IN, and leftmost the first source of a FROM.
	isSet, leftmost bool
}

// namePart is a name, or the Identifier parameter that will give it.
type namePart struct {
	text        string
	isParameter bool
}

type tableName struct{ database, table namePart }

func (n tableName) resolve(database string, parameters map[string]string) catalog.Name {
	value := func(part namePart) string {
		if part.isParameter {
			return parameters[part.text]
		}
		return part.text
	}
	if named := value(n.database); named != "" {
		database = named
	}
	return catalog.Name{Database: database, Table: value(n.table)}
}

// shadowed reports whether the name is a CTE's. It is not surely so if the CTE comes later in the text.
func (r *reference) shadowed() (shadowed, surely bool) {
	if r.name.database.text != "" || r.name.table.isParameter || r.arguments.end > 0 {
		return false, false
	}
	for b, depth := r.block, 0; b != nil && depth < maxDepth; b, depth = b.parent, depth+1 {
		for _, scope := range [...]*block{b, b.leader} {
			if scope == nil {
				continue
			}
			if body, ok := scope.ctes[r.name.table.text]; ok && (scope.recursive || !body.holds(r.tokens.start)) {
				return true, body.start < r.tokens.start
			}
		}
	}
	return false, false
}

// level is the state of one pair of brackets.
type level struct {
	// outer is the SELECT around the brackets, and within its clause. block is the SELECT that is open inside them.
	outer, block, leader *block
	within               string
	// inFrom is true where commas and JOIN bring in sources, and wantSource just after one of them.
	inFrom, wantSource bool
	// inList is true in the list of ARRAY JOIN or USING, whose commas bring in no source.
	inList bool
}

func (l *level) scope() (*block, string) {
	if l.block == nil {
		return l.outer, l.within
	}
	return l.block, l.block.clauses[len(l.block.clauses)-1].key
}

// outliner keeps its own stack, so that no nesting can exhaust the goroutine's.
type outliner struct {
	*script
	outline
	level
	stack []level
}

func (s *script) outline(e extent) outline {
	o := outliner{script: s}
	for i := e.start; i < e.end; i++ {
		key, wantSource := s.key(i), o.wantSource
		o.wantSource = false
		switch {
		case clauseWords[key]:
			o.keyword(i, i == e.start)
		case wantSource && key != "(":
			o.source(i)
			if key == "{" {
				o.open(i, false)
			}
		case key == "(" || key == "[" || key == "{":
			o.open(i, wantSource)
		case key == ")" || key == "]" || key == "}":
			o.close(i)
		case s.isSetOperator(i):
			o.endBlock(i)
		case key == "IN":
			o.set(i + 1)
		case key == "JOIN" && o.inFrom:
			o.inList = s.key(i-1) == "ARRAY"
			o.wantSource = !o.inList
		case key == "USING":
			o.inList = s.key(i+1) != "("
		case key == ",":
			o.wantSource = o.inFrom && !o.inList
		case s.at(i).kind == tokenStar:
			o.star(i)
		}
	}
	for o.endBlock(e.end); len(o.stack) > 0; o.endBlock(e.end) {
		o.close(e.end)
	}
	return o.outline
}

func (o *outliner) keyword(i int, isFirst bool) {
	key := o.key(i)
	switch {
	case key == "WITH" && (o.block != nil || o.key(i+1) == "FILL"):
		return
	case key == "FROM" && o.keyIn(i-1, "FILL", "DISTINCT") && o.key(i-2) != "SELECT" && o.block != nil:
		return
	case key == "OFFSET" && o.inFrom:
		// It is SAMPLE's, or else no source can follow.
		return
	case o.block != nil:
		o.block.clauses[len(o.block.clauses)-1].end = i
	case key == "SELECT", key == "WITH", key == "FROM" && (isFirst || o.keyIn(i-1, "(", "ALL", "DISTINCT") && o.key(i-2) != "IS" && o.key(i-2) != "NOT" || setWords[o.key(i-1)]):
		o.block = &block{parent: o.outer, leader: o.leader, within: o.within, clauses: make([]clause, 0, 4)}
		o.block.recursive = o.key(i+1) == "RECURSIVE"
		o.blocks = append(o.blocks, o.block)
		if o.leader == nil {
			o.leader = o.block
		}
	default:
		return
	}
	o.block.clauses = append(o.block.clauses, clause{key, extent{i, i + 1}})
	o.inFrom, o.wantSource, o.inList = key == "FROM", key == "FROM", false
}

func (o *outliner) endBlock(end int) {
	if o.block != nil {
		o.block.clauses[len(o.block.clauses)-1].end = end
	}
	o.block, o.inFrom = nil, false
}

func (o *outliner) open(i int, wantSource bool) {
	outer, within := o.scope()
	inner := level{outer: outer, within: within, inFrom: wantSource, wantSource: wantSource}
	isCall := o.key(i) == "(" && o.isName(i-1) && o.key(i-1) == ""
	switch {
	case o.block == nil && !isCall && o.key(i) == "(" && (o.keyIn(i-1, "ALL", "DISTINCT") || setWords[o.key(i-1)]):
		inner.leader = o.leader
	case o.block != nil && within == "WITH" && o.keyIn(i-1, "AS", "MATERIALIZED"):
		inner.within = "CTE"
		o.defineCTE(i)
	case wantSource && outer != nil && o.enclosesQuery(i):
		outer.sources++
	case isCall && within == "FROM" && !o.isWord(i-1, "view"):
		inner.within = "CALL"
	}
	if isCall && o.isWord(i-1, inFunctions...) {
		o.set(o.findKey(o.inside(i), ",") + 1)
	}
	o.stack, o.level = append(o.stack, o.level), inner
}

var inFunctions = []string{"in", "notIn", "globalIn", "globalNotIn", "nullIn", "notNullIn", "globalNullIn", "globalNotNullIn"}

func (o *outliner) close(i int) {
	if len(o.stack) == 0 {
		return
	}
	o.endBlock(i)
	leader := o.leader
	o.level, o.stack = o.stack[len(o.stack)-1], o.stack[:len(o.stack)-1]
	if o.leader == nil && o.isSetOperator(i+1) {
		o.leader = leader
	}
}

func (o *outliner) defineCTE(body int) {
	name := body - 2
	if o.key(body-1) == "MATERIALIZED" {
		name--
	}
	if o.key(name) == ")" {
		name = int(o.at(name).partner) - 1
	}
	if o.block.ctes == nil {
		o.block.ctes = map[string]extent{}
	}
	o.block.ctes[o.name(name)] = o.inside(body)
}

func (o *outliner) star(i int) {
	if b, _ := o.scope(); b != nil {
		b.stars = append(b.stars, i)
	}
}

func (o *outliner) source(i int) {
	ref := o.referenceAt(i)
	if ref == nil {
		return
	}
	if o.key(ref.tokens.end) == "(" {
		ref.arguments = extent{ref.tokens.end, o.skip(ref.tokens.end)}
		// The server prints a qualified call as one name.
		if database, view, ok := strings.Cut(ref.name.table.text, "."); ok && ref.name.database.text == "" {
			ref.name.database.text, ref.name.table.text = database, view
		}
	}
	ref.leftmost = ref.block.sources == 0
	ref.block.sources++
	o.references = append(o.references, ref)
}

// set notes the name that is the whole right side of an IN.
func (o *outliner) set(start int) {
	i := start
	for o.key(i) == "(" {
		i++
	}
	if o.at(i).kind == tokenString || o.key(i) != "" && o.key(i) != "{" {
		return
	}
	if ref := o.referenceAt(i); ref != nil && !o.keyIn(ref.tokens.end, "(", "[", ".") && (i == start || o.key(ref.tokens.end) == ")") {
		ref.isSet = true
		o.references = append(o.references, ref)
	}
}

func (o *outliner) referenceAt(start int) *reference {
	b, _ := o.scope()
	first, end := o.namePartAt(start)
	if end == start || b == nil {
		return nil
	}
	name := tableName{table: first}
	if second, after := o.namePartAt(end + 1); o.key(end) == "." && after > end+1 {
		name, end = tableName{first, second}, after
	}
	return &reference{name: name, block: b, tokens: extent{start, end}}
}

// namePartAt returns i as the end if no name is there.
func (s *script) namePartAt(i int) (part namePart, end int) {
	switch {
	case s.isIdentifierParameter(i):
		return namePart{s.name(i + 1), true}, s.skip(i)
	case s.isName(i) || s.at(i).kind == tokenString:
		return namePart{text: s.name(i)}, i + 1
	}
	return namePart{}, i
}
