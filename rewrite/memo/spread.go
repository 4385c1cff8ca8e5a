package memo

import (
	"slices"

	"shardwise/rewrite/plan"
)

type spreadKind int

const (
	// single rows are all on one node.
	single spreadKind = iota
	// replicated rows are on every shard in full.
	replicated
	// divided rows are each on one shard.
	divided
)

// spread says where a plan's rows are.
type spread struct {
	kind spreadKind
	// site names the node of single rows. It is empty if any node will do.
	site string
	// scheme, if set, gives the shard of a divided row from its key. Each part of the key is a set of equal columns.
	scheme *scheme
	key    []plan.ColSet
}

var (
	anywhere   = spread{kind: single}
	everywhere = spread{kind: replicated}
	scattered  = spread{kind: divided}
)

func (sp spread) same(other spread) bool {
	return sp.kind == other.kind && sp.site == other.site && sp.scheme == other.scheme && slices.EqualFunc(sp.key, other.key, plan.ColSet.Meets)
}

// keepsTogether reports whether rows that agree on cols are on one node.
func (sp spread) keepsTogether(cols plan.ColSet) bool {
	return sp.kind != divided || sp.scheme != nil && plan.All(sp.key, cols.Meets)
}

// mapKey returns the spread with other names for its key. With none for some part, the key is of no use.
func (sp spread) mapKey(rename func(plan.ColSet) plan.ColSet) spread {
	if sp.key = plan.Map(sp.key, rename); slices.ContainsFunc(sp.key, plan.ColSet.Empty) {
		return scattered
	}
	return sp
}
