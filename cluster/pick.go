package cluster

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"shardwise/internal/exception"
)

// Pick returns a shard's least loaded healthy replica. If there is none it returns one
// that is marked down, which may have come back. It never returns one that lags too far.
func (c *Cluster) Pick(shard int, avoid ...*Node) (*Node, error) {
	if n := best(c.shards[shard].Replicas, avoid); n != nil {
		return n, nil
	}
	return nil, c.noReplica(c.shards[shard])
}

// PickAny is Pick over all shards.
func (c *Cluster) PickAny(avoid ...*Node) (*Node, error) {
	if n := best(c.nodes, avoid); n != nil {
		return n, nil
	}
	return nil, c.noNode()
}

// Home returns the first healthy node in the configured order, so that clients see
// the same plain tables from one statement to the next.
func (c *Cluster) Home(avoid ...*Node) (*Node, error) {
	for _, n := range c.nodes {
		if healthy(n) && !slices.Contains(avoid, n) {
			return n, nil
		}
	}
	return c.PickAny(avoid...)
}

func best(nodes, avoid []*Node) *Node {
	if n := choose(nodes, avoid, healthy); n != nil {
		return n
	}
	return choose(nodes, avoid, current)
}

// choose returns the least loaded node that fits. Chance decides between equals.
func choose(nodes, avoid []*Node, fits func(*Node) bool) (chosen *Node) {
	for i, first := 0, rand.IntN(len(nodes)); i < len(nodes); i++ {
		n := nodes[(first+i)%len(nodes)]
		if fits(n) && !slices.Contains(avoid, n) && (chosen == nil || n.running.Load() < chosen.running.Load()) {
			chosen = n
		}
	}
	return chosen
}

// reachable lists the nodes that answer.
func (c *Cluster) reachable() []*Node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *Node) bool { return !answers(n) })
}

// covers reports whether every shard has a replica among the nodes.
func (c *Cluster) covers(nodes []*Node) bool {
	shards := map[int]bool{}
	for _, n := range nodes {
		shards[n.Shard] = true
	}
	return len(shards) == len(c.shards)
}

func (c *Cluster) noReplica(shard *Shard) error {
	return exception.New(exception.AllConnectionTriesFail,
		fmt.Sprintf("Shard %d of cluster %s has no replica left: %s", shard.Index+1, c.Name(), excuses(shard.Replicas)))
}

func (c *Cluster) noNode() error {
	return exception.New(exception.AllConnectionTriesFail, fmt.Sprintf("Cluster %s has no node left: %s", c.Name(), excuses(c.nodes)))
}

func excuses(nodes []*Node) string {
	lines := make([]string, len(nodes))
	for i, n := range nodes {
		switch h := n.health.Load(); {
		case h.err != nil:
			lines[i] = fmt.Sprintf("%s is down (%v)", n.Name, h.err)
		case !current(n):
			lines[i] = fmt.Sprintf("%s lags by %v", n.Name, h.lag)
		default:
			lines[i] = n.Name + " was tried"
		}
	}
	return strings.Join(lines, "; ")
}
