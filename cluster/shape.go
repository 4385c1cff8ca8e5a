package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"shardwise/internal/config"
	"shardwise/rewrite/syntax"
)

// remote is a cluster as a node's system.clusters has it.
type remote []remoteShard

type remoteShard struct {
	weight   int
	replicas []remoteReplica
}

type remoteReplica struct {
	host, address string
	port          uint16
	// self is true if the node knows this replica to be itself.
	self bool
}

func (n *Node) readRemotes(ctx context.Context) (map[string]remote, error) {
	remotes := map[string]remote{}
	var (
		name          string
		shard, weight uint32
		replica       remoteReplica
	)
	err := n.query(ctx, lookup, `SELECT cluster, shard_num, shard_weight, host_name, host_address, port, toBool(is_local)
		FROM system.clusters ORDER BY cluster, shard_num, replica_num`, eachRow(func() {
		for len(remotes[name]) < int(shard) {
			remotes[name] = append(remotes[name], remoteShard{weight: int(weight)})
		}
		last := &remotes[name][len(remotes[name])-1]
		last.replicas = append(last.replicas, replica)
	}, &name, &shard, &weight, &replica.host, &replica.address, &replica.port, &replica.self))
	return remotes, err
}

func (r remote) weights() []int {
	weights := make([]int, len(r))
	for i, shard := range r {
		weights[i] = shard.weight
	}
	return weights
}

// shardsOf lists the shards of which a node is a replica. The proxy may reach the
// node by another address than its peers do, so the node's own word comes first.
func (r remote) shardsOf(n *Node) []int {
	var byWord, byAddress []int
	for i, shard := range r {
		for _, replica := range shard.replicas {
			if replica.self {
				byWord = append(byWord, i)
			}
			for _, host := range []string{replica.host, replica.address} {
				if (config.Replica{Host: host, NativePort: replica.port}).NativeAddr() == n.NativeAddr {
					byAddress = append(byAddress, i)
				}
			}
		}
	}
	if len(byWord) > 0 {
		return slices.Compact(byWord)
	}
	return slices.Compact(byAddress)
}

// compareShape says how the configured shards differ from a cluster as one node knows
// it, or else why that cannot be told.
func (c *Cluster) compareShape(n *Node, s *schema, name string) (mismatch, doubt string) {
	r, defined := s.remotes[name]
	switch shards := r.shardsOf(n); {
	case s.remotes == nil:
		return "", "the service account cannot read system.clusters on " + n.Name
	case !defined:
		return fmt.Sprintf("it names cluster %s, which %s does not know", name, n.Name), ""
	case len(r) != len(c.shards):
		return fmt.Sprintf("it names cluster %s, which has %d shards, but %d are configured", name, len(r), len(c.shards)), ""
	case len(shards) == 0:
		return fmt.Sprintf("it names cluster %s, in which the configured node %s is not found", name, n.Name), ""
	case len(shards) > 1:
		return "", fmt.Sprintf("%s serves several shards of cluster %s", n.Name, name)
	case shards[0] != n.Shard:
		return fmt.Sprintf("it names cluster %s, in which %s is shard %d, but that node is configured as shard %d", name, n.Name, shards[0]+1, n.Shard+1), ""
	}
	return "", ""
}

// shapeOf lists each shard's replicas, asking the seeds if the configuration does not say.
func shapeOf(ctx context.Context, cfg *config.Cluster, log *slog.Logger) ([][]config.Replica, error) {
	var shape [][]config.Replica
	for _, shard := range cfg.Shards {
		shape = append(shape, shard.Replicas)
	}
	if shape != nil {
		return shape, nil
	}
	var faults []error
	for _, seed := range cfg.Seeds {
		shape, err := askSeed(ctx, cfg, seed, log)
		if err == nil {
			return shape, nil
		}
		faults = append(faults, err)
	}
	return nil, fmt.Errorf("no seed gave the shards of cluster %s: %w", cfg.Name, errors.Join(faults...))
}

func askSeed(ctx context.Context, cfg *config.Cluster, seed config.Replica, log *slog.Logger) ([][]config.Replica, error) {
	n, err := newNode(ctx, cfg, seed, log)
	if err != nil {
		return nil, err
	}
	defer n.close()
	remotes, err := n.readRemotes(ctx)
	if err != nil {
		return nil, err
	}
	shape := make([][]config.Replica, len(remotes[cfg.RemoteName]))
	if len(shape) == 0 {
		return nil, fmt.Errorf("%s has no cluster named %s; set remote_name", n.Name, cfg.RemoteName)
	}
	for i, shard := range remotes[cfg.RemoteName] {
		shape[i] = make([]config.Replica, len(shard.replicas))
	}
	each(shape, func(i int, replicas []config.Replica) {
		each(remotes[cfg.RemoteName][i].replicas, func(j int, peer remoteReplica) {
			replicas[j] = withHTTPPort(ctx, cfg, config.Replica{Host: peer.host, NativePort: peer.port, HTTPPort: seed.HTTPPort}, log)
		})
	})
	return shape, nil
}

// withHTTPPort finds the port that system.clusters does not give: in the seeds, or from
// the node itself. Failing both, the replica keeps the port that it has.
func withHTTPPort(ctx context.Context, cfg *config.Cluster, replica config.Replica, log *slog.Logger) config.Replica {
	for _, seed := range cfg.Seeds {
		if seed.NativeAddr() == replica.NativeAddr() {
			return seed
		}
	}
	name := "http_port"
	if cfg.TLS != nil {
		name = "https_port"
	}
	n, err := newNode(ctx, cfg, replica, log)
	if err == nil {
		defer n.close()
		err = n.query(ctx, lookup, "SELECT getServerPort("+syntax.QuoteString(name)+")", into(&replica.HTTPPort))
	}
	if err != nil {
		log.Warn("a node's HTTP port is taken to be the seed's", "node", replica.NativeAddr(), "error", err)
	}
	return replica
}
