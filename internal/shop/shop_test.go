package shop

import (
	"net/url"
	"slices"
	"testing"

	"shardwise/internal/testcluster"
)

func TestReadCases(t *testing.T) {
	got := ReadCases("-- a preamble\r\n-- name: a ordered\r\nSELECT\r\n1;\r\n-- name: b\nSELECT 2;\n")
	if want := []Case{{"a", "SELECT\r\n1", true}, {"b", "SELECT 2", false}}; !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
	if n := len(Cases()); n != 185 {
		t.Errorf("the shop has %d cases", n)
	}
}

func TestShardsHoldTheReferencesRows(t *testing.T) {
	cluster := testcluster.New(t, testcluster.Options{Shards: 3, Reference: true})
	if err := Load(t.Context(), cluster); err != nil {
		t.Fatal(err)
	}
	for _, table := range []string{"users_all", "orders_all", "items_all", "events_all", "products_all", "countries", "stock_all", "payments_all", "refunds_all"} {
		sql, params := "SELECT count(), sum(cityHash64(toString(tuple(*)))) FROM "+table, url.Values{"database": {Database}}
		want, err := cluster.Reference.Query(t.Context(), sql, params)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := cluster.Shards[0][0].Query(t.Context(), sql, params); err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", table, got, err, want)
		}
	}
}
