package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

type soakCommand struct {
	dataOptions
	Connections int           `default:"500" help:"Connections, all kept busy."`
	Duration    time.Duration `default:"5m" help:"How long to run."`
}

// Run fails at the first query that does.
func (c soakCommand) Run(ctx context.Context) (err error) {
	const samples = 10
	if c.Connections < 1 || c.Duration < samples {
		return errors.New("--connections and --duration must be positive")
	}
	cluster, _, err := c.startTPC(ctx, "tpch", byItem)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()

	lookups := c.lookups()
	mixed := workload{lookups.settings, func(request int) string {
		switch request % 4 {
		case 0:
			return fmt.Sprintf("SELECT s_nationkey, count() FROM supplier WHERE s_acctbal > %d GROUP BY s_nationkey", request%9000)
		case 1:
			return lookups.sql(request)
		}
		return "SELECT 1"
	}}
	return withProxy(cluster, "", func(proxy proxyProcess) error {
		fmt.Printf("%d connections: half the queries are passed through, a quarter are lookups, and a quarter read all shards.\n\n", c.Connections)
		fmt.Printf("%8s %10s %16s\n", "Time", "Queries", "Proxy's memory")
		start, total := time.Now(), int64(0)
		for range samples {
			requests, _, err := mixed.drive(ctx, "http", proxy.endpoint, c.Connections, c.Duration/samples)
			if err != nil {
				return err
			}
			total += requests
			now, peak, err := proxy.memory()
			if err != nil {
				return err
			}
			fmt.Printf("%8s %10d %13.0f MB (peak %.0f)\n", time.Since(start).Round(time.Second), total, now, peak)
		}
		return nil
	})
}
