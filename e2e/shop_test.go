package e2e

import (
	"fmt"
	"testing"

	"shardwise/internal/answer"
	"shardwise/internal/shop"
	"shardwise/internal/testcluster"
	"shardwise/rewrite/stage"
)

func TestShopCasesOverHTTP(t *testing.T) {
	const mostUnplanned = 10 // of 185
	for _, shards := range []int{2, 3, 4} {
		t.Run(fmt.Sprint(shards, "shards"), func(t *testing.T) {
			t.Parallel()
			env := Start(t, Options{Cluster: testcluster.Options{Shards: shards}, Shop: true})
			var unplanned []string
			for _, c := range shop.Cases() {
				t.Run(c.Name, func(t *testing.T) {
					route, err := env.Compare(t.Context(), c.SQL, nil, answer.OrderedIf(c.Ordered))
					if route != stage.Planned {
						unplanned = append(unplanned, c.Name)
					}
					if err != nil {
						t.Errorf("%s (%s)\n%v", c.SQL, route, err)
					}
				})
			}
			if len(unplanned) > mostUnplanned {
				t.Errorf("%d cases were not planned, and %d may be: %q", len(unplanned), mostUnplanned, unplanned)
			}
		})
	}
}
