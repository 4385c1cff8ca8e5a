package syntax

import (
	"fmt"
	"math/bits"
	"strconv"
	"strings"

	"shardwise/internal/exception"
)

// Past these limits a query is not parsed here. The server's own defaults are no higher.
const (
	maxDepth  = 1000
	maxTokens = 1 << 20
	maxBytes  = 64 << 20
	// maxChain bounds a run of joins, set operations or operators, each of which is a level of the tree.
	maxChain = 5000
)

// longestLiftedList keeps slots, which are longer than most literals, from pushing a text past max_query_size.
const longestLiftedList = 1000

// slotMark starts the string that stands for a lifted literal. A string may stand wherever such
// a literal may, as in DATE '...', which a query parameter may not.
const slotMark = "\x00?"

// Shape is a query without those literals that can change neither a name, a type nor a plan's validity.
type Shape struct {
	// Key is the same for queries that differ only in comments and in the values of Literals.
	// It keeps their types, and which of them are equal.
	Key      string
	Literals []Literal

	text, template string
}

// Verbatim returns the shape that lifts nothing.
func Verbatim(query string) *Shape {
	return &Shape{Key: "=" + query, text: query, template: query}
}

// NewShape binds a query's Identifier parameters and lifts the literals of its filters.
func NewShape(query string, parameters map[string]string) (*Shape, error) {
	query, err := BindIdentifiers(query, parameters)
	if err != nil {
		return nil, err
	}
	s, err := newBoundedScript(query)
	if err != nil {
		return nil, err
	}
	l := lifter{script: s, slots: map[string]string{}}
	for i, t := range s.tokens {
		if t.kind == tokenString && strings.HasPrefix(s.name(i), slotMark) {
			return Verbatim(query), nil
		}
	}
	l.dropComments()
	l.liftFilters()
	key := applyEdits("?"+query, l.edits)
	return &Shape{Key: key, Literals: l.literals, text: query, template: key[1:]}, nil
}

func newBoundedScript(text string) (*script, error) {
	if len(text) > maxBytes {
		return nil, unsupported("a text of more than %d bytes", maxBytes)
	}
	s := newScript(text)
	if len(s.tokens) > maxTokens {
		return nil, unsupported("a text of more than %d tokens", maxTokens)
	}
	if s.depth > maxDepth {
		return nil, unsupported("brackets nested more than %d deep", maxDepth)
	}
	return s, nil
}

// BindIdentifiers replaces each {name:Identifier} with its value, quoted.
func BindIdentifiers(sql string, parameters map[string]string) (string, error) {
	if !strings.Contains(sql, "Identifier") {
		return sql, nil
	}
	s := newScript(sql)
	var edits []edit
	for i := range s.tokens {
		if !s.isIdentifierParameter(i) {
			continue
		}
		value, ok := parameters[s.name(i+1)]
		if !ok {
			return "", exception.New(exception.UnknownQueryParameter, fmt.Sprintf("Substitution %s is not set", QuoteIdent(s.name(i+1))))
		}
		edits = append(edits, s.replacing(extent{i, s.skip(i)}, QuoteIdent(value)))
	}
	return applyEdits(sql, edits), nil
}

type lifter struct {
	*script
	// edits apply to the text after the key's first byte.
	edits    []edit
	literals []Literal
	// slots maps a literal to the string that stands for it.
	slots map[string]string
}

func (l *lifter) replace(start, end int32, text string) {
	l.edits = append(l.edits, edit{start + 1, end + 1, text})
}

func (l *lifter) dropComments() {
	done := int32(0)
	for _, t := range l.tokens {
		if t.start-done > 1 && strings.ContainsAny(l.text[done:t.start], "-/#") {
			l.replace(done, t.start, " ")
		}
		done = t.end
	}
}

func (l *lifter) liftFilters() {
	// frozen holds the SELECTs whose text may be part of a column's name, or is kept as text.
	frozen := map[*block]bool{}
	for _, b := range l.outline(l.all()).blocks {
		switch b.within {
		case "", "CTE", "FROM", "HAVING":
			frozen[b] = frozen[b.parent]
		case "WHERE", "PREWHERE":
			frozen[b] = frozen[b.parent] || l.isAliased(b)
		default:
			frozen[b] = true
		}
		for _, c := range b.clauses {
			if !frozen[b] && (c.key == "WHERE" || c.key == "PREWHERE") && !l.definesAlias(c.extent) {
				l.liftFrom(c.extent)
			}
		}
	}
}

// isAliased reports whether a subquery has an alias of its own.
func (l *lifter) isAliased(b *block) bool {
	return l.key(b.clauses[len(b.clauses)-1].end+1) == "AS"
}

// nextOwn steps through a clause, into brackets but over subqueries.
func (l *lifter) nextOwn(i int) int {
	if l.enclosesQuery(i) || l.key(i) == "{" {
		return l.skip(i)
	}
	return i + 1
}

func (l *lifter) definesAlias(e extent) bool {
	casts := 0
	for i := e.start; i < e.end; i = l.nextOwn(i) {
		if l.key(i+1) == "(" && l.isWord(i, "CAST") && l.findKey(l.inside(i+1), ",") == l.inside(i+1).end {
			casts++
		} else if l.key(i) == "AS" {
			casts--
		}
	}
	return casts < 0
}

func (l *lifter) liftFrom(e extent) {
	// upperBound is the index after the AND of the latest BETWEEN.
	upperBound, inBetween := -1, false
	for i := e.start + 1; i < e.end; i = l.nextOwn(i) {
		switch l.key(i) {
		case "BETWEEN":
			inBetween = true
		case "AND":
			if inBetween {
				upperBound, inBetween = i+1, false
			}
		case "IN":
			l.liftList(i + 1)
		}
		if end := l.literalEnd(i); end > i && l.isLiftable(extent{i, end}, i == upperBound, end == e.end) {
			l.lift(extent{i, end})
		}
	}
}

// literalEnd returns the index after the string or signed number at i, or i.
func (l *lifter) literalEnd(i int) int {
	switch kind := l.at(i).kind; {
	case kind == tokenString || kind == tokenNumber:
		return i + 1
	case l.key(i) == "-" && l.at(i+1).kind == tokenNumber:
		return i + 2
	}
	return i
}

var timeFunctions = []string{
	"toDate", "toDate32", "toDateTime", "toDateTime64", "fromUnixTimestamp",
	"fromUnixTimestamp64Second", "fromUnixTimestamp64Milli", "fromUnixTimestamp64Micro", "fromUnixTimestamp64Nano",
}

func (l *lifter) isLiftable(literal extent, isUpperBound, isLast bool) bool {
	before, after := literal.start-1, literal.end
	switch {
	case l.key(before) == "(" && l.isWord(before-1, timeFunctions...):
		return l.keyIn(after, ")", ",")
	case l.isWord(before, "DATE", "TIMESTAMP"):
		return l.at(literal.start).kind == tokenString
	case comparisons[l.key(before)] || l.keyIn(before, "LIKE", "ILIKE", "BETWEEN") || isUpperBound:
		return isLast || l.keyIn(after, ")", ",", "AND", "OR", "THEN")
	}
	return comparisons[l.key(after)] && l.keyIn(before, "(", ",", "WHERE", "PREWHERE", "AND", "OR", "WHEN")
}

func (l *lifter) liftList(open int) {
	if l.key(open) != "(" || l.key(l.skip(open)) == "::" || l.literalEnd(open+1) == open+1 {
		return
	}
	items := l.split(l.inside(open))
	if len(items) > longestLiftedList {
		return
	}
	for _, item := range items {
		if l.literalEnd(item.start) != item.end || item.start == item.end {
			return
		}
	}
	for _, item := range items {
		l.lift(item)
	}
}

func (l *lifter) lift(e extent) {
	literal, class := l.literal(e)
	if class == "" {
		return
	}
	slot, ok := l.slots[literal.SQL]
	if !ok {
		literal.Slot = len(l.literals) + 1
		slot = QuoteString(slotMark + strconv.Itoa(literal.Slot) + " " + class)
		l.literals, l.slots[literal.SQL] = append(l.literals, literal), slot
	}
	// The space keeps the quote from joining a word or a string before it.
	l.replace(l.at(e.start).start, l.at(e.end-1).end, " "+slot)
}

// literal returns a literal and its type. The type is empty for a rare spelling, which is left to the server.
func (l *lifter) literal(e extent) (Literal, string) {
	spelling := l.spelling(e.end - 1)
	if l.at(e.start).kind == tokenString {
		if spelling[0] != '\'' || strings.Contains(spelling, `\x`) {
			return Literal{}, ""
		}
		return Literal{Kind: String, SQL: QuoteString(Unquote(spelling))}, "String"
	}
	if strings.Trim(spelling, "0123456789.") != "" || len(spelling) > 1 && spelling[0] == '0' && spelling[1] != '.' {
		return Literal{}, ""
	}
	negative := e.end-e.start == 2
	literal := Literal{Kind: Number, SQL: spelling}
	if negative {
		literal.SQL = "-" + spelling
	}
	if strings.Contains(spelling, ".") {
		if _, err := strconv.ParseFloat(spelling, 64); err != nil || len(spelling) > 20 {
			return Literal{}, ""
		}
		return literal, "Float64"
	}
	return literal, integerType(spelling, negative)
}

func integerType(digits string, negative bool) string {
	value, err := strconv.ParseUint(digits, 10, 64)
	if err != nil || negative && (value == 0 || value > 1<<63) {
		return ""
	}
	family, needed := "UInt", bits.Len64(value)
	if negative {
		family, needed = "Int", bits.Len64(value-1)+1
	}
	width := 8
	for width < needed {
		width *= 2
	}
	return family + strconv.Itoa(width)
}
