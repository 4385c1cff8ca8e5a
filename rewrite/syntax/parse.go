package syntax

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"shardwise/internal/exception"
)

// Normalizer returns the server's formatQuerySingleLine of a text.
type Normalizer = func(ctx context.Context, sql string) (string, error)

// Unsupported says that a text, which may well be valid, has no tree here.
type Unsupported struct{ What string }

func (u *Unsupported) Error() string { return "the planner does not read " + u.What }

func unsupported(format string, args ...any) *Unsupported {
	return &Unsupported{What: fmt.Sprintf(format, args...)}
}

// Parse returns the tree of a query. Without a normalizer the text must be one that the server printed.
// An error is an *Unsupported, or else the normalizer's about the user's own text.
func Parse(ctx context.Context, shape *Shape, normalize Normalizer) (Query, error) {
	text := shape.template
	if normalize != nil {
		s, err := newBoundedScript(text)
		if err != nil {
			return nil, err
		}
		protected := applyEdits(text, s.protections())
		if text, err = normalize(ctx, protected); err != nil {
			return nil, explainRefusal(ctx, err, shape.text, protected, normalize)
		}
	}
	s, err := newBoundedScript(text)
	if err != nil {
		return nil, err
	}
	r := reader{script: s, literals: shape.Literals}
	query := r.query(s.all())
	if r.err != nil {
		return nil, r.err
	}
	return query, nil
}

// ParseExpr returns the tree of an expression that the server printed. A list gives a tuple.
func ParseExpr(sql string) (Expr, error) {
	return NormalizeExpr(context.Background(), sql, nil)
}

// NormalizeExpr returns the tree of an expression that a user wrote.
func NormalizeExpr(ctx context.Context, sql string, normalize Normalizer) (Expr, error) {
	s := newScript("(" + sql + "\n)")
	if s.skip(0) != len(s.tokens) || s.key(len(s.tokens)-1) != ")" {
		return nil, unsupported("an expression with unbalanced brackets")
	}
	query, err := Parse(ctx, Verbatim("SELECT "+s.text), normalize)
	if err != nil {
		return nil, err
	}
	if one, ok := query.(*Select); ok && len(one.Items) == 1 {
		return one.Items[0], nil
	}
	return nil, unsupported("a query in place of an expression")
}

// explainRefusal asks again with the user's own text, so that the error quotes that.
func explainRefusal(ctx context.Context, err error, original, sent string, normalize Normalizer) error {
	if exception.CodeOf(err) != 0 && sent != original {
		refusal := err
		if _, err = normalize(ctx, original); err == nil {
			return unsupported("a text that the server refuses once it is respelled (%v)", refusal)
		}
	}
	if refusal, ok := errors.AsType[*exception.Error](err); ok {
		own := *refusal
		own.Message, _, _ = strings.Cut(own.Message, ": In scope SELECT formatQuery")
		return &own
	}
	return err
}

// The functions that carry ANY and ALL through the server, which would turn them into min and max.
const (
	anyFunction = "__shardwise_any"
	allFunction = "__shardwise_all"
)

// nameGuard ends a quoted name that the server would print bare, and so as a literal or a keyword.
const nameGuard = "\x00!"

var ambiguousNames = words(`TRUE FALSE INF NAN NOT WITH RECURSIVE MATERIALIZED STRICT COLUMNS`)

// protections respells what the server's printer would change the meaning of.
func (s *script) protections() []edit {
	var edits []edit
	for i, t := range s.tokens {
		switch {
		case t.kind == tokenQuoted && s.key(i+1) != "(":
			if name := s.name(i); len(name) <= longestKeyword && ambiguousNames[strings.ToUpper(name)] {
				edits = append(edits, s.replacing(extent{i, i + 1}, QuoteIdent(name+nameGuard)))
			}
		case comparisons[t.key] && s.isWord(i+1, "ANY", "SOME", "ALL") && s.isSubquery(i+2):
			function, isMembership := anyFunction, s.keyIn(i, "=", "==")
			if s.isWord(i+1, "ALL") {
				function, isMembership = allFunction, s.keyIn(i, "!=", "<>")
			}
			// = ANY and != ALL become IN and NOT IN, which is exact.
			if !isMembership {
				edits = append(edits, s.replacing(extent{i + 1, i + 2}, " "+function+"("), s.appending(s.skip(i+2)-1, ")"))
			}
		}
	}
	return edits
}

// isSubquery reports whether a query in one or more parentheses starts at i.
func (s *script) isSubquery(i int) bool {
	for s.key(i) == "(" && s.key(i+1) == "(" && s.skip(i+1)+1 == s.skip(i) {
		i++
	}
	return s.enclosesQuery(i)
}

// reader turns a text that the server printed into a tree. It notes its first failure and goes on with placeholders.
type reader struct {
	*script
	literals []Literal
	err      *Unsupported
}

func (r *reader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = unsupported(format, args...)
	}
}

// allows reports whether reading may go on after so many links of one chain.
func (r *reader) allows(links int) bool {
	if links > maxChain {
		r.fail("a chain of more than %d operators", maxChain)
	}
	return r.err == nil
}

// query folds set operations as the server does: INTERSECT first, then the others from the left.
// The library nests them to the right and lacks several, so it is given one SELECT at a time.
func (r *reader) query(e extent) Query {
	var done *SetOp
	var term Query
	var next SetOp
	for links := 0; r.allows(links); links++ {
		end := r.find(e, r.isSetOperator)
		operand := r.operand(extent{e.start, end})
		switch {
		case term == nil:
			term = operand
		case next.Kind == Intersect:
			term = &SetOp{Kind: Intersect, Mode: next.Mode, Left: term, Right: operand}
		default:
			done, term = &SetOp{Kind: next.Kind, Mode: next.Mode, Left: complete(done, term)}, operand
		}
		if end == e.end {
			break
		}
		next, e.start = SetOp{Kind: SetKind(r.key(end))}, end+1
		if r.keyIn(e.start, "ALL", "DISTINCT") {
			next.Mode = r.key(e.start)
			e.start++
		}
	}
	return complete(done, term)
}

func complete(op *SetOp, right Query) Query {
	if op == nil {
		return right
	}
	op.Right = right
	return op
}

func (r *reader) operand(e extent) Query {
	if r.key(e.start) == "(" && r.skip(e.start) == e.end {
		return r.query(r.inside(e.start))
	}
	out := &Select{Recursive: r.key(e.start+1) == "RECURSIVE"}
	if at := r.findKey(e, "SETTINGS"); at < e.end {
		settings, extents := r.settingList(at)
		if settingsEnd(at, extents) != e.end {
			r.fail("what follows SETTINGS")
		}
		out.Settings, e.end = settings, at
	}
	if !r.keyIn(e.start, "SELECT", "WITH") {
		r.fail("a query that starts with %s", r.spelling(e.start))
		return out
	}
	text := respelling{reader: r}
	text.selectClauses(e)
	text.convertInto(out)
	return out
}
