package syntax_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"shardwise/internal/exception"
	"shardwise/internal/shop"
	"shardwise/internal/testcatalog"
	"shardwise/internal/testcluster"
	"shardwise/rewrite/syntax"
)

func gaps(t testing.TB) []shop.Case {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", "parser-gaps.sql"))
	if err != nil {
		t.Fatal(err)
	}
	return shop.ReadCases(string(text))
}

// parse goes the planner's way: scan, shape, and parse the shape.
func parse(ctx context.Context, sql string, normalize syntax.Normalizer) (syntax.Query, error) {
	statement, err := syntax.Scan(sql)
	if err != nil {
		return nil, err
	}
	if statement.Kind != syntax.KindSelect {
		return nil, fmt.Errorf("the kind is %d", statement.Kind)
	}
	shape, err := syntax.NewShape(statement.Query, map[string]string{"tbl": "n3"})
	if err != nil {
		return nil, err
	}
	return syntax.Parse(ctx, shape, normalize)
}

func isUnsupported(err error) bool {
	_, ok := errors.AsType[*syntax.Unsupported](err)
	return ok
}

// spell prints an expression with every operator as a call, as the server names a column.
func spell(e syntax.Expr) string {
	list := func(items []syntax.Expr) string {
		spelled := make([]string, len(items))
		for i, item := range items {
			spelled[i] = spell(item)
		}
		return "(" + strings.Join(spelled, ", ") + ")"
	}
	switch e := e.(type) {
	case *syntax.Ident:
		return strings.Join(e.Parts, ".")
	case *syntax.Literal:
		return e.SQL
	case *syntax.Call:
		return e.Name + list(e.Args)
	}
	return fmt.Sprintf("%T", e)
}

// outline prints how set operations and joins are folded.
func outline(q syntax.Query) string {
	var from func(syntax.Source) string
	from = func(s syntax.Source) string {
		if join, ok := s.(*syntax.Join); ok {
			return "(" + from(join.Left) + " " + strings.TrimSpace(join.Strictness+" "+join.Kind) + " " + from(join.Right) + ")"
		}
		return s.(*syntax.Table).Name
	}
	if op, ok := q.(*syntax.SetOp); ok {
		return "(" + outline(op.Left) + " " + strings.TrimSpace(string(op.Kind)+" "+op.Mode) + " " + outline(op.Right) + ")"
	}
	return from(q.(*syntax.Select).From)
}

func TestParse(t *testing.T) {
	node := &testcatalog.Server{URL: testcluster.New(t, testcluster.Options{}).Shards[0][0].URL()}
	ctx := t.Context()

	t.Run("every case has a tree", func(t *testing.T) {
		for _, c := range slices.Concat(shop.Cases(), gaps(t)) {
			if _, err := parse(ctx, c.SQL, node.Normalize); err != nil {
				t.Errorf("%s: %v", c.Name, err)
			}
		}
	})

	t.Run("operators bind as on the server", func(t *testing.T) {
		operators := []string{"+", "-", "*", "/", "%", "=", "!=", "<", ">=", "<=>", "AND", "OR", "LIKE", "NOT ILIKE", "IN", "NOT IN", "||", "DIV"}
		var items []string
		for _, first := range operators {
			for _, second := range operators {
				items = append(items, "a "+first+" b "+second+" c", "NOT a "+first+" -b "+second+" c IS NULL", "a "+first+" (b "+second+" -c[d])")
			}
		}
		written := "SELECT " + strings.Join(items, ", ")
		query, err := parse(ctx, written, node.Normalize)
		if err != nil {
			t.Fatal(err)
		}
		for i, item := range query.(*syntax.Select).Items {
			items[i] = spell(item)
		}
		want, err := node.Query(ctx, "EXPLAIN AST "+written, "TSV")
		if err != nil {
			t.Fatal(err)
		}
		if got, err := node.Query(ctx, "EXPLAIN AST SELECT "+strings.Join(items, ", "), "TSV"); err != nil || got != want {
			t.Fatalf("the trees differ (%v)", err)
		}
	})

	t.Run("chains fold as on the server", func(t *testing.T) {
		for sql, want := range map[string]string{
			"SELECT 1 FROM a, b RIGHT JOIN c ON 1, d LEFT ANTI JOIN e USING x":                       "((((a , b) RIGHT c) , d) ANTI LEFT e)",
			"SELECT 1 FROM a EXCEPT SELECT 1 FROM b EXCEPT SELECT 1 FROM c":                          "((a EXCEPT b) EXCEPT c)",
			"SELECT 1 FROM a UNION ALL SELECT 1 FROM b INTERSECT DISTINCT SELECT 1 FROM c":           "(a UNION ALL (b INTERSECT DISTINCT c))",
			"SELECT 1 FROM a UNION ALL (SELECT 1 FROM b UNION DISTINCT SELECT 1 FROM c)":             "(a UNION ALL (b UNION DISTINCT c))",
			"SELECT 1 FROM a INTERSECT SELECT 1 FROM b UNION SELECT 1 FROM c EXCEPT FROM d SELECT 1": "(((a INTERSECT b) UNION c) EXCEPT d)",
		} {
			if query, err := parse(ctx, sql, node.Normalize); err != nil || outline(query) != want {
				t.Errorf("%s: %v, want %s", sql, err, want)
			}
		}
	})

	t.Run("ALL keeps its meaning for an empty subquery", func(t *testing.T) {
		e, err := syntax.NormalizeExpr(ctx, "a > ALL (SELECT b FROM t)", node.Normalize)
		if quantified, ok := e.(*syntax.Quantified); !ok || !quantified.All || quantified.Op != "greater" {
			t.Fatalf("got %#v, %v", e, err)
		}
	})

	t.Run("a lifted literal comes back with its slot", func(t *testing.T) {
		query, err := parse(ctx, "SELECT 1 FROM t WHERE a = 'it''s' AND b > -5", node.Normalize)
		if err != nil {
			t.Fatal(err)
		}
		where := query.(*syntax.Select).Where.(*syntax.Call)
		if got := where.Args[1].(*syntax.Call).Args[1]; spell(where) != `and(equals(a, 'it\'s'), greater(b, -5))` ||
			!reflect.DeepEqual(got, &syntax.Literal{Kind: syntax.Number, SQL: "-5", Slot: 2}) {
			t.Fatalf("got %s, %+v", spell(where), got)
		}
	})

	t.Run("a syntax error quotes the user's text", func(t *testing.T) {
		_, err := parse(ctx, "SELECT 1 FROM t WHERE a = 'x' AND AND b = 'y'", node.Normalize)
		if exception.CodeOf(err) != exception.SyntaxError || !strings.Contains(err.Error(), "b = 'y'") || strings.Contains(err.Error(), "formatQuery") {
			t.Fatalf("got %v", err)
		}
	})

	t.Run("strings mean what they mean on the server", func(t *testing.T) {
		for _, literal := range []string{`'a''b\'c'`, `'\n\t\0\a\e\v\b\f\r'`, `'\x41\%\d\N\\\/\='`, "x'4142'", "b'1000001'", "$t$a$$'$t$", "‘é’", "''"} {
			want, err := node.Query(ctx, "SELECT "+literal, "RawBLOB")
			if got := syntax.Unquote(literal); err != nil || got != want {
				t.Errorf("%s is %q, want %q (%v)", literal, got, want, err)
			}
			if again, err := node.Query(ctx, "SELECT "+syntax.QuoteString(want), "RawBLOB"); err != nil || again != want {
				t.Errorf("%q comes back as %q (%v)", want, again, err)
			}
		}
	})
}

func TestLimits(t *testing.T) {
	const deep = 200_000
	for name, sql := range map[string]string{
		"brackets":   "SELECT " + strings.Repeat("(", deep) + "1" + strings.Repeat(")", deep),
		"unclosed":   strings.Repeat("(SELECT * FROM ", deep),
		"subqueries": strings.Repeat("SELECT * FROM (", deep) + "SELECT 1" + strings.Repeat(")", deep),
		"tokens":     "SELECT 1" + strings.Repeat(",1", 1<<19),
		"negations":  "SELECT " + strings.Repeat("NOT ", deep) + "1",
		"lambdas":    "SELECT " + strings.Repeat("x -> ", deep) + "1",
		"sum":        "SELECT 1" + strings.Repeat(" + a", deep),
		"joins":      "SELECT 1 FROM a" + strings.Repeat(", a", deep),
		"unions":     "SELECT 1" + strings.Repeat(" UNION ALL SELECT 1", deep),
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := parse(t.Context(), sql, nil); !isUnsupported(err) {
				t.Fatalf("got %v", err)
			}
		})
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range slices.Concat(shop.Cases(), gaps(f)) {
		f.Add(c.SQL)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		if query, err := syntax.Parse(t.Context(), syntax.Verbatim(syntax.Standardize(sql)), nil); (query == nil) != isUnsupported(err) {
			t.Fatalf("got %v and %v", query, err)
		}
	})
}
