package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"shardwise/internal/shop"
	"shardwise/internal/testcluster"
)

type tpcCommand struct {
	Suite string `arg:"" enum:"tpch,tpcds,features" help:"tpch, tpcds, or features for a query of each kind over TPC-H's tables."`
	dataOptions
	Layout   string         `enum:"item,order" default:"item" help:"TPC-DS: 'item' shards the facts by item and copies small dimensions; 'order' shards the facts by order or ticket number, and every dimension too."`
	Protocol protocol       `enum:"http,native" default:"http" help:"http or native."`
	ANSI     bool           `help:"Send shardwise_dialect=ansi, and judge by DuckDB's answers."`
	Only     *regexp.Regexp `placeholder:"REGEXP" help:"Run only the queries whose names match, such as 'q0[35]'."`
	Stock    []string       `enum:"stock,global,allow,none" default:"stock,global,allow" help:"The Distributed engine's modes to run, or none."`
	Runs     int            `default:"3" help:"The fastest of this many runs counts."`
	Limit    time.Duration  `default:"15s" help:"The longest that one run may take."`
	Chart    string         `type:"path" placeholder:"FILE" help:"Write an SVG chart."`
}

const (
	oneNode   = "one node"
	shardwise = "shardwise"
	features  = "features"
)

//go:embed features.sql
var featureQueries string

// stockModes are the Distributed engine as it comes, with GLOBAL joins forced, and with N² fan-out allowed.
var stockModes = map[string]settings{
	"stock":  {},
	"global": {"distributed_product_mode": "global", "prefer_global_in_and_join": "1"},
	"allow":  {"distributed_product_mode": "allow"},
}

// standardSQL brings ClickHouse's NULLs and set operations as near to the standard as settings can.
var standardSQL = settings{
	"join_use_nulls": "1", "group_by_use_nulls": "1",
	"union_default_mode": "DISTINCT", "intersect_default_mode": "DISTINCT", "except_default_mode": "DISTINCT",
}

// target is one way to have a query answered.
type target struct {
	name string
	endpoint
	settings settings
}

// Run fails if the proxy gets wrong, or cannot run, a query whose answer is known.
func (c tpcCommand) Run(ctx context.Context) (err error) {
	if c.Runs < 1 || c.Limit <= 0 {
		return errors.New("--runs and --limit must be positive")
	}
	if c.Suite != "tpcds" && c.Layout != byItem {
		return errors.New("--layout is for tpcds")
	}
	if c.Suite == features && c.ANSI {
		return errors.New("--ansi is for tpch and tpcds")
	}
	cluster, dir, err := c.startTPC(ctx, c.database(), c.Layout)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	queries, err := c.queries(dir)
	if err != nil {
		return err
	}
	ask := c.Protocol.asker(endpointOf(cluster.Reference))
	return withProxy(cluster, "", func(proxy proxyProcess) error {
		all := results{targets: c.targets(cluster, proxy.endpoint)}
		for _, query := range queries {
			all.nameWidth = max(all.nameWidth, len(query.Name))
		}
		fmt.Printf("%s\n\n%s\n", c.title(), all.heading())
		for _, query := range queries {
			outcomes, err := c.runQuery(ctx, ask, all.targets, query, dir)
			if err != nil {
				return err
			}
			all.queries = append(all.queries, queryResult{query.Name, outcomes})
			fmt.Println(all.line(len(all.queries) - 1))
		}
		fmt.Print("\n", all.summary())
		if c.Chart != "" {
			if err := os.WriteFile(c.Chart, []byte(all.chart(c.title())), 0o644); err != nil {
				return err
			}
		}
		return all.faults()
	})
}

func (c tpcCommand) database() string {
	if c.Suite == features {
		return "tpch"
	}
	return c.Suite
}

// queries returns those of the suite that --only matches.
func (c tpcCommand) queries(dir string) ([]shop.Case, error) {
	queries := shop.ReadCases(featureQueries)
	if c.Suite != features {
		files, err := filesEnding(dir, ".sql")
		if err != nil {
			return nil, err
		}
		queries = nil
		for _, file := range files {
			text, err := os.ReadFile(file)
			if err != nil {
				return nil, err
			}
			queries = append(queries, shop.Case{Name: strings.TrimSuffix(filepath.Base(file), ".sql"), SQL: strings.TrimSuffix(strings.TrimSpace(string(text)), ";")})
		}
	}
	queries = slices.DeleteFunc(queries, func(query shop.Case) bool { return c.Only != nil && !c.Only.MatchString(query.Name) })
	if len(queries) == 0 {
		return nil, errors.New("no query matches --only")
	}
	return queries, nil
}

func (c tpcCommand) title() string {
	title := map[string]string{"tpch": "TPC-H", "tpcds": "TPC-DS by " + c.Layout, features: "Features"}[c.Suite]
	if c.ANSI {
		title += ", ANSI dialect"
	}
	return fmt.Sprintf("%s, scale factor %g, %d shards, %s, fastest of %d", title, c.Scale, c.Shards, c.Protocol, c.Runs)
}

// targets starts with the one node, by which the others are judged.
func (c tpcCommand) targets(cluster *testcluster.Cluster, proxy endpoint) []target {
	plain := settings{"database": c.database(), "max_execution_time": fmt.Sprint(c.Limit.Seconds())}
	direct := plain.with(standardSQL)
	targets := []target{{oneNode, endpointOf(cluster.Reference), direct}}
	for _, name := range c.Stock {
		if mode, ok := stockModes[name]; ok {
			targets = append(targets, target{name, endpointOf(cluster.Shards[0][0]), direct.with(mode)})
		}
	}
	if c.ANSI {
		direct = plain.with(settings{"shardwise_dialect": "ansi"})
	}
	return append(targets, target{shardwise, proxy, direct})
}

// runQuery runs one query on all targets in turn, so that noise hits them alike.
func (c tpcCommand) runQuery(ctx context.Context, ask asker, targets []target, query shop.Case, dir string) (_ map[string]outcome, err error) {
	sql := query.SQL
	var check judge
	if c.ANSI {
		if check, err = judgeByStandard(filepath.Join(dir, query.Name+".json"), sql); err != nil {
			return nil, err
		}
	}
	outcomes := map[string]outcome{}
	for _, target := range targets {
		o := c.runTarget(ctx, ask, target, sql, check)
		if target.name == oneNode && o.verdict == unjudged {
			o.verdict, check = right, judgeByNode(o.table, sql)
		}
		o.judged = check != nil
		outcomes[target.name] = o
	}
	return outcomes, ctx.Err()
}

func (c tpcCommand) runTarget(ctx context.Context, ask asker, t target, sql string, check judge) (o outcome) {
	for run := range c.Runs {
		limited, cancel := context.WithTimeout(ctx, c.Limit+20*time.Second)
		r, err := ask(limited, t.endpoint, sql, t.settings)
		cancel()
		if err != nil {
			return outcome{verdict: failed, fault: err}
		}
		if run > 0 {
			r.elapsed = min(r.elapsed, o.elapsed)
		}
		if o = (outcome{reply: r, verdict: unjudged}); check == nil {
			continue
		}
		if o.verdict, o.fault = right, check(r.table); o.fault != nil {
			o.verdict = wrong
			break
		}
	}
	return o
}
