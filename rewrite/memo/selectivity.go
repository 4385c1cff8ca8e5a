package memo

import (
	"maps"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"shardwise/rewrite/plan"
	"shardwise/rewrite/syntax"
)

// The shares of rows that conditions are taken to keep where nothing tells.
const (
	unknownShare = 0.3
	boundShare   = 0.33
	patternShare = 0.1
	outlierShare = 0.05
)

// filtered describes the rows that pass some conditions.
func (e estimate) filtered(conds []plan.Expr) estimate {
	shares := e.sharesByColumn(conds)
	share := 1.0
	for _, col := range slices.Sorted(maps.Keys(shares)) {
		share *= shares[col]
	}
	out := e.scaled(e.rows * share)
	for col, own := range shares {
		if st, ok := out.cols[col]; ok {
			st.distinct = min(st.distinct, max(e.stat(col).distinct*own/max(1-st.nulls, 0.01), 1))
			st.domain, st.nulls = max(st.domain*own, st.distinct), 0
			out.cols[col] = st
		}
	}
	return out
}

// sharesByColumn gives the share that the conditions on each single column keep, and that of all others under column 0.
// Two bounds on a column are a range, not two independent conditions.
func (e estimate) sharesByColumn(conds []plan.Expr) map[plan.Col]float64 {
	shares, below, above := map[plan.Col]float64{}, map[plan.Col]float64{}, map[plan.Col]float64{}
	for _, cond := range conds {
		var col plan.Col
		if cols := plan.Reads(cond).List(); len(cols) == 1 {
			col = cols[0]
		}
		if _, seen := shares[col]; !seen {
			shares[col], below[col], above[col] = 1, 0, 1
		}
		switch op, rank, ok := e.bound(cond); {
		case !ok:
			// Conditions on one column tend to say the same.
			if share := e.selectivity(cond); col == 0 {
				shares[col] *= share
			} else {
				shares[col] = min(shares[col], share)
			}
		case strings.HasPrefix(op, "greater"):
			below[col] = max(below[col], rank)
		default:
			above[col] = min(above[col], rank)
		}
	}
	for col := range shares {
		if st := e.stat(col); below[col] > 0 || above[col] < 1 {
			shares[col] *= max(above[col]-below[col], 1/max(st.domain, 1)) * (1 - st.nulls)
		}
	}
	return shares
}

// bound returns, for a column's comparison with a known value, the share of its values that are less.
func (e estimate) bound(cond plan.Expr) (op string, rank float64, ok bool) {
	subject, op, constant, ok := plan.Compared(cond)
	col, named := plan.Underlying(subject).(plan.Col)
	if !ok || !named || op == "equals" || op == "notEquals" {
		return "", 0, false
	}
	st := e.stat(col)
	if st.stored == nil || len(st.stored.Bounds) < 2 {
		return "", 0, false
	}
	bounds := st.stored.Bounds
	value, ok := evaluate(constant, bounds[len(bounds)-1] > maxDays)
	if whole := value == math.Trunc(value) && bounds[0] == math.Trunc(bounds[0]); whole && (op == "greater" || op == "lessOrEquals") {
		value += 0.5
	} else if whole {
		value -= 0.5
	}
	return op, rankIn(bounds, value), ok
}

func rankIn(bounds []float64, value float64) float64 {
	i := sort.SearchFloat64s(bounds, value)
	if i == 0 || i == len(bounds) {
		return float64(i / len(bounds))
	}
	return (float64(i-1) + (value-bounds[i-1])/(bounds[i]-bounds[i-1])) / float64(len(bounds)-1)
}

func (e estimate) selectivity(cond plan.Expr) float64 {
	call, ok := cond.(*plan.Call)
	switch {
	case plan.Constant(cond):
		return 1
	case !ok:
		return 0.5
	}
	switch call.Name {
	case "and":
		share, shares := 1.0, e.sharesByColumn(plan.Conjuncts(call))
		for _, col := range slices.Sorted(maps.Keys(shares)) {
			share *= shares[col]
		}
		return share
	case "or":
		missed := 1.0
		for _, branch := range call.Args {
			missed *= 1 - e.selectivity(plan.Fn("and", branch))
		}
		return 1 - missed
	case "not":
		return max(1-e.selectivity(call.Args[0]), 0.05)
	case "notEquals", "notIn", "notLike", "isNotNull":
		positive := map[string]string{"notEquals": "equals", "notIn": "in", "notLike": "like", "isNotNull": "isNull"}[call.Name]
		return max(1-e.selectivity(call.Named(positive)), 0.05)
	case "isNull":
		return max(e.exprStat(call.Args[0]).nulls, 0.02)
	case "like", "ilike", "startsWith", "endsWith", "match", "has":
		return patternShare
	case "in":
		return e.inShare(call)
	case "equals":
		if subject, _, constant, ok := plan.Compared(call); ok {
			return e.exprStat(subject).shareOf(constant)
		}
		return 1 / max(e.exprStat(call.Args[0]).distinct, e.exprStat(call.Args[1]).distinct, 1)
	case "less", "greater", "lessOrEquals", "greaterOrEquals":
		if subject, _, limit, ok := plan.Compared(call); ok && e.exprStat(subject).aggregated {
			if value, known := evaluate(limit, false); known && value == 0 {
				return 1 - outlierShare
			}
			return outlierShare
		}
		return boundShare
	}
	return unknownShare
}

func (e estimate) inShare(in *plan.Call) float64 {
	items, ok := plan.ListItems(in.Args[1])
	if !ok {
		return unknownShare
	}
	share, st := 0.0, e.exprStat(in.Args[0])
	for _, item := range items {
		share += st.shareOf(item)
	}
	return min(share, 1)
}

// shareOf is the share of rows that have a value.
func (st stat) shareOf(value plan.Expr) float64 {
	if st.aggregated {
		return unknownShare
	}
	rest, values := 1-st.nulls, st.distinct
	if literal, ok := value.(*plan.Const); ok && st.stored != nil && st.domain >= st.stored.Distinct {
		text := literal.SQL
		if literal.Kind == plan.StringConst {
			text = syntax.Unquote(text)
		}
		if share, ok := st.stored.Frequent[text]; ok {
			return share
		}
		for _, frequent := range slices.Sorted(maps.Values(st.stored.Frequent)) {
			rest, values = rest-frequent, values-1
		}
	}
	return max(rest/max(values, 1), 0.1/max(st.distinct, 1))
}

// maxDays is past any date, so that greater bounds are seconds.
const (
	maxDays = 200_000
	day     = 24 * time.Hour
)

var intervalDays = map[string]float64{"toIntervalDay": 1, "toIntervalWeek": 7, "toIntervalMonth": 30.4, "toIntervalYear": 365.25, "toIntervalHour": 1.0 / 24}

// evaluate guesses a constant's place among a column's bounds. Only estimates rest on it.
func evaluate(e plan.Expr, inSeconds bool) (float64, bool) {
	unit := 1.0
	if inSeconds {
		unit = day.Seconds()
	}
	switch e := e.(type) {
	case *plan.Const:
		if e.Kind == plan.ClockConst {
			return float64(time.Now().Unix()) / day.Seconds() * unit, true
		}
		text := strings.Trim(e.SQL, "'")
		for _, layout := range []string{time.DateTime, "2006-1-2"} {
			if t, err := time.Parse(layout, text); err == nil {
				return float64(t.Unix()) / day.Seconds() * unit, true
			}
		}
		value, err := strconv.ParseFloat(text, 64)
		return value, err == nil && !math.IsNaN(value)
	case *plan.Call:
		if len(e.Args) == 0 {
			return 0, false
		}
		first, ok := evaluate(e.Args[0], inSeconds)
		if days := intervalDays[e.Name]; days != 0 {
			return first * days * unit, ok
		}
		if plan.FactsOf(e.Name)&plan.Conversion != 0 || strings.HasSuffix(e.Name, "CAST") || e.Args[0] == plan.Expr(plan.Clock) {
			return first, ok
		}
		second, known := evaluate(e.Args[len(e.Args)-1], inSeconds)
		value, arithmetic := map[string]float64{"plus": first + second, "minus": first - second, "multiply": first * second}[e.Name]
		return value, ok && known && arithmetic
	}
	return 0, false
}

// joinRows estimates a join from the statistics of its keys, and the share of pairs that its other conditions keep.
func joinRows(kind plan.JoinKind, left, right float64, keys [][2]stat, share float64) float64 {
	pool, found := 1.0, 1.0
	lefts, rights := make([]stat, 0, len(keys)), make([]stat, 0, len(keys))
	var ownLefts, ownRights []stat
	for _, key := range keys {
		lefts, rights = append(lefts, key[0].overlapping(key[1])), append(rights, key[1].overlapping(key[0]))
		found, share = found*(1-key[0].nulls), share*(1-key[1].nulls)
	}
	// The keys between one pair of tables are one key of several columns.
	for i := range keys {
		own, first := 1.0, true
		ownLefts, ownRights = ownLefts[:0], ownRights[:0]
		for j := range keys {
			if l, r := &lefts[j], &rights[j]; l.origin == lefts[i].origin && r.origin == rights[i].origin {
				ownLefts, ownRights, first = append(ownLefts, *l), append(ownRights, *r), first && j >= i
				own *= max(l.domain, r.domain, l.distinct, r.distinct)
			}
		}
		if first && len(ownLefts) > 1 {
			pool *= min(own, jointPool(ownLefts, ownRights))
		} else if first {
			pool *= own
		}
	}
	inner := left * right / pool * share * found
	rightValues := min(right, combinations(rights, func(st stat) float64 { return st.distinct }, func(o *origin) float64 { return o.rows }))
	matched := min(left*found*min(rightValues/pool, 1), inner)
	rows := map[plan.JoinKind]float64{
		plan.Inner: inner, plan.Semi: matched, plan.Anti: max(left-matched, left/5),
		plan.Left: max(inner, left), plan.Right: max(inner, right), plan.Full: max(inner, left+right), plan.Paste: left,
	}[kind]
	return min(max(rows, 1), 1e30)
}

// overlapping leaves out of a column's domain the values that are outside another's range.
func (st stat) overlapping(other stat) stat {
	if st.stored != nil && other.stored != nil && len(st.stored.Bounds) > 1 && len(other.stored.Bounds) > 1 {
		own, theirs := st.stored.Bounds, other.stored.Bounds
		shared := rankIn(own, theirs[len(theirs)-1]+0.5) - rankIn(own, theirs[0]-0.5)
		st.domain = min(st.domain, max(st.stored.Distinct*shared, 1))
	}
	return st
}

// jointPool bounds the combinations of a key of several columns, which are seldom independent.
// If one side's columns are its table's key, the other's rows are taken to refer to that table's.
func jointPool(sides ...[]stat) float64 {
	least, keyed := math.Inf(1), 0.0
	for _, stats := range sides {
		pool := combinations(stats, func(st stat) float64 { return max(st.domain, 1) }, func(o *origin) float64 { return o.total })
		least = min(least, pool)
		parts := map[*origin]uint64{}
		for _, st := range stats {
			if parts[st.origin] |= st.keyPart; st.origin != nil && parts[st.origin] == st.origin.key {
				keyed = max(keyed, st.origin.total)
			}
		}
	}
	return max(least, keyed)
}
