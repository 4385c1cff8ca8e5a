package demo

import (
	"context"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"shardwise/internal/shop"
	"shardwise/internal/testcluster"
)

// Orders and items are sharded by different keys, so rows must move.
const join = `SELECT u.country AS country, count() AS lines, sum(i.price * i.qty) AS revenue
FROM users_all AS u
JOIN orders_all AS o ON o.user_id = u.id
JOIN items_all AS i ON i.order_id = o.id
GROUP BY country ORDER BY revenue DESC LIMIT 5`

const suggestion = "SELECT u.tier, sum(o.amount) FROM users_all u JOIN orders_all o ON o.user_id = u.id GROUP BY u.tier"

const runs = 10

var errorName = regexp.MustCompile(`\(([A-Z_]{6,})\)`)

// contender is one way to have the join answered.
type contender struct {
	name, endpoint, settings string

	rows    string
	fastest time.Duration
	err     error
}

// showJoin gives the join's answer, its stages, and its time beside the Distributed engine's.
func showJoin(ctx context.Context, proxyURL, nodeURL string) (string, error) {
	ours := &contender{name: "Shardwise", endpoint: proxyURL}
	all := []*contender{
		ours,
		{name: "Distributed engine, as it comes", endpoint: nodeURL},
		{name: "Distributed engine, GLOBAL joins", endpoint: nodeURL, settings: " SETTINGS distributed_product_mode = 'global', prefer_global_in_and_join = 1"},
	}
	for range runs { // in turns, so that noise hits them alike
		for _, c := range all {
			c.run(ctx)
		}
	}
	if ours.err != nil {
		return "", ours.err
	}
	stages, err := testcluster.Post(ctx, proxyURL, "EXPLAIN SHARDS "+join, params("TSVRaw"))
	if err != nil {
		return "", err
	}
	var b strings.Builder
	fmt.Fprintf(&b, "\n%s\n\n%s\nEXPLAIN SHARDS:\n\n%s\nThe fastest of %d runs:\n\n", join, ours.rows, stages.Body, runs)
	for _, c := range all {
		verdict := fmt.Sprintf("%.1f ms", c.fastest.Seconds()*1000)
		switch {
		case c.err != nil && errorName.MatchString(c.err.Error()):
			verdict = "refuses it " + errorName.FindString(c.err.Error())
		case c.err != nil:
			return "", c.err
		case c.rows != ours.rows:
			verdict += ", with another answer"
		}
		fmt.Fprintf(&b, "  %-36s %s\n", c.name, verdict)
	}
	return b.String(), nil
}

func (c *contender) run(ctx context.Context) {
	if c.err != nil {
		return
	}
	start := time.Now()
	response, err := testcluster.Post(ctx, c.endpoint, join+c.settings, params("PrettyCompactNoEscapesMonoBlock"))
	if elapsed := time.Since(start); c.fastest == 0 || elapsed < c.fastest {
		c.fastest = elapsed
	}
	c.rows, c.err = response.Body, err
}

func params(format string) url.Values {
	return url.Values{"database": {shop.Database}, "default_format": {format}}
}
