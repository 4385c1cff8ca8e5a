package cluster

import (
	"context"
	"slices"

	"shardwise/rewrite/catalog"
)

// confirmRows bounds the new rows that a query waits to have proved on one node. With more,
// as after a great merge, it runs without the proof until the background work catches up.
const confirmRows = 50_000_000

// Confirm checks, on the nodes that a query read, that what cat says of some tables is still true:
// the placement of a sharded table, the copies of a plain one, or the agreement of a materialized
// view. Call it once the query's stages have begun to read. It costs one query a node, and reads
// rows only from parts that are new.
//
// It returns the tables for which that is false or cannot be told, and the catalog is updated by then.
// The only error is the context's.
func (c *Cluster) Confirm(ctx context.Context, cat *catalog.Catalog, tables []catalog.Name, read []*Node) ([]catalog.Name, error) {
	s := c.snapshot.Load()
	var stored []catalog.Name
	checks := make([]check, len(tables))
	for i, name := range tables {
		var needs []catalog.Name
		checks[i], needs = c.checkFor(s, cat, name)
		stored = append(stored, needs...)
	}
	var nodes []*Node
	for _, n := range read {
		if !slices.Contains(nodes, n) && len(stored) > 0 {
			nodes = append(nodes, n)
		}
	}
	passed := make([][]bool, len(nodes))
	each(nodes, func(i int, n *Node) {
		parts, err := n.listings.do(ctx, stored...)
		for _, check := range checks {
			passed[i] = append(passed[i], err == nil && check != nil && check(ctx, n, parts))
		}
	})
	var failed []catalog.Name
	for i, name := range tables {
		if checks[i] == nil || slices.ContainsFunc(passed, func(node []bool) bool { return !node[i] }) {
			failed = append(failed, name)
		}
	}
	return failed, ctx.Err()
}

// check confirms one assumption on one node, given its parts.
type check func(context.Context, *Node, listing) bool

// checkFor returns the check of what cat says of a table, and the tables whose parts it
// needs. The check is nil if the table has been redefined since.
func (c *Cluster) checkFor(s *snapshot, cat *catalog.Catalog, name catalog.Name) (check, []catalog.Name) {
	for _, r := range s.rollups {
		if r.view == name {
			return c.rollupCheck(cat, r)
		}
	}
	e, assumed := s.entries[name], cat.Tables[name]
	if e == nil || assumed == nil || e.claim == (claim{}) || (assumed.Sharding == nil) != (e.table.Sharding == nil) {
		return nil, nil
	}
	if then := assumed.Sharding; then != nil && (then.Key != e.claim.key || then.Local != e.stored || !slices.Equal(cat.Weights, s.weights)) {
		return nil, nil
	}
	return func(ctx context.Context, n *Node, parts listing) bool {
		q := e.claim.question(n, s.weights)
		if _, unread := n.ledger(q).total(parts[e.stored]); unread > confirmRows {
			c.proofsDue.raise()
			return false
		}
		found, err := n.answer(ctx, q, parts[e.stored])
		switch v := s.verdicts[e.claim]; {
		case err != nil:
			return false
		case e.claim.key != "":
			if found.sum > 0 {
				c.record(e.claim, misplacedOn(n))
			}
			return found.sum == 0
		case v.outcome == holds && v.copy == found:
			return true
		}
		// This copy has changed. The others may have changed with it.
		c.relist(ctx, e.stored)
		v := c.examine(ctx, e.claim, s.weights)
		return v.outcome == holds && v.copy == found
	}, []catalog.Name{e.stored}
}
