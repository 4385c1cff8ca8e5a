package header_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"shardwise/internal/answer"
	"shardwise/internal/exception"
	"shardwise/internal/shop"
	"shardwise/internal/testcatalog"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/header"
	"shardwise/rewrite/syntax"
)

type fixture struct {
	testcatalog.Shop
}

func (f fixture) of(t *testing.T, sql string) ([]catalog.Column, error) {
	t.Helper()
	statement, err := syntax.Scan(sql)
	if err != nil {
		t.Fatal(err)
	}
	f.Home.Described = nil
	return header.Of(t.Context(), header.Query{
		Text: statement.Query, Settings: statement.Settings, Database: shop.Database, Catalog: f.Catalog, Server: f.Home,
	})
}

// check compares with the header of one node's real result, and with its DESCRIBE.
func (f fixture) check(t *testing.T, sql string) {
	t.Helper()
	columns, err := f.of(t, sql)
	if err != nil {
		t.Fatal(err)
	}
	text, err := f.Reference.Query(t.Context(), sql, answer.Format)
	if err != nil {
		t.Fatal(err)
	}
	result := answer.Parse(text)
	var want []catalog.Column
	for i, name := range result.Names {
		want = append(want, catalog.Column{Name: syntax.Unquote("`" + name + "`"), Type: syntax.Unquote("'" + result.Types[i] + "'")})
	}
	if !slices.Equal(columns, want) {
		t.Fatalf("got %v, want %v", columns, want)
	}
	got, err := f.Home.Query(t.Context(), header.Describe(columns, nil).Stages[0].SQL, "TSV")
	if err != nil {
		t.Fatal(err)
	}
	if described, err := f.Reference.Query(t.Context(), "DESCRIBE ("+sql+")", "TSV"); err != nil || got != described {
		t.Fatalf("DESCRIBE gives %q, want %q (%v)", got, described, err)
	}
}

func TestOf(t *testing.T) {
	f := fixture{Shop: testcatalog.NewShop(t)}
	for _, c := range append(shop.Cases(),
		shop.Case{Name: "repeated names", SQL: "SELECT id, id, * FROM users_all LIMIT 1"},
		shop.Case{Name: "divisor from a subquery", SQL: "SELECT intDiv(1000, (SELECT count() FROM refunds_all))"},
		shop.Case{Name: "named after its value", SQL: "SELECT EXISTS (SELECT 1 FROM orders_all WHERE id = 77), (SELECT 1)"},
		shop.Case{Name: "table's name beside its alias", SQL: "SELECT orders_all.id, users_all.id FROM orders_all AS o, users_all AS u LIMIT 1"},
		shop.Case{Name: "odd types", SQL: "SELECT NULL, [], toLowCardinality(1), uniqState(id), INTERVAL 1 DAY AS i FROM users_all"},
	) {
		t.Run(c.Name, func(t *testing.T) { f.check(t, c.SQL) })
	}

	t.Run("no scalar subquery is run", func(t *testing.T) {
		_, err := f.of(t, "SELECT id FROM orders_all WHERE id > (SELECT throwIf(count() >= 0) FROM users_all)")
		if err != nil || len(f.Home.Described) != 1 {
			t.Fatalf("%v after %q", err, f.Home.Described)
		}
	})

	t.Run("a wrong query gets one node's error", func(t *testing.T) {
		for _, sql := range []string{
			"SELECT nope FROM orders_all",
			"SELECT id, count() FROM orders_all",
			"SELECT nope(id) FROM orders_all",
			"SELECT name + 1 FROM users_all",
			"SELECT 1 FROM orders_all JOIN nope USING (id)",
			"SELECT id FROM orders_all WHERE WHERE id > 1",
			"SELECT 1 FROM orders_all AS o WHERE EXISTS (SELECT nope FROM users_all AS u WHERE u.id = o.id)",
		} {
			_, got := f.of(t, sql)
			_, want := f.Reference.Query(t.Context(), sql, "Null")
			// The lists of what was expected, and of similar names, come in no fixed order.
			cut := func(err error) string {
				text, _, _ := strings.Cut(err.Error(), "Expected one of")
				text, _, _ = strings.Cut(text, "Maybe you meant")
				return text
			}
			if exception.CodeOf(want) == 0 || got == nil || cut(got) != cut(want) {
				t.Errorf("%s\n got %v\nwant %v", sql, got, want)
			}
		}
	})

	t.Run("the server's own limits are not the user's fault", func(t *testing.T) {
		_, err := f.of(t, "SELECT id FROM orders_all AS o WHERE id IN (SELECT u.id FROM users_all AS u WHERE u.age = o.user_id)")
		if _, ok := errors.AsType[*header.Unanalyzable](err); !ok || exception.CodeOf(err) != 0 {
			t.Fatalf("got %v", err)
		}
	})

	t.Run("a declared table", func(t *testing.T) {
		name := catalog.Name{Database: shop.Database, Table: "people"}
		f.Catalog.Tables[name] = &catalog.Table{Name: name, Kind: catalog.Sharded, Sharding: &catalog.Sharding{
			Local: catalog.Name{Database: shop.Database, Table: "users_local"}, Declared: true,
		}}
		columns, err := f.of(t, "SELECT shop.people.age FROM people")
		if want := []catalog.Column{{Name: "age", Type: "Nullable(UInt8)"}}; err != nil || !slices.Equal(columns, want) {
			t.Fatalf("got %v, %v", columns, err)
		}
	})
}
