package stage

import (
	"math"
	"slices"
	"strconv"

	"shardwise/rewrite/catalog"
	"shardwise/rewrite/plan"
)

// stream returns the result as a Stream, if all that the last stage does is to put the shards' rows in order and cut them.
func (c *cutter) stream(root plan.Node, result Result) *Stream {
	stream := &Stream{}
	n := beneathRenaming(root)
	if limit, ok := n.(*plan.Limit); ok {
		if stream.Limit, stream.Offset, stream.HasLimit = limit.Range(); !stream.HasLimit || limit.By != nil || limit.WithTies {
			return nil
		}
		n = beneathRenaming(limit.Input)
	}
	sort, sorted := n.(*plan.Sort)
	if sorted {
		n = beneathRenaming(sort.Input)
	}
	gather, ok := n.(*plan.Exchange)
	if !ok || c.produced[gather].Site != OnShards || c.produced[gather].ID != len(c.template.Stages)-1 {
		return nil
	}
	rows := gather.Input
	if sorted {
		if result, ok = c.mergeKeys(stream, sort.Keys, result); !ok {
			return nil
		}
		if below := plan.Ordering(rows); below == nil || !slices.Equal(below.Keys, sort.Keys) {
			rows = &plan.Sort{Input: rows, Keys: sort.Keys}
		}
	}
	if _, limited := beneathRenaming(rows).(*plan.Limit); stream.HasLimit && !limited {
		rows = &plan.Limit{Input: rows, Count: plan.Int(int64(stream.Limit + stream.Offset))}
	}
	stream.Stage = c.stage(c.options.Last, func(p *printer) string { return p.result(rows, result) })
	stream.Stage.ID, stream.Stage.Rows = c.produced[gather].ID, gather.Rows
	if stream.Stage.ID != len(c.template.Stages)-1 {
		plan.Refuse("a stage cannot be printed twice alike")
	}
	return stream
}

// beneathRenaming passes over projections that only drop columns.
func beneathRenaming(n plan.Node) plan.Node {
	if project, ok := n.(*plan.Project); ok && plan.All(project.Items, plan.Item.Passes) {
		return beneathRenaming(project.Input)
	}
	return n
}

// mergeKeys sets the stream's order, and adds to the result the columns that only the order needs.
func (c *cutter) mergeKeys(stream *Stream, keys []plan.SortKey, result Result) (Result, bool) {
	result = Result{slices.Clone(result.Values), slices.Clone(result.Header)}
	for _, key := range keys {
		t := c.env.Type(key.Col)
		value := plan.Expr(key.Col)
		if t.IsFloat() {
			value, t = floatRank(key), "Nullable(UInt64)"
		}
		if key.Fill != nil || key.Collate != "" || !t.IsInteger() && !t.IsDecimal() && !t.IsEnum() && !t.IsTemporal() && !t.IsString() {
			return result, false
		}
		position := slices.IndexFunc(result.Values, func(e plan.Expr) bool { return e == value || plan.Equal(e, plan.Cast(value, t)) })
		if position < 0 {
			position = len(result.Values)
			result.Values = append(result.Values, value)
			result.Header = append(result.Header, catalog.Column{Name: "_order" + strconv.Itoa(position), Type: string(t)})
		}
		stream.Order = append(stream.Order, SortKey{Column: position, Descending: key.Descending, NullsFirst: key.NullsFirst})
	}
	return result, true
}

// floatRank is an integer that sorts as a float does: with both zeros equal, and NaN beside NULL.
func floatRank(key plan.SortKey) plan.Expr {
	bits := plan.Fn("reinterpretAsUInt64", plan.Fn("plus", plan.Fn("toFloat64", key.Col), plan.Int(0)))
	unsigned := func(n uint64) plan.Expr { return &plan.Const{Kind: plan.NumberConst, SQL: strconv.FormatUint(n, 10)} }
	nan := unsigned(0)
	if key.NullsFirst == key.Descending {
		nan = unsigned(math.MaxUint64)
	}
	rank := plan.Fn("multiIf", plan.Fn("isNaN", key.Col), nan, plan.Fn("less", key.Col, plan.Int(0)), plan.Fn("bitNot", bits), plan.Fn("bitOr", bits, unsigned(1<<63)))
	return plan.Cast(rank, "Nullable(UInt64)")
}
