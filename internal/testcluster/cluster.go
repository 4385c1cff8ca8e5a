// Package testcluster runs real ClickHouse nodes on loopback, for tests, benchmarks and the demo.
//
// A node is a child process of the running binary, which loads the engine as a shared library.
// Importing this package is all that a binary or a test needs to do for that.
package testcluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Name is the cluster's name in every node's remote_servers.
const Name = "main"

// Options describe a cluster. The zero value is one shard of one replica.
type Options struct {
	Shards   int
	Replicas int
	// Weights has one entry a shard. Without it each weighs 1.
	Weights []int
	// Reference adds a node outside the cluster, to hold all the rows.
	Reference bool
	// Users is merged into users.xml: <users>, <profiles>, <roles> or <quotas> elements.
	Users string
	// Config is merged into config.xml.
	Config string
	// Dir keeps the nodes' data between runs. Without it the data is deleted at the end.
	Dir string
	// Progress shows the engine's download. Without it that is silent.
	Progress io.Writer
}

// Cluster is a set of running nodes. User `default` has no password and every right.
type Cluster struct {
	// Shards holds the replicas of each shard. They share nothing: load each with the same rows.
	Shards    [][]*Node
	Weights   []int
	Reference *Node
}

// Start returns when every node answers. The nodes end at Close, or when this process does.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	engine, err := locateEngine(ctx, options.Progress)
	if err != nil {
		return nil, err
	}
	c := &Cluster{}
	if err = c.layOut(engine, options); err == nil {
		err = c.Each(func(node *Node) error {
			if err := node.writeConfig(c.remoteServers(), options); err != nil {
				return err
			}
			return node.Restart(ctx)
		})
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// TB is the part of testing.TB that New needs.
type TB interface {
	Helper()
	Context() context.Context
	Cleanup(func())
	Error(args ...any)
	Fatal(args ...any)
}

// New starts a cluster that ends with the test.
func New(t TB, options Options) *Cluster {
	t.Helper()
	c, err := Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Error(err)
		}
	})
	return c
}

func (c *Cluster) layOut(engine string, options Options) error {
	shards := max(options.Shards, len(options.Weights), 1)
	if c.Weights = options.Weights; len(c.Weights) == 0 {
		c.Weights = slices.Repeat([]int{1}, shards)
	}
	if len(c.Weights) != shards {
		return fmt.Errorf("%d weights for %d shards", len(c.Weights), shards)
	}
	c.Shards = make([][]*Node, shards)
	for shard := range c.Shards {
		for replica := range max(options.Replicas, 1) {
			node, err := newNode(engine, options.Dir, shard+1, replica+1)
			if err != nil {
				return err
			}
			c.Shards[shard] = append(c.Shards[shard], node)
		}
	}
	if !options.Reference {
		return nil
	}
	var err error
	c.Reference, err = newNode(engine, options.Dir, 0, 1)
	return err
}

// Members lists every replica of every shard, without the reference.
func (c *Cluster) Members() []*Node { return slices.Concat(c.Shards...) }

// Nodes lists the members and then the reference.
func (c *Cluster) Nodes() []*Node {
	if c.Reference == nil {
		return c.Members()
	}
	return append(c.Members(), c.Reference)
}

// Each calls do for all nodes at once, the reference among them.
func (c *Cluster) Each(do func(*Node) error) error {
	var group errgroup.Group
	for _, node := range c.Nodes() {
		group.Go(func() error {
			if err := do(node); err != nil {
				return fmt.Errorf("%s: %w", node.Name(), err)
			}
			return nil
		})
	}
	return group.Wait()
}

// Exec runs the statements in order on every node, the reference among them.
func (c *Cluster) Exec(ctx context.Context, statements ...string) error {
	return c.Each(func(node *Node) error { return node.Exec(ctx, statements...) })
}

// Close ends the nodes, and deletes their data unless Options.Dir holds it.
func (c *Cluster) Close() error { return c.Each((*Node).close) }

// ProxyConfig is the `clusters:` section of a proxy's configuration file for this cluster.
func (c *Cluster) ProxyConfig() string {
	var b strings.Builder
	fmt.Fprintf(&b, "clusters:\n  %s:\n    shards:\n", Name)
	for shard, replicas := range c.Shards {
		b.WriteString("      - replicas:\n")
		for _, node := range replicas {
			fmt.Fprintf(&b, "          - {host: %s, http_port: %d, native_port: %d}\n", Host, node.HTTPPort, node.NativePort)
		}
		if c.Weights[shard] != 1 {
			fmt.Fprintf(&b, "        weight: %d\n", c.Weights[shard])
		}
	}
	return b.String()
}

func (c *Cluster) remoteServers() string {
	var b strings.Builder
	for shard, replicas := range c.Shards {
		fmt.Fprintf(&b, "<shard><weight>%d</weight>", c.Weights[shard])
		for _, node := range replicas {
			fmt.Fprintf(&b, "<replica><host>%s</host><port>%d</port></replica>", Host, node.NativePort)
		}
		b.WriteString("</shard>")
	}
	return fmt.Sprintf("<%s>%s</%[1]s>", Name, b.String())
}

// CacheDir is where downloads and generated data stay between runs.
func CacheDir() (string, error) {
	base, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(base, "shardwise")
	return dir, os.MkdirAll(dir, 0o755)
}
