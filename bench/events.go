package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"shardwise/internal/testcluster"
)

// The events of a web site, over thirty days, with an hourly view.
const (
	eventsDatabase = "site"
	eventsView     = eventsDatabase + ".hourly_mv"
	eventsAtScale1 = 6_000_000
	eventsDays     = 30
)

var eventsStart = time.Date(2025, time.March, 1, 0, 0, 0, 0, time.UTC)

func startEvents(ctx context.Context, o dataOptions) (*testcluster.Cluster, error) {
	rows := max(int(o.Scale*eventsAtScale1), 1)
	return startLoaded(ctx, fmt.Sprintf("site-sf%g", o.Scale), o.Shards, func(*testcluster.Cluster) (testcluster.Dataset, error) {
		return testcluster.Dataset{Database: eventsDatabase, Compact: true, Tables: []testcluster.Table{{
			Name: "events", Local: "events_local", ShardingKey: "cityHash64(user_id)",
			Columns: "ts DateTime('UTC'), user_id UInt64, country LowCardinality(String), kind LowCardinality(String), revenue Decimal(12, 2), millis UInt32",
			Engine:  "MergeTree ORDER BY ts",
			Rows: fmt.Sprintf(`SELECT toDateTime(%d + intDiv(number * %d, %d), 'UTC') AS ts, cityHash64(number, 1) %% 200000 AS user_id,
				['DE', 'FR', 'US', 'JP', 'BR', 'SE', 'TR', 'IN'][1 + cityHash64(user_id, 2) %% 8] AS country,
				['view', 'view', 'view', 'click', 'cart', 'buy'][1 + cityHash64(number, 3) %% 6] AS kind,
				toDecimal64(cityHash64(number, 4) %% 20000, 2) / 100 AS revenue, cityHash64(number, 5) %% 3000 AS millis FROM numbers(%[3]d)`,
				eventsStart.Unix(), eventsDays*86400, rows),
		}}, OnShards: []string{
			`CREATE TABLE hourly (hour DateTime('UTC'), country LowCardinality(String), kind LowCardinality(String),
				hits SimpleAggregateFunction(sum, UInt64), total_revenue SimpleAggregateFunction(sum, Decimal(38, 2)),
				total_millis SimpleAggregateFunction(sum, UInt64), max_millis SimpleAggregateFunction(max, UInt32))
				ENGINE = AggregatingMergeTree ORDER BY (hour, country, kind)`,
			"INSERT INTO hourly " + hourly,
			"CREATE MATERIALIZED VIEW " + eventsView + " TO hourly AS " + hourly,
		}}, nil
	})
}

const hourly = `SELECT toStartOfHour(ts) AS hour, country, kind, count() AS hits, sum(revenue) AS total_revenue,
	sum(millis) AS total_millis, max(millis) AS max_millis FROM site.events_local GROUP BY hour, country, kind`

var panels = []string{
	"SELECT sum(revenue) FROM events WHERE kind = 'buy'",
	"SELECT avg(millis), max(millis) FROM events",
	"SELECT country, count() AS n FROM events GROUP BY country ORDER BY n DESC",
	"SELECT kind, count() FROM events GROUP BY kind",
	"SELECT toDate(ts) AS day, count() FROM events GROUP BY day ORDER BY day",
	"SELECT toDate(ts) AS day, sum(revenue) FROM events WHERE kind = 'buy' GROUP BY day ORDER BY day",
	"SELECT toStartOfHour(ts) AS at, avg(millis) FROM events WHERE country = 'DE' GROUP BY at ORDER BY at",
	"SELECT country, kind, count(), sum(revenue) FROM events GROUP BY country, kind",
	"SELECT country, sum(revenue) AS total FROM events WHERE kind IN ('cart', 'buy') GROUP BY country ORDER BY total DESC LIMIT 5",
	"SELECT toStartOfWeek(ts) AS week, country, max(millis) FROM events GROUP BY week, country",
}

func panel(request int) string { return panels[request%len(panels)] }

// lastHour groups one hour, with new bounds each time.
func lastHour(int) string {
	from := eventsStart.Add(time.Duration(rand.IntN(eventsDays*86400-3600)) * time.Second)
	return fmt.Sprintf("SELECT country, count(), sum(revenue) FROM events WHERE ts >= '%s' AND ts < '%s' GROUP BY country",
		from.Format(time.DateTime), from.Add(time.Hour).Format(time.DateTime))
}
