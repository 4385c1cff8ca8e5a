package syntax

import (
	"slices"
	"strconv"
	"strings"
)

// respelling writes one SELECT in the part of SQL that the parser library reads right.
//
// Each name, literal, subquery and table becomes an atom, _1, that indexes what it stands for, so
// no user's spelling reaches the library. What else it lacks is respelled by the table below.
type respelling struct {
	*reader
	out   strings.Builder
	atoms []atom
}

// atom has one field set, but a CTE's body may also be materialized.
type atom struct {
	expr         Expr
	function     string
	join         *Join
	frame        string
	materialized bool
}

// The markers that carry, as ordinary names, what the library has no syntax for.
const (
	markArguments    = "mArguments"
	markRespectNulls = "mRespectNulls"
	markIgnoreNulls  = "mIgnoreNulls"
	markNullsFirst   = "mNullsFirst"
	markNullsLast    = "mNullsLast"
	markCollate      = "mCollate"
	markTies         = "mTies"
	markQualify      = "mQualify"
	markElement      = "mElement"
	markExcept       = "mExcept"
	markReplace      = "mReplace"
	markApply        = "mApply"
	markAll          = "mAll"
	markNone         = "mNone"
)

type rewrite struct {
	keys []string
	text string
}

// rewrites is tried in order. It borrows ==, <>, || and ::, which the server never prints.
var rewrites = []rewrite{
	{[]string{"<=>"}, "=="},
	{[]string{"IS", "NOT", "DISTINCT", "FROM"}, "=="},
	{[]string{"IS", "DISTINCT", "FROM"}, "<>"},
	{[]string{"ESCAPE"}, "||"},
	{[]string{")", "("}, ", " + markArguments + ","},
	{[]string{")", "RESPECT", "NULLS"}, ", " + markRespectNulls + ")"},
	{[]string{")", "IGNORE", "NULLS"}, ", " + markIgnoreNulls + ")"},
	{[]string{"NULLS", "FIRST"}, ", " + markNullsFirst},
	{[]string{"NULLS", "LAST"}, ", " + markNullsLast},
	{[]string{"COLLATE"}, ", " + markCollate + " ="},
	{[]string{"WITH", "TIES"}, "SETTINGS " + markTies + " = 1"},
	{[]string{"WITH", "RECURSIVE"}, "WITH"},
	{[]string{"EXCEPT"}, ":: " + markExcept + " ::"},
	{[]string{"REPLACE"}, ":: " + markReplace + " ::"},
	{[]string{"APPLY"}, ":: " + markApply + " ::"},
	// STRICT only adds a check, which describing the query makes.
	{[]string{"STRICT"}, ""},
	{[]string{"MATERIALIZED"}, ""},
}

// unchanged are the tokens that the library reads as the server means them.
var unchanged = words(`( ) [ ] , + - * / % = != < <= > >= -> AND OR NOT IN GLOBAL LIKE ILIKE IS NULL AS OVER
	SELECT DISTINCT WITH HAVING WINDOW GROUP GROUPING SETS ROLLUP CUBE TOTALS PARTITION ORDER BY ASC DESC
	FILL FROM TO STEP STALENESS INTERPOLATE LIMIT OFFSET ON USING`)

func (r *respelling) write(text string) {
	r.out.WriteString(text)
	r.out.WriteByte(' ')
}

func (r *respelling) writeAtom(a atom) {
	var digits [20]byte
	r.out.WriteByte('_')
	r.out.Write(strconv.AppendInt(digits[:0], int64(len(r.atoms)), 10))
	r.out.WriteByte(' ')
	r.atoms = append(r.atoms, a)
}

func (r *respelling) startsClause(i int) bool {
	switch r.key(i) {
	case "WITH":
		return r.key(i+1) == "TOTALS"
	case "FROM":
		return !r.keyIn(i-1, "DISTINCT", "FILL")
	case "OFFSET":
		return !r.isSampleOffset(i)
	}
	return clauseWords[r.key(i)]
}

func (r *respelling) selectClauses(e extent) {
	for previous := ""; e.start < e.end && r.err == nil; {
		key, end := r.key(e.start), r.find(extent{e.start + 1, e.end}, r.startsClause)
		body := extent{e.start + 1, end}
		switch {
		case key == "FROM":
			r.sources(body)
		case key == "WHERE" || key == "PREWHERE":
			// The library takes an alias only inside parentheses here.
			r.enclose(key+" (", body)
		case key == "QUALIFY" && previous == "WINDOW":
			r.enclose(", "+markQualify+" AS (PARTITION BY", body)
		case key == "QUALIFY":
			r.enclose("WINDOW "+markQualify+" AS (PARTITION BY", body)
		case key == "OFFSET":
			r.write("LIMIT " + markNone)
			fallthrough
		default:
			r.expressions(extent{e.start, end})
		}
		previous, e.start = key, end
	}
}

func (r *respelling) enclose(opening string, e extent) {
	r.write(opening)
	r.expressions(e)
	r.write(")")
}

func (r *respelling) expressions(e extent) {
	for i, links := e.start, 0; i < e.end && r.allows(links); links++ {
		// Lists, and runs of AND or OR, are flat.
		if r.keyIn(i, ",", "AND", "OR") {
			links = 0
		}
		if r.key(i) == "APPLY" && r.key(i+2) == "->" {
			// The server prints this lambda bare, and the library would take the star for its parameter.
			end := r.findKey(extent{i + 1, e.end}, ",", ")", "APPLY", "EXCEPT", "REPLACE")
			r.step(i)
			r.enclose("(", extent{i + 1, end})
			i = end
			continue
		}
		i = r.step(i)
	}
}

// step writes what starts at i, and returns the index after it.
func (r *respelling) step(i int) int {
	key := r.key(i)
	switch {
	case r.key(i+1) == "BETWEEN" && r.isWord(i, "ROWS", "RANGE", "GROUPS"):
		end := r.findKey(extent{i, len(r.tokens)}, ")")
		r.write("ROWS " + strconv.Itoa(len(r.atoms)) + " PRECEDING")
		r.atoms = append(r.atoms, atom{frame: r.source(extent{i, end})})
		return end
	case r.enclosesQuery(i):
		r.writeAtom(atom{expr: &Subquery{Query: r.query(r.inside(i))}, materialized: r.key(i-1) == "MATERIALIZED"})
		return r.skip(i)
	case key == "" || key == "{" || r.isSign(i):
		return r.operandAt(i)
	case key == "." && r.at(i+1).kind == tokenNumber:
		r.write("[" + markElement + ",")
		r.writeAtom(atom{expr: &Literal{Kind: Number, SQL: r.spelling(i + 1)}})
		r.write("]")
		return i + 2
	}
	for _, rule := range rewrites {
		if rule.keys[0] == key && r.matches(i, rule.keys) {
			r.write(rule.text)
			return i + len(rule.keys)
		}
	}
	if !unchanged[key] {
		r.fail("%s", r.spelling(i))
	}
	r.write(key)
	return i + 1
}

func (s *script) matches(i int, keys []string) bool {
	for n, key := range keys {
		if s.key(i+n) != key {
			return false
		}
	}
	return true
}

// isSign reports whether the minus at i is part of a number. The server puts spaces around the operator.
func (r *respelling) isSign(i int) bool {
	return r.key(i) == "-" && r.at(i).end == r.at(i+1).start && r.isNumber(i+1) && !r.endsOperand(i-1)
}

func (r *respelling) endsOperand(i int) bool { return r.keyIn(i, "", ")", "]", "}") }

func (r *respelling) isNumber(i int) bool {
	return r.at(i).kind == tokenNumber || (r.spelling(i) == "inf" || r.spelling(i) == "nan") && !r.keyIn(i+1, ".", "(")
}

func (r *respelling) operandAt(i int) int {
	spelling, end := r.spelling(i), i+1
	var operand Expr
	switch kind := r.at(i).kind; {
	case r.key(i-1) == "AS" && r.isName(i):
		operand = &Ident{Parts: []string{r.plainName(i)}}
	case r.key(i) == "-":
		end++
		operand = &Literal{Kind: Number, SQL: "-" + r.spelling(i+1)}
	case r.isNumber(i):
		operand = &Literal{Kind: Number, SQL: spelling}
	case kind == tokenString:
		operand = r.stringLiteral(spelling)
	case spelling == "NULL":
		operand = &Literal{Kind: Null, SQL: spelling}
	case (spelling == "true" || spelling == "false") && !r.keyIn(i+1, ".", "("):
		operand = &Literal{Kind: Bool, SQL: spelling}
	case r.isWord(i, "ALL"):
		r.write(markAll)
		return end
	case r.isParameter(i) && !r.isIdentifierParameter(i):
		end = r.skip(i)
		operand = &Param{Name: r.name(i + 1), Type: r.source(extent{i + 3, end - 1})}
	case kind == tokenStar || r.isName(i):
		return r.path(i)
	default:
		r.fail("%s", spelling)
	}
	r.writeAtom(atom{expr: operand})
	return end
}

func (r *respelling) stringLiteral(spelling string) *Literal {
	if rest, ok := strings.CutPrefix(spelling, `'\0?`); ok && len(r.literals) > 0 {
		digits, _, _ := strings.Cut(rest, " ")
		if slot, _ := strconv.Atoi(digits); 0 < slot && slot <= len(r.literals) {
			return new(r.literals[slot-1])
		}
		r.fail("the string %s", spelling)
	}
	return &Literal{Kind: String, SQL: spelling}
}

func (r *reader) plainName(i int) string { return strings.TrimSuffix(r.name(i), nameGuard) }

// path writes a name of any number of parts, a function's name, or a star with its qualifier.
func (r *respelling) path(i int) int {
	var parts []string
	for {
		switch {
		case r.at(i).kind == tokenStar, r.spelling(i) == "COLUMNS" && r.key(i+1) == "(":
			r.writeAtom(atom{expr: &Star{Qualifier: parts}})
			return i + 1
		case r.keyIn(i, ":", "^", "@") && r.isName(i+1):
			parts = append(parts, r.key(i)+QuoteIdent(r.plainName(i+1)))
			i++
		case r.isName(i):
			parts = append(parts, r.plainName(i))
		default:
			r.fail("%s in a name", r.spelling(i))
			return i + 1
		}
		if r.key(i+1) != "." || r.at(i+2).kind == tokenNumber {
			break
		}
		i += 2
	}
	if r.key(i+1) == "(" {
		r.writeAtom(atom{function: strings.Join(parts, ".")})
	} else {
		r.writeAtom(atom{expr: &Ident{Parts: slices.Clip(parts)}})
	}
	return i + 1
}
