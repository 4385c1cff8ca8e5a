package nativedoor

import (
	"testing"

	"shardwise/e2e"
	"shardwise/internal/answer"
	"shardwise/internal/native"
	"shardwise/internal/shop"
	"shardwise/internal/testcluster"
	"shardwise/rewrite/stage"
)

func TestShopCases(t *testing.T) {
	t.Parallel()
	const mostUnplanned = 10 // of 185
	env := e2e.Start(t, e2e.Options{Cluster: testcluster.Options{Shards: 3}, Shop: true})
	var unplanned []string
	for _, c := range shop.Cases() {
		t.Run(c.Name, func(t *testing.T) {
			p := open(t, env, native.Options{Compression: native.LZ4})
			if p.compare(native.Query{SQL: c.SQL}, answer.OrderedIf(c.Ordered)); p.route() != stage.Planned {
				unplanned = append(unplanned, c.Name)
			}
		})
	}
	if len(unplanned) > mostUnplanned {
		t.Errorf("%d cases were not planned, and %d may be: %q", len(unplanned), mostUnplanned, unplanned)
	}
}
