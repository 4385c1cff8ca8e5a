package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"shardwise/rewrite/catalog"
)

// Refresh returns a catalog whose definitions are no older than the call. Callers that wait together share one reading.
func (c *Cluster) Refresh(ctx context.Context) (*catalog.Catalog, error) {
	if _, err := c.refreshes.do(ctx); err != nil {
		return nil, err
	}
	return c.Catalog(), nil
}

func (c *Cluster) refresh(map[struct{}]bool) (none struct{}, err error) {
	nodes := c.reachable()
	if len(nodes) == 0 {
		return none, c.noNode()
	}
	faults := make([]error, len(nodes)+1)
	each(faults, func(i int, _ error) {
		if i < len(nodes) {
			faults[i] = nodes[i].readSchema(c.life, false)
		} else {
			faults[i] = c.readFunctions()
		}
	})
	if !slices.Contains(faults[:len(nodes)], nil) || faults[len(nodes)] != nil {
		return none, fmt.Errorf("the service account cannot read the catalog of cluster %s: %w", c.Name(), cmp.Or(faults...))
	}
	c.rearrange()
	c.pollDue.raise()
	return none, nil
}

// readFunctions asks the first node that can tell, which is the home node.
func (c *Cluster) readFunctions() error {
	if err := c.readingFunctions.enter(c.life); err != nil {
		return err
	}
	defer c.readingFunctions.leave()
	err := c.noNode()
	for _, n := range c.reachable() {
		var read functions
		if read, err = n.readFunctions(c.life, c.known.functions); err == nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.known.functions = read
			return nil
		}
	}
	return err
}

// pulse sums a node's counters of finished work. While they stand still there is no
// need to look at its tables. They are only a hint: no answer rests on them.
type pulse struct {
	statements, writes uint64
}

const pulseSQL = "SELECT event, value FROM system.events"

func (n *Node) readPulse(ctx context.Context) (p pulse, err error) {
	var event string
	var value uint64
	err = n.query(ctx, lookup, pulseSQL, eachRow(func() {
		switch event {
		case "OtherQueryTimeMicroseconds":
			p.statements += value
			p.writes += value
		case "InsertQueryTimeMicroseconds", "InsertedRows", "MergedRows", "MutationTotalParts", "ReplicatedPartFetches":
			p.writes += value
		}
	}, &event, &value))
	return p, err
}

const (
	// Every thoroughEvery intervals the nodes are read whatever their pulse.
	thoroughEvery = 30
	// Listing functions costs a node far more than listing tables, so it waits functionsEvery intervals.
	functionsEvery = 5
	// Background work rests restFactor times as long as it ran.
	restFactor = 10
)

// poller follows changes that did not come through the proxy.
type poller struct {
	*Cluster
	pulses                      map[*Node]pulse
	watched                     map[catalog.Name]bool
	nodes                       []*Node
	lastThorough, lastFunctions time.Time
	functionsStale              bool
}

func (c *Cluster) poll() {
	p := poller{Cluster: c, pulses: map[*Node]pulse{}, lastThorough: time.Now(), lastFunctions: time.Now()}
	for {
		start := time.Now()
		p.look()
		// A slow round is the nodes' load or a node's failure, so the rest has a bound.
		rest := min(max(c.cfg.Catalog.Interval, restFactor*time.Since(start)), functionsEvery*c.cfg.Catalog.Interval)
		select {
		case <-time.After(rest):
		case <-c.pollDue:
		case <-c.life.Done():
			return
		}
	}
}

func (p *poller) look() {
	interval, nodes := p.cfg.Catalog.Interval, p.reachable()
	thorough := time.Since(p.lastThorough) > thoroughEvery*interval || !slices.Equal(nodes, p.nodes)
	if thorough {
		p.lastThorough, p.functionsStale = time.Now(), p.nodes != nil
	}
	p.nodes = nodes

	pulses, defined, written := make([]pulse, len(nodes)), make([]bool, len(nodes)), make([]bool, len(nodes))
	each(nodes, func(i int, n *Node) {
		now, err := n.readPulse(p.life)
		last, seen := p.pulses[n]
		unsure := thorough || !seen || err != nil || now == pulse{}
		pulses[i], defined[i], written[i] = now, unsure || now.statements != last.statements, unsure || now.writes != last.writes
		if !defined[i] {
			return
		}
		if err := n.readSchema(p.life, thorough); err != nil && p.life.Err() == nil {
			n.log.Warn("the node's tables cannot be read", "error", err)
			pulses[i] = pulse{}
		}
	})
	var changed []*Node
	for i, n := range nodes {
		if p.pulses[n] = pulses[i]; written[i] {
			changed = append(changed, n)
		}
	}
	p.functionsStale = p.functionsStale || len(nodes) > 0 && defined[0]
	reread := p.Catalog().Version == 0 || p.functionsStale && time.Since(p.lastFunctions) > functionsEvery*interval
	if reread && p.readFunctions() == nil {
		p.lastFunctions, p.functionsStale = time.Now(), false
	}
	if reread || slices.Contains(defined, true) {
		p.rearrange()
	}
	if watched := p.snapshot.Load().watchedTables(); !maps.Equal(watched, p.watched) {
		p.watched, changed = watched, nodes
	}
	p.listWatched(p.life, changed)
	p.proofsDue.raise()
}

// watchedTables holds the stored tables whose parts are followed.
func (s *snapshot) watchedTables() map[catalog.Name]bool {
	tables := map[catalog.Name]bool{}
	for _, e := range s.watched {
		tables[e.stored] = true
	}
	for _, r := range s.rollups {
		for _, target := range r.targets {
			tables[target] = true
		}
	}
	return tables
}

// listWatched brings the nodes' known parts up to date, and with them the tables' row counts.
func (c *Cluster) listWatched(ctx context.Context, nodes []*Node) {
	tables := c.snapshot.Load().watchedTables()
	if len(tables) == 0 || len(nodes) == 0 {
		return
	}
	each(nodes, func(_ int, n *Node) {
		if _, err := n.listParts(ctx, tables); err != nil {
			n.log.Debug("the node's parts cannot be read", "error", err)
		}
	})
	c.countRows()
}
