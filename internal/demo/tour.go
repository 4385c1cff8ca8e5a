package demo

import (
	"context"
	"fmt"
	"math"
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

// showJoin gives the join's answer, its stages, and its time beside the Distributed engine's.
func showJoin(ctx context.Context, proxyURL, nodeURL string) (string, error) {
	rows, elapsed, err := fastest(ctx, proxyURL, join)
	if err != nil {
		return "", err
	}
	stages, err := testcluster.Post(ctx, proxyURL, "EXPLAIN SHARDS "+join, params("TSVRaw"))
	if err != nil {
		return "", err
	}
	var b strings.Builder
	fmt.Fprintf(&b, "\n%s\n\n%s\nEXPLAIN SHARDS:\n\n%s\nThe fastest of %d runs:\n\n", join, rows, stages.Body, runs)
	const line = "  %-36s %s\n"
	fmt.Fprintf(&b, line, "Shardwise", milliseconds(elapsed))
	for _, rival := range []struct{ name, settings string }{
		{"Distributed engine, as it comes", ""},
		{"Distributed engine, GLOBAL joins", " SETTINGS distributed_product_mode = 'global', prefer_global_in_and_join = 1"},
	} {
		theirs, elapsed, err := fastest(ctx, nodeURL, join+rival.settings)
		verdict := milliseconds(elapsed)
		switch {
		case err != nil && errorName.MatchString(err.Error()):
			verdict = "refuses it " + errorName.FindString(err.Error())
		case err != nil:
			return "", err
		case theirs != rows:
			verdict += ", with another answer"
		}
		fmt.Fprintf(&b, line, rival.name, verdict)
	}
	return b.String(), nil
}

func fastest(ctx context.Context, endpoint, sql string) (rows string, best time.Duration, err error) {
	best = math.MaxInt64
	for range runs {
		start := time.Now()
		response, err := testcluster.Post(ctx, endpoint, sql, params("PrettyCompactNoEscapesMonoBlock"))
		if err != nil {
			return "", 0, err
		}
		rows, best = response.Body, min(best, time.Since(start))
	}
	return rows, best, nil
}

func params(format string) url.Values {
	return url.Values{"database": {shop.Database}, "default_format": {format}}
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
