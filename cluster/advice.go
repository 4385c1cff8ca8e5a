package cluster

import (
	"cmp"
	"fmt"
	"slices"

	"shardwise/rewrite/catalog"
)

// Advice is something about a table that its operator should know.
type Advice struct {
	Table   catalog.Name
	Problem string
}

const (
	// A shard is skewed if it holds skewFactor times its weight's share of a table with at least skewRows rows.
	skewFactor = 1.5
	skewRows   = 10_000
)

// Advice lists the tables that are slower to query than they could be, or cannot be queried.
func (c *Cluster) Advice() []Advice {
	s := c.snapshot.Load()
	all := slices.Clone(s.advice)
	for _, e := range s.watched {
		name, v := e.table.Name, s.verdicts[e.claim]
		switch {
		case v.outcome == refuted && e.claim.key != "":
			all = append(all, Advice{name, fmt.Sprintf("its sharding key %s is false: %s", e.claim.key, v.reason)})
		case v.outcome == undecided && v.reason != "":
			all = append(all, Advice{name, "nothing can be proved of its rows: " + v.reason})
		}
		if problem := c.skew(e, s.weights); problem != "" {
			all = append(all, Advice{name, problem})
		}
	}
	for _, r := range s.rollups {
		if problem := r.summary(s.audits[r.view]).Unusable; problem != "" {
			all = append(all, Advice{r.view, notUsed + problem})
		}
	}
	slices.SortFunc(all, func(a, b Advice) int {
		return cmp.Or(compareNames(a.Table, b.Table), cmp.Compare(a.Problem, b.Problem))
	})
	return all
}

func (c *Cluster) skew(e *entry, weights []int) string {
	sources, total := c.sources(e)
	if e.table.Kind != catalog.Sharded || total.rows < skewRows || sumOf(weights) == 0 {
		return ""
	}
	for i, from := range sources {
		share, due := float64(from.rows)/float64(total.rows), float64(weights[i])/float64(sumOf(weights))
		if share > skewFactor*due {
			return fmt.Sprintf("it is skewed: shard %d holds %.0f%% of the rows, and its weight is %.0f%%", i+1, 100*share, 100*due)
		}
	}
	return ""
}
