package stage

import (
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
		if key.Fill != nil || key.Collate != "" || !t.IsInteger() && !t.IsDecimal() && !t.IsEnum() && !t.IsTemporal() && !t.IsString() {
			return result, false
		}
		position := slices.IndexFunc(result.Values, func(e plan.Expr) bool {
			return e == plan.Expr(key.Col) || plan.Equal(e, plan.Cast(key.Col, t))
		})
		if position < 0 {
			position = len(result.Values)
			result.Values = append(result.Values, key.Col)
			result.Header = append(result.Header, catalog.Column{Name: "_order" + strconv.Itoa(position), Type: string(t)})
		}
		stream.Order = append(stream.Order, SortKey{Column: position, Descending: key.Descending, NullsFirst: key.NullsFirst})
	}
	return result, true
}
