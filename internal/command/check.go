package command

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"shardwise/cluster"
	"shardwise/internal/config"
)

// Check is the check command.
type Check struct {
	Config  string `required:"" short:"c" placeholder:"FILE" help:"The configuration file."`
	Offline bool   `help:"Validate the file only, and contact no node."`
}

// Run prints a line for each node, and fails if any does.
func (c Check) Run(ctx context.Context) error {
	cfg, err := config.Load(c.Config)
	if err != nil {
		return err
	}
	fmt.Println(c.Config, "is valid")
	if c.Offline {
		return nil
	}
	var failed []string
	for _, name := range slices.Sorted(maps.Keys(cfg.Clusters)) {
		fmt.Println("cluster", name)
		if !checkCluster(ctx, cfg.Clusters[name]) {
			failed = append(failed, name)
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("the check failed for cluster %s", strings.Join(failed, ", "))
	}
	return nil
}

func checkCluster(ctx context.Context, cfg *config.Cluster) (ok bool) {
	report, err := cluster.Check(ctx, cfg)
	explained := err == nil
	if report != nil {
		for _, node := range report.Nodes {
			verdict := "ok, ClickHouse " + node.Version
			if node.Err != nil {
				verdict, explained = "FAILED: "+node.Err.Error(), true
			}
			fmt.Printf("  shard %d  %s  %s\n", node.Shard+1, node.Name, verdict)
		}
		for _, warning := range report.Warnings {
			fmt.Println("  warning:", warning)
		}
	}
	if !explained {
		fmt.Println("  FAILED:", err)
	}
	return err == nil
}
