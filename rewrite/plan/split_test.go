package plan_test

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"

	"shardwise/internal/answer"
	"shardwise/internal/testcatalog"
	"shardwise/internal/testcluster"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/plan"
	"shardwise/rewrite/stage"
)

// usage is how to call an aggregate so that its answer is certain. Arguments name columns, and default to x.
type usage struct {
	params []plan.Expr
	args   string
	// unordered results are arrays in any order.
	unordered bool
}

var levels = []plan.Expr{&plan.Const{Kind: plan.NumberConst, SQL: "0.2"}, &plan.Const{Kind: plan.NumberConst, SQL: "0.9"}}

var pattern = []plan.Expr{plan.String("(?1)(?2)")}

var usages = map[string]usage{
	"any": {args: "same"}, "anyLast": {args: "same"}, "argMin": {args: "y x"}, "argMax": {args: "y x"},
	"groupArray": {unordered: true}, "groupUniqArray": {unordered: true}, "groupArraySorted": {params: []plan.Expr{plan.Int(5)}},
	"minMap": {args: "keys vals"}, "maxMap": {args: "keys vals"}, "sumMap": {args: "keys vals"},
	"avgWeighted": {args: "x y"}, "covarPop": {args: "x y"}, "covarSamp": {args: "x y"}, "corr": {args: "x y"},
	"quantiles": {params: levels}, "quantilesExact": {params: levels}, "uniqUpTo": {params: []plan.Expr{plan.Int(50)}},
	"quantilesTiming": {params: levels}, "quantilesBFloat16": {params: levels},
	"quantileTimingWeighted": {args: "x y"}, "simpleLinearRegression": {args: "x y"}, "maxIntersections": {args: "start x"},
	"topK": {args: "y", unordered: true}, "retention": {args: "some part"}, "windowFunnel": {params: []plan.Expr{plan.Int(30)}, args: "x part some"},
	"sequenceMatch": {params: pattern, args: "x part some"}, "sequenceCount": {params: pattern, args: "x part some"},
	"quantileExactWeighted": {args: "x y"}, "quantilesExactWeighted": {params: levels, args: "x y"},
}

// The table's rows are on two of three shards. Where part is 0, "some" never holds.
const table = `CREATE TABLE t (part UInt8, g UInt8, same UInt8, x UInt32, y UInt8, keys Array(UInt8), vals Array(Int32), some UInt8, none UInt8, hole UInt8, start UInt32)
	ENGINE = Memory AS SELECT number % 3 = 1 AS part, number % 5 AS g, 7, 3 + 37 * number % 1009, 1 + cityHash64(number) % 9,
	[number % 4, 9], [number - 50, 2], part AND number % 2, 0, number % 4 = 0 OR g = 1, number % 3 FROM numbers(200)`

type rig struct {
	*plan.Env
	server *testcatalog.Server
	scan   *plan.Scan
}

func (r rig) col(name string) plan.Expr { return r.scan.Cols[slices.Index(r.scan.Names, name)] }

func newRig(t *testing.T) rig {
	node := testcluster.New(t, testcluster.Options{Shards: 1}).Shards[0][0]
	if err := node.Exec(t.Context(), table); err != nil {
		t.Fatal(err)
	}
	r := rig{server: &testcatalog.Server{URL: node.URL()}, scan: &plan.Scan{From: "t"}}
	r.Env = plan.NewEnv(&catalog.Catalog{}, func(sql string) ([]plan.Type, error) {
		columns, err := r.server.Describe(t.Context(), "("+sql+")")
		return plan.Map(columns, func(c catalog.Column) plan.Type { return plan.Type(c.Type) }), err
	})
	columns, err := r.server.Describe(t.Context(), "t")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range columns {
		r.scan.Cols, r.scan.Names = append(r.scan.Cols, r.NewColumn(c.Name, plan.Type(c.Type))), append(r.scan.Names, c.Name)
	}
	return r
}

// forms returns calls of an aggregate under each combinator that keeps it mergeable, with and without NULLs. The first is the plain one.
func (r rig) forms(name string) (calls []*plan.Call) {
	plain := plan.Map(strings.Fields(cmp.Or(usages[name].args, "x")), r.col)
	nullable := plan.Map(plain, func(arg plan.Expr) plan.Expr { return plan.Fn("if", r.col("hole"), plan.Null, arg) })
	add := func(suffix string, args []plan.Expr, more ...plan.Expr) {
		call := &plan.Call{Name: name + suffix, Params: usages[name].params, Args: slices.Concat(args, more), Aggregate: true}
		// A form that the server lacks, such as OrNull of an array, needs no proof.
		if _, err := r.TryTypes(call); err == nil {
			calls = append(calls, call)
		}
	}
	for _, args := range [][]plan.Expr{plain, nullable} {
		add("", args)
		add("If", args, r.col("some"))
		add("If", args, r.col("none"))
		add("OrNull", args)
		add("OrNullIf", args, r.col("some"))
		add("Array", plan.Map(args, func(arg plan.Expr) plan.Expr { return plan.Fn("array", arg, arg) }))
		// initializeAggregation wants the parameters within the name.
		spelled := name + "State"
		if params := usages[name].params; params != nil {
			spelled += "(" + plan.Printer{}.List(params) + ")"
		}
		states := []plan.Expr{plan.Fn("initializeAggregation", append([]plan.Expr{plan.String(spelled)}, args...)...)}
		add("Merge", states)
		add("MergeIf", states, r.col("some"))
	}
	return calls
}

// inHalves runs the first half on each shard's rows, as the search does.
func (r rig) inHalves(whole *plan.Aggregate, split plan.Split) plan.Node {
	partial := &plan.Aggregate{Keys: whole.Keys, Aggs: split.Partial}
	if len(whole.Keys) == 0 {
		partial.Having = plan.Fn("greater", plan.Agg("count"), plan.Int(0))
	}
	shards := &plan.SetOp{Kind: plan.Union, Cols: partial.Columns()}
	for part := range int64(3) {
		rows := plan.Where(whole.Input, plan.Fn("equals", r.col("part"), plan.Int(part)))
		own := *partial
		own.Input = rows
		shards.Branches = append(shards.Branches, plan.Branch{Input: &own, Cols: shards.Cols})
	}
	return &plan.Project{Input: &plan.Aggregate{Input: shards, Keys: whole.Keys, Aggs: split.Final}, Items: append(plan.Passing(whole.Keys), split.Finish...)}
}

func (r rig) run(t *testing.T, n plan.Node, result stage.Result) string {
	t.Helper()
	text, err := r.server.Query(t.Context(), stage.SQL(r.Env, n, result), answer.Format)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestMergeableAggregatesSplitToTheSameAnswer(t *testing.T) {
	r := newRig(t)
	for _, name := range slices.Sorted(maps.Keys(plan.Aggregates)) {
		if plan.Aggregates[name]&plan.Mergeable != 0 {
			t.Run(name, func(t *testing.T) { r.prove(t, name) })
		}
	}
}

func (r rig) prove(t *testing.T, name string) {
	var aggs []plan.Item
	var result stage.Result
	for i, call := range r.forms(name) {
		agg := r.Define(call)
		if _, ok := r.SplitAggregates([]plan.Item{agg}, nil); !ok {
			if i == 0 || call.Name == name+"Merge" && !plan.Contains(call, func(e plan.Expr) bool { return e == plan.Expr(plan.Null) }) {
				t.Errorf("%s is not split", call.Name)
			}
			continue
		}
		value := plan.Expr(agg.Col)
		if usages[name].unordered {
			value = plan.Fn("arraySort", value)
		}
		label := plan.Printer{Column: r.Name}.Expr(call) + " "
		aggs, result.Values, result.Header = append(aggs, agg), append(result.Values, value), append(result.Header, catalog.Column{Name: label})
	}
	split, _ := r.SplitAggregates(aggs, nil)
	if len(aggs) < 3 {
		t.Fatalf("only %v are split", result.Header)
	}
	for _, whole := range []*plan.Aggregate{
		{Input: r.scan, Aggs: aggs},
		{Input: r.scan, Aggs: aggs, Keys: []plan.Col{r.col("g").(plan.Col)}},
		{Input: plan.Where(r.scan, r.col("none")), Aggs: aggs},
	} {
		got, want := r.run(t, r.inHalves(whole, split), result), r.run(t, whole, result)
		if err := answer.Compare(got, want, answer.Unordered); err != nil {
			t.Errorf("%v\nin %v", err, result.Header)
		}
	}
}
