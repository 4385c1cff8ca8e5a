package cluster

import (
	"math"
	"testing"
)

func TestStatistics(t *testing.T) {
	f := newFixture(t)
	f.shard("t", "k UInt64, few LowCardinality(String), sparse Nullable(Int32), day Date, at DateTime64(3, 'Asia/Tokyo'), price Decimal(9, 2), "+
		"note String, tags Array(UInt8), flag Bool, e Enum8('a' = 1), id UUID, ip IPv4, ratio Float32, nothing Nullable(Date), wide Int128, twice ALIAS k * 2", "k",
		`(k, few, sparse, day, at, price, note, tags, ratio) SELECT number, if(number % 10 < 7, 'common', toString(number % 10)), if(number % 4 = 0, NULL, intDiv(number, 8)),
		19000 + number % 365, 1700000000 + number, number % 1000 / 4, repeat('x', 40) || toString(number % 50000), [1], if(number % 2, nan, 1) FROM numbers(200000)`)
	f.everywhere("CREATE TABLE small ENGINE = MergeTree ORDER BY k AS SELECT number % 3 AS k FROM numbers(12)", "CREATE TABLE vacant AS small")
	f.open("catalog: {interval: 1h, sample_rows: 5000}")
	near := func(what string, got, want, tolerance float64) {
		t.Helper()
		f.expect(math.Abs(got-want) <= tolerance*want, "%s is %v, and should be near %v", what, got, want)
	}
	stats := f.table("t").Stats
	columns := stats.Columns
	if len(columns) != 15 {
		t.Fatalf("%d columns are measured", len(columns))
	}
	near("rows", stats.Rows, 200000, 0)
	for name, want := range map[string]float64{"k": 200000, "few": 4, "sparse": 25000, "day": 365, "price": 1000, "note": 50000, "flag": 1, "nothing": 0} {
		near("the distinct count of "+name, columns[name].Distinct, want, 0.03)
	}
	near("the share of NULLs", columns["sparse"].NullShare, 0.25, 0.1)
	near("a frequent value's share", columns["few"].Frequent["common"], 0.7, 0.05)
	near("a width", columns["note"].Width, 53, 0.1)
	near("the median", columns["k"].Bounds[buckets/2], 100000, 0.06)
	near("the greatest key", columns["k"].Bounds[buckets], 199999, 0)
	near("the first day", columns["day"].Bounds[0], 19000, 0)
	near("the first time", columns["at"].Bounds[0], 1700000000, 0)
	f.expect(len(columns["k"].Frequent) == 0, "a key has frequent values")
	near("a copy's rows", f.table("small").Stats.Rows, 12, 0)
	near("a small table's share", f.table("small").Stats.Columns["k"].Frequent["2"], 1.0/3, 0)
	near("an empty table's rows", f.table("vacant").Stats.Rows, 0, 0)
}

func TestStatisticsFollowGrowthAndShowSkew(t *testing.T) {
	f := newFixture(t)
	f.shard("t", "k UInt64", "k", "SELECT number FROM numbers(300)")
	f.open(eager)
	f.on(f.server(0), "INSERT INTO t SELECT number * 3 FROM numbers(100, 30000)")
	f.eventually("the statistics follow", func() bool { return f.table("t").Stats.Columns["k"].Distinct > 29000 })
	f.advised("t", "skewed: shard 1 holds 99%")
}
