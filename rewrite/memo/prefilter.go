package memo

import (
	"slices"

	"shardwise/rewrite/plan"
)

// A test of each row costs more than a probe of a small table. It pays if it spares most rows a probe of a large
// one, or lets granules' other columns go unread. An index costs a second reading of the keys, so it must skip more.
const (
	largeTable  = 30_000
	rareMatch   = 0.2
	granule     = 8192
	manySkipped = 4e6
)

func (s *Search) choosePrefilter(p *pairing, mirrored bool, nodes float64) plan.Prefilter {
	probe, build, choice := p.left, p.right, plan.NoPrefilter
	if mirrored {
		probe, build = build, probe
	}
	if p.strictness != "" || p.kind != plan.Inner && p.kind != plan.Semi && !mirrored {
		return choice
	}
	if s.noise != nil && len(p.edges) > 0 {
		return []plan.Prefilter{plan.NoPrefilter, plan.ByRow, plan.ByIndex}[s.noise.IntN(3)]
	}
	for _, e := range p.edges {
		key, offered := probe.stat(e.left), build.stat(e.right)
		if mirrored {
			key, offered = probe.stat(e.right), build.stat(e.left)
		}
		share := offered.distinct / max(key.distinct, offered.overlapping(key).domain)
		if share >= rareMatch {
			continue
		}
		if build.rows/nodes > largeTable {
			choice = plan.ByRow
		}
		if !key.clustered {
			continue
		}
		touched := share * max(granule*key.domain/key.origin.total, 1)
		if key.origin.total*(1-touched) > manySkipped {
			return plan.ByIndex
		}
		// On a table's first join the test is cheap, and the gain is great if the keys prove fewer than was thought.
		if touched < 2 || probe.rows > key.origin.rows/2 {
			choice = plan.ByRow
		}
	}
	return choice
}

// searchIndex gives a join's keys as a set to the scan whose primary key begins with them.
// The right side is read twice, so it must be a table that the stage is handed, or a filter of a stored one.
func (s *Search) searchIndex(n plan.Node) plan.Node {
	join, ok := n.(*plan.Join)
	if !ok || join.Prefilter != plan.ByIndex || join.Is(plan.Semi) {
		return n
	}
	filtered := *join
	filtered.Prefilter = plan.ByRow
	keys, _ := join.Keys()
	for _, key := range keys {
		left, leftNamed := key.Left.(plan.Col)
		right, rightNamed := key.Right.(plan.Col)
		if !leftNamed || !rightNamed || join.PadsRight() || !s.readsTwice(join.Right) || !s.env.SameValues(left, right) {
			continue
		}
		if scan := indexedBy(join.Left, left); scan != nil {
			among := plan.Fn("in", left, &plan.Subquery{Kind: plan.Set, Plan: join.Right, Cols: []plan.Col{right}})
			filtered.Left, filtered.Prefilter = plan.Swap(join.Left, scan, plan.Where(scan, among)), plan.NoPrefilter
			break
		}
	}
	return &filtered
}

func (s *Search) readsTwice(n plan.Node) bool {
	switch n.(type) {
	case *plan.Exchange, *plan.Shared:
		return true
	case *plan.Scan:
		return s.env.Repeatable(n)
	case *plan.Filter, *plan.Project:
		return s.env.Repeatable(n) && s.readsTwice(plan.Inputs(n)[0])
	}
	return false
}

// indexedBy finds, beneath inner joins and filters, the scan whose primary key begins with a column.
func indexedBy(n plan.Node, col plan.Col) plan.Node {
	switch n := n.(type) {
	case *plan.Scan:
		if at := slices.Index(n.Cols, col); n.Table != nil && n.Table.LeadingKey() == n.Names[at] {
			return n
		}
		return nil
	case *plan.Join:
		if !n.Is(plan.Inner, plan.Semi, plan.Anti) {
			return nil
		}
	case *plan.Filter, *plan.Project:
	default:
		return nil
	}
	for _, input := range plan.Inputs(n) {
		if plan.Provides(input, col) && !plan.NeedsAllRows(n) {
			return indexedBy(input, col)
		}
	}
	return nil
}
