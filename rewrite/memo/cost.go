package memo

import (
	"math"

	"shardwise/rewrite/plan"
)

// Costs are nanoseconds of processor time, summed over all nodes and the proxy.
const (
	// stageCost is for each node that runs a stage, and waitCost for the time in which the next stage cannot start.
	stageCost = 2.5e6
	waitCost  = 2.5e6
	// tableCost and operatorCost are what a node spends on analysing and starting them.
	tableCost    = 0.55e6
	operatorCost = 0.4e6
	// proofCost is for confirming a table's placement on one shard.
	proofCost = 0.3e6
	// crowdedPenalty marks up work on one node if the shards share a machine, whose cores that node can then use in part.
	crowdedPenalty = 1.5
	// futureCost is what a row is expected to cost the operators above, when options with different rows are compared.
	futureCost = 30
	// distrust marks up handing a node all rows, after that has proved too much.
	distrust = 1000
)

func scanCost(rows, width float64) float64 { return rows * (0.5 + 0.5*width) }

func computeCost(rows float64, exprs int) float64 { return rows * 2 * float64(exprs) }

// missCost is the price of one random access to a hash table, which grows as the table leaves the caches.
func missCost(entries float64) float64 { return 4 + 36*entries/(entries+300_000) }

func buildCost(rows, width, nodes float64) float64 { return rows * (25 + missCost(rows/nodes) + width) }

func probeCost(rows, entries float64) float64 { return rows * missCost(entries) }

func emitCost(rows, width float64) float64 { return rows * (6 + 0.8*width) }

func groupCost(rows, groups, keyWidth float64, aggs int, nodes float64) float64 {
	if keyWidth == 0 {
		return computeCost(rows, aggs)
	}
	return rows*(missCost(groups/nodes)+0.8*keyWidth+4*float64(aggs)) + groups*(50+1.5*keyWidth+10*float64(aggs))
}

func sortCost(rows, width float64) float64 { return rows * (6*math.Log2(rows+2) + 2*width) }

func windowCost(rows, width float64, funcs int) float64 {
	return sortCost(rows, width) + 20*computeCost(rows, funcs)
}

// transferCost is for sending rows to the proxy, and from there to some nodes.
func (s *Search) transferCost(movement plan.Movement, rows, width float64) float64 {
	shards := s.shards
	send, receive := rows*(4+2*width), rows*(2+1.5*width)
	switch movement {
	case plan.Broadcast:
		return send + shards*(receive+tableCost+operatorCost)
	case plan.Shuffle:
		return send + rows*(15+width) + receive + shards*(tableCost+operatorCost)
	}
	return send + s.lonePenalty()*receive + tableCost + operatorCost
}

// price is the cost of a step, with noise if the search is to try unusual plans.
func (s *Search) price(cost float64) float64 {
	if s.noise == nil {
		return cost
	}
	return cost * math.Exp(10*s.noise.Float64()-5)
}

// nodes is the number of nodes that run a stage whose rows are so spread.
func (s *Search) nodes(sp spread) float64 {
	if sp.kind == single {
		return 1
	}
	return s.shards
}

// copies is the number of times that each row is held.
func (s *Search) copies(sp spread) float64 {
	if sp.kind == replicated {
		return s.shards
	}
	return 1
}

// lonePenalty marks up work on one node, during which the other shards' machines are idle.
func (s *Search) lonePenalty() float64 {
	if s.env.Catalog.Threads > 0 {
		return crowdedPenalty
	}
	return s.shards
}

// step is the price of an operator that does the given work for one copy of its rows.
func (s *Search) step(sp spread, work float64) float64 {
	if sp.kind == single {
		work *= s.lonePenalty()
	}
	return s.price(work*s.copies(sp) + operatorCost*s.nodes(sp))
}
