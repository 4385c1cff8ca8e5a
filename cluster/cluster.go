// Package cluster knows a cluster's nodes and what they hold: which replicas are
// healthy, how tables are defined, where their rows really are, and their statistics.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"shardwise/internal/config"
	"shardwise/rewrite/catalog"
)

// Cluster is safe for concurrent use.
type Cluster struct {
	cfg    *config.Cluster
	log    *slog.Logger
	shards []*Shard
	nodes  []*Node

	life    context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
	// These wake the workers that poll the nodes, prove claims, and gather statistics and check views.
	pollDue, proofsDue, surveyDue signal

	refreshes batcher[struct{}, struct{}]
	versions  batcher[catalog.Name, nodeVersions]
	// surveying lets one table at a time be read for statistics or a view's check.
	surveying        gate
	readingFunctions gate
	snapshot         atomic.Pointer[snapshot]

	mu    sync.Mutex
	known knowledge
}

// Shard is the replicas that hold one share of the rows.
type Shard struct {
	Index    int
	Replicas []*Node
}

// Open finds the cluster's nodes, reads their tables, and keeps watching them until Close.
// Nodes that are down are no error, unless they are all the seeds.
func Open(ctx context.Context, cfg *config.Cluster, log *slog.Logger) (*Cluster, error) {
	c, err := connect(ctx, cfg, log.With("cluster", cfg.Name))
	if err != nil {
		return nil, err
	}
	each(c.nodes, func(_ int, n *Node) { n.probe(c.life) })
	for _, n := range c.nodes {
		c.workers.Go(func() { n.watchHealth(c.life, c.pollDue) })
	}
	if _, err := c.Refresh(ctx); err != nil {
		c.log.Warn("the catalog cannot be read yet", "error", err)
	}
	c.workers.Go(c.poll)
	c.workers.Go(func() { c.work(c.proofsDue, func(ctx context.Context) { c.proveAll(ctx); c.surveyDue.raise() }) })
	c.workers.Go(func() { c.work(c.surveyDue, func(ctx context.Context) { c.survey(ctx, false) }) })
	return c, nil
}

// connect returns a cluster that does nothing in the background.
func connect(ctx context.Context, cfg *config.Cluster, log *slog.Logger) (*Cluster, error) {
	shape, err := shapeOf(ctx, cfg, log)
	if err != nil {
		return nil, err
	}
	c := &Cluster{
		cfg: cfg, log: log, known: newKnowledge(), surveying: newGate(), readingFunctions: newGate(),
		pollDue: newSignal(), proofsDue: newSignal(), surveyDue: newSignal(),
	}
	c.life, c.stop = context.WithCancel(context.Background())
	c.refreshes.run, c.versions.run, c.versions.lingers = c.refresh, c.readVersions, true
	for i, replicas := range shape {
		shard := &Shard{Index: i}
		c.shards = append(c.shards, shard)
		for j, replica := range replicas {
			n, err := newNode(c.life, cfg, replica, log)
			if err != nil {
				c.Close()
				return nil, err
			}
			n.Shard, n.Replica = i, j
			shard.Replicas, c.nodes = append(shard.Replicas, n), append(c.nodes, n)
		}
	}
	plan := c.arrange(functions{})
	c.snapshot.Store(&snapshot{layout: plan, catalog: &catalog.Catalog{Weights: plan.weights}})
	return c, nil
}

// Close stops the background work. Queries that are still running can go on picking
// nodes, but nothing is confirmed for them.
func (c *Cluster) Close() {
	c.stop()
	c.workers.Wait()
	for _, n := range c.nodes {
		n.close()
	}
}

// Name is the cluster's name in the configuration.
func (c *Cluster) Name() string { return c.cfg.Name }

// Shards lists the shards, which never change.
func (c *Cluster) Shards() []*Shard { return c.shards }

// Nodes lists every replica, shard by shard.
func (c *Cluster) Nodes() []*Node { return c.nodes }

// Catalog returns the latest snapshot. Its Version is 0 if no node has been read yet.
func (c *Cluster) Catalog() *catalog.Catalog { return c.snapshot.Load().catalog }

// Ready says why the cluster cannot answer every query, or returns nil.
func (c *Cluster) Ready() error {
	var faults []error
	if c.Catalog().Version == 0 {
		faults = append(faults, fmt.Errorf("the catalog of cluster %s has not been read", c.Name()))
	}
	for _, shard := range c.shards {
		if choose(shard.Replicas, nil, healthy) == nil {
			faults = append(faults, c.noReplica(shard))
		}
	}
	return errors.Join(faults...)
}

// Settle returns a snapshot in which every proof, statistic and view is as of now.
func (c *Cluster) Settle(ctx context.Context) (*catalog.Catalog, error) {
	if _, err := c.Refresh(ctx); err != nil {
		return nil, err
	}
	c.listWatched(ctx, c.reachable())
	c.proveAll(ctx)
	c.survey(ctx, true)
	return c.Catalog(), ctx.Err()
}

func (c *Cluster) work(due signal, job func(context.Context)) {
	for {
		select {
		case <-due:
			job(c.life)
		case <-c.life.Done():
			return
		}
	}
}
