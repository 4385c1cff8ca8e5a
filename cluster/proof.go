package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"shardwise/internal/exception"
	"shardwise/rewrite/catalog"
)

type outcome int

const (
	undecided outcome = iota
	holds
	refuted
)

// verdict is the result of examining a claim. A claim that was never examined has the zero verdict.
type verdict struct {
	outcome outcome
	// copy is what every node holds, for a claim of copies that holds.
	copy tally
	// reason says why the claim is not known to hold.
	reason string
	// retry is when an undecided claim is worth examining again.
	retry time.Time
}

func (v verdict) due() bool { return time.Now().After(v.retry) }

// proveAll examines each watched claim against the parts as they were last listed. Parts already read cost nothing.
func (c *Cluster) proveAll(ctx context.Context) {
	s := c.snapshot.Load()
	pending := slices.DeleteFunc(slices.Clone(s.watched), func(e *entry) bool { return e.claim == claim{} || !s.verdicts[e.claim].due() })
	// Small tables come first, so that one huge scan holds up nothing else.
	rows := func(e *entry) float64 {
		if stats := s.catalog.Tables[e.table.Name].Stats; stats != nil {
			return stats.Rows
		}
		return 0
	}
	slices.SortStableFunc(pending, func(a, b *entry) int { return cmp.Compare(rows(a), rows(b)) })
	for _, e := range pending {
		c.examine(ctx, e.claim, s.weights)
	}
}

// examine decides a claim for the reachable nodes' parts as they were last listed, and publishes the verdict.
func (c *Cluster) examine(ctx context.Context, subject claim, weights []int) verdict {
	start := time.Now()
	var nodes []*Node
	var sets []partSet
	for _, n := range c.reachable() {
		if set, listed := n.knownParts(subject.table); listed && current(n) {
			nodes, sets = append(nodes, n), append(sets, set)
		}
	}
	if !c.covers(nodes) {
		// The last verdict stands, as each query confirms it on the nodes that it reads.
		return verdict{}
	}
	v, err := judge(ctx, subject, weights, nodes, sets)
	if ctx.Err() != nil || errors.Is(err, errOvertaken) {
		return verdict{}
	}
	if err != nil {
		if exception.CodeOf(err) == 0 && !errors.Is(err, errHidden) {
			return verdict{}
		}
		v = verdict{reason: err.Error(), retry: time.Now().Add(max(c.cfg.Catalog.Interval*functionsEvery, restFactor*time.Since(start)))}
	}
	c.record(subject, v)
	return v
}

func (c *Cluster) record(subject claim, v verdict) {
	c.learn(func(k *knowledge) bool {
		old := k.verdicts[subject]
		if k.verdicts[subject] = v; v.reason != "" && v.reason != old.reason {
			c.log.Info("a table's rows are not as a plan could assume", "table", subject.table.String(), "reason", v.reason)
		}
		return v != old
	})
}

const copiesDiffer = "its copies hold different rows"

func misplacedOn(n *Node) verdict {
	return verdict{outcome: refuted, reason: fmt.Sprintf("shard %d holds rows that the key places elsewhere", n.Shard+1)}
}

func judge(ctx context.Context, subject claim, weights []int, nodes []*Node, sets []partSet) (verdict, error) {
	// What is already known may refute the claim without a scan.
	for i, n := range nodes {
		if subject.key != "" {
			if known, _ := n.ledger(subject.question(n, weights)).total(sets[i]); known.sum > 0 {
				return misplacedOn(n), nil
			}
		} else if sets[i].rows != sets[0].rows && !sets[i].masked && !sets[0].masked {
			return verdict{outcome: refuted, reason: copiesDiffer}, nil
		}
	}
	tallies, faults := make([]tally, len(nodes)), make([]error, len(nodes))
	each(nodes, func(i int, n *Node) { tallies[i], faults[i] = n.answer(ctx, subject.question(n, weights), sets[i]) })
	if err := cmp.Or(faults...); err != nil {
		return verdict{}, err
	}
	for i, n := range nodes {
		if subject.key != "" && tallies[i].sum > 0 {
			return misplacedOn(n), nil
		}
		if subject.key == "" && tallies[i] != tallies[0] {
			return verdict{outcome: refuted, reason: copiesDiffer}, nil
		}
	}
	if subject.key != "" {
		return verdict{outcome: holds}, nil
	}
	return verdict{outcome: holds, copy: tallies[0]}, nil
}

// Await returns a catalog in which these plain tables have their verdict, if one can be
// had. Other names are ignored, and a table that is known to be Copied costs nothing.
// A Diverged one is looked at again, since its copies may have been caught in mid-load.
func (c *Cluster) Await(ctx context.Context, names ...catalog.Name) (*catalog.Catalog, error) {
	s := c.snapshot.Load()
	var pending []claim
	var tables []catalog.Name
	for _, name := range names {
		if e := s.entries[name]; e != nil && e.claim != (claim{}) && e.claim.key == "" {
			if v := s.verdicts[e.claim]; v.outcome != holds && v.due() {
				pending, tables = append(pending, e.claim), append(tables, name)
			}
		}
	}
	if len(pending) == 0 {
		return s.catalog, nil
	}
	c.learn(func(k *knowledge) bool {
		before := len(k.asked)
		for _, name := range tables {
			k.asked[name] = true
		}
		return len(k.asked) > before
	})
	c.relist(ctx, tables...)
	for _, subject := range pending {
		c.examine(ctx, subject, s.weights)
	}
	return c.Catalog(), ctx.Err()
}

// relist brings the known parts of some tables up to date on every node that can tell.
func (c *Cluster) relist(ctx context.Context, tables ...catalog.Name) {
	each(c.reachable(), func(_ int, n *Node) { _, _ = n.listings.do(ctx, tables...) })
}
