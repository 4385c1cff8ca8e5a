package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"shardwise/internal/answer"
	"shardwise/internal/testcluster"
)

type ratesCommand struct {
	dataOptions
	Protocol    protocol       `enum:"http,native" default:"http" help:"http or native."`
	Connections int            `default:"8" help:"Connections for the small queries. A large one runs alone."`
	Duration    time.Duration  `default:"1500ms" help:"How long each side runs small queries in a round."`
	Rounds      int            `default:"3" help:"The two sides take turns this many times."`
	Only        *regexp.Regexp `placeholder:"REGEXP" help:"Run only the rows whose names match."`
}

// work is one row of the table. Its rival is the same SQL sent straight to a shard.
type work struct {
	name string
	workload
	// large says to time single runs of sql(0), and sorted that its order is fixed.
	large, sorted bool
	// config is added to the proxy's minimal configuration.
	config string
}

func fixed(sql string) func(int) string { return func(int) string { return sql } }

const exportLineitem = "SELECT * FROM lineitem FORMAT CSV"

func (o dataOptions) lookups() workload {
	orders := max(int(o.Scale*1_500_000), 1)
	return workload{settings{"database": "tpch", "optimize_skip_unused_shards": "1"}, func(int) string {
		n := 1 + rand.IntN(orders) // TPC-H uses the first 8 of every 32 keys
		return fmt.Sprintf("SELECT * FROM orders WHERE o_orderkey = %d", n/8*32+n%8)
	}}
}

func (c ratesCommand) Run(ctx context.Context) error {
	if c.Connections < 1 || c.Rounds < 1 || c.Duration <= 0 {
		return errors.New("--connections, --rounds and --duration must be positive")
	}
	tpch, site := settings{"database": "tpch"}, settings{"database": eventsDatabase}
	fmt.Printf("Scale factor %g, %d shards, %d %s connections. The rival is a shard asked directly, so the Distributed engine for a sharded table.\n\n", c.Scale, c.Shards, c.Connections, c.Protocol)
	fmt.Printf(rateFormat, "Work", "Rival", "Shardwise", "Ratio", "Proxy CPU a query")
	err := c.runAll(ctx, func() (*testcluster.Cluster, error) {
		cluster, _, err := c.startTPC(ctx, "tpch", byItem)
		return cluster, err
	}, []work{
		{name: "SELECT 1 passed through", workload: workload{nil, fixed("SELECT 1")}},
		{name: "Lookup by sharding key", workload: c.lookups()},
		{name: "CSV export", large: true, workload: workload{tpch, fixed(exportLineitem)}},
		{name: "Sorted export", large: true, sorted: true, workload: workload{tpch, fixed("SELECT * FROM orders ORDER BY o_orderkey")}},
		{name: "GROUP BY with many groups", large: true, workload: workload{tpch,
			fixed("SELECT l_partkey, l_suppkey, count(), uniqExact(l_orderkey) FROM lineitem GROUP BY l_partkey, l_suppkey")}},
	})
	if err != nil {
		return err
	}
	return c.runAll(ctx, func() (*testcluster.Cluster, error) { return startEvents(ctx, c.dataOptions) }, []work{
		{name: "Small GROUP BY, new bounds", workload: workload{site, lastHour}},
		{name: "Dashboard", workload: workload{site, panel}},
		{name: "Dashboard from a view", workload: workload{site, panel}, config: "    materialized_views: [" + eventsView + "]\n"},
		{name: "Dashboard from the cache", workload: workload{site, panel}, config: "user_defaults: {cache: true}\n"},
	})
}

const rateFormat = "%-28s %10s %10s %8s %18s\n"

func (c ratesCommand) runAll(ctx context.Context, start func() (*testcluster.Cluster, error), works []work) (err error) {
	works = slices.DeleteFunc(works, func(w work) bool { return c.Only != nil && !c.Only.MatchString(w.name) })
	if len(works) == 0 {
		return nil
	}
	cluster, err := start()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	for _, w := range works {
		err := withProxy(cluster, w.config, func(proxy proxyProcess) error {
			if err := w.verify(ctx, c.Protocol, endpointOf(cluster.Reference), proxy.endpoint); err != nil {
				return err
			}
			return c.compare(ctx, w, endpointOf(cluster.Shards[0][0]), proxy)
		})
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
	}
	return nil
}

// side adds up the rounds of the proxy or of its rival.
type side struct {
	requests       int64
	total, fastest time.Duration
}

func (s side) rate(large bool) (perSecond float64, text string) {
	if large {
		return 1 / s.fastest.Seconds(), fmt.Sprintf("%.2f s", s.fastest.Seconds())
	}
	perSecond = float64(s.requests) / s.total.Seconds()
	return perSecond, fmt.Sprintf("%.0f/s", perSecond)
}

func (c ratesCommand) round(ctx context.Context, w work, to endpoint, s *side) error {
	if w.large {
		c.Connections, c.Duration = 1, 0
	}
	requests, elapsed, err := w.drive(ctx, c.Protocol, to, c.Connections, c.Duration)
	s.requests, s.total, s.fastest = s.requests+requests, s.total+elapsed, min(s.fastest, elapsed)
	return err
}

func (c ratesCommand) compare(ctx context.Context, w work, rival endpoint, proxy proxyProcess) error {
	theirs, mine := side{fastest: math.MaxInt64}, side{fastest: math.MaxInt64}
	if !w.large { // fill the caches and open the connections
		for _, to := range []endpoint{rival, proxy.endpoint} {
			if _, _, err := w.drive(ctx, c.Protocol, to, c.Connections, c.Duration/2); err != nil {
				return err
			}
		}
	}
	before, err := proxy.cpuSeconds()
	for round := 0; round < c.Rounds && err == nil; round++ {
		err = errors.Join(c.round(ctx, w, rival, &theirs), c.round(ctx, w, proxy.endpoint, &mine))
	}
	if err != nil {
		return err
	}
	after, err := proxy.cpuSeconds()
	theirRate, theirText := theirs.rate(w.large)
	myRate, myText := mine.rate(w.large)
	cpu := time.Duration((after - before) / float64(mine.requests) * float64(time.Second))
	fmt.Printf(rateFormat, w.name, theirText, myText, fmt.Sprintf("%.2fx", myRate/theirRate), cpu.Round(time.Microsecond))
	return err
}

// verify judges the proxy by one node before anything is timed. A large result is compared as text, so over HTTP.
func (w work) verify(ctx context.Context, by protocol, reference, proxy endpoint) error {
	if w.large {
		want, err := w.digest(ctx, reference)
		if err != nil {
			return err
		}
		got, err := w.digest(ctx, proxy)
		if err == nil && got != want {
			err = errors.New("the rows differ from one node's")
		}
		return err
	}
	ask := by.asker(reference)
	for request := range 2 * len(panels) { // twice, to judge what the caches give too
		sql := w.sql(request)
		want, err := ask(ctx, reference, sql, w.settings)
		if err != nil {
			return err
		}
		got, err := ask(ctx, proxy, sql, w.settings)
		if err == nil {
			err = answer.CompareTables(got.table, want.table, answer.OrderedBy(sql))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", sql, err)
		}
	}
	return nil
}

// digest hashes a result too large to keep. The order of its lines counts only if it is sorted.
func (w work) digest(ctx context.Context, from endpoint) (sum uint64, err error) {
	reader, writer := io.Pipe()
	defer func() { _ = reader.Close() }()
	go func() {
		_, err := stream(ctx, from, w.settings, strings.NewReader(w.sql(0)), writer)
		writer.CloseWithError(err)
	}()
	lines := bufio.NewScanner(reader)
	lines.Buffer(make([]byte, 1<<20), 1<<20)
	for lines.Scan() {
		if w.sorted {
			sum *= 31
		}
		sum += xxhash.Sum64(lines.Bytes())
	}
	return sum, lines.Err()
}
