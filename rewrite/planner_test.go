package rewrite_test

import (
	"cmp"
	"flag"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"shardwise/internal/testcatalog"
	"shardwise/internal/testcluster"
	"shardwise/rewrite"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/stage"
	"shardwise/rewrite/syntax"
)

var update = flag.Bool("update", false, "rewrite the plans in testdata")

// table is an empty table, and the statistics that the planner is told it has.
type table struct {
	name, key string
	rows      float64
	// distinct maps each column to its number of values. A name that ends in "text" is a wide string.
	distinct map[string]float64
}

var tables = []table{
	{"sales", "id", 1e9, map[string]float64{"id": 2e8, "buyer": 1e7, "good": 1e5, "day": 2000, "amount": 1e6}},
	{"refunds", "id", 1e8, map[string]float64{"id": 1e8, "buyer": 1e7, "amount": 1e6}},
	{"buyers", "id", 1e7, map[string]float64{"id": 1e7, "town": 1e4, "text": 1e7}},
	{"visits", "id", 5e8, map[string]float64{"id": 5e8, "buyer": 1e7, "good": 1e5}},
	{"goods", "id", 1e5, map[string]float64{"id": 1e5, "kind": 100}},
	{"days", "", 2000, map[string]float64{"id": 2000, "year": 6}},
}

// world is a node that only gives types, and a catalog of four shards.
type world struct {
	server  *testcatalog.Server
	catalog *catalog.Catalog
	planner *rewrite.Planner
}

func newWorld(t testing.TB, tables []table) *world {
	t.Helper()
	node := testcluster.New(t, testcluster.Options{Shards: 1}).Members()[0]
	w := &world{server: &testcatalog.Server{URL: node.URL(), Params: url.Values{}}, planner: rewrite.NewPlanner(100)}
	w.catalog = &catalog.Catalog{Weights: []int{1, 1, 1, 1}, Tables: map[catalog.Name]*catalog.Table{}, Builtins: map[string]catalog.Builtin{}}
	for _, name := range []string{"count", "sum", "avg", "max", "uniq", "uniqExact", "quantileTDigest"} {
		w.catalog.Builtins[name] = catalog.Builtin{Name: name, Aggregate: true}
	}
	for _, spec := range tables {
		stored := spec.inCatalog()
		w.catalog.Tables[stored.Name] = stored
		var columns []string
		for _, column := range stored.Columns {
			columns = append(columns, column.Name+" "+column.Type)
		}
		for _, suffix := range []string{"", "_local"} {
			if err := node.Exec(t.Context(), fmt.Sprintf("CREATE TABLE %s%s (%s) ORDER BY id", spec.name, suffix, strings.Join(columns, ", "))); err != nil {
				t.Fatal(err)
			}
		}
	}
	return w
}

func (spec table) inCatalog() *catalog.Table {
	stored := &catalog.Table{
		Name: catalog.Name{Database: "default", Table: spec.name}, Kind: catalog.Copied, Engine: "MergeTree", SortingKey: "id",
		Stats: &catalog.Stats{Rows: spec.rows, Columns: map[string]*catalog.ColumnStats{}},
	}
	if spec.key != "" {
		local := catalog.Name{Database: "default", Table: spec.name + "_local"}
		stored.Kind, stored.Sharding = catalog.Sharded, &catalog.Sharding{Local: local, Key: spec.key, Proved: true}
	}
	for name, distinct := range spec.distinct {
		column, stats := catalog.Column{Name: name, Type: "UInt64"}, &catalog.ColumnStats{Width: 8, Distinct: distinct}
		if strings.HasSuffix(name, "text") {
			column.Type, stats.Width = "String", 2000
		}
		stored.Columns, stored.Stats.Columns[name] = append(stored.Columns, column), stats
	}
	slices.SortFunc(stored.Columns, func(a, b catalog.Column) int { return cmp.Compare(a.Name, b.Name) })
	return stored
}

func (w *world) plan(t testing.TB, sql string, change func(*rewrite.Request)) *stage.Plan {
	t.Helper()
	statement, err := syntax.Scan(sql)
	if err != nil {
		t.Fatal(err)
	}
	request := &rewrite.Request{Statement: statement, Catalog: w.catalog, Server: w.server, Database: "default", Changeable: func(string) bool { return true }}
	if change != nil {
		change(request)
	}
	plan, err := w.planner.Plan(t.Context(), request)
	if err != nil || plan.Route != stage.Planned {
		t.Fatalf("%s\nis not planned: %v %+v", sql, err, plan)
	}
	return plan
}

var clutter = regexp.MustCompile("`default`\\.|`| AS _t?\\d+|_t\\d+\\.")

func outline(plan *stage.Plan) string {
	var out strings.Builder
	for _, s := range plan.Stages {
		fmt.Fprintf(&out, "%d on %s", s.ID, cmp.Or(strings.Trim(fmt.Sprint(s.Shards), "[]"), "one node"))
		for _, input := range s.Inputs {
			fmt.Fprintf(&out, ", %s of %d", input.Mode, input.From)
		}
		fmt.Fprintf(&out, ": %s\n", clutter.ReplaceAllString(s.SQL, ""))
	}
	if len(plan.Assumes) > 0 {
		fmt.Fprintln(&out, "assumes", plan.Assumes)
	}
	return out.String()
}

func TestPlanner(t *testing.T) {
	w := newWorld(t, tables)
	t.Run("Choices", w.testChoices)
	t.Run("Replanning", w.testReplanning)
	t.Run("Cache", w.testCache)
	t.Run("Skipping", w.testSkipping)
}

// testChoices reads cases of a comment, a query, a line of dashes and the stages.
func (w *world) testChoices(t *testing.T) {
	const path, dashes = "testdata/choices.txt", "\n----\n"
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var updated []string
	for c := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
		sql, want, _ := strings.Cut(c+"\n", dashes)
		got := outline(w.plan(t, sql, nil))
		if updated = append(updated, sql+dashes+got); got != want && !*update {
			t.Errorf("%s\nhas the stages\n%s\nwant\n%s", sql, got, want)
		}
	}
	if *update {
		if err := os.WriteFile(path, []byte(strings.Join(updated, "\n")), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func (w *world) testReplanning(t *testing.T) {
	const small = "SELECT count() FROM visits AS v JOIN goods AS g ON g.id = v.good"
	if plan := w.plan(t, small, nil); !strings.Contains(outline(plan), "broadcast") || plan.Stages[0].MaxBytes == 0 {
		t.Errorf("a small side is not broadcast under a bound:\n%s", outline(plan))
	}
	if got := outline(w.plan(t, small, func(r *rewrite.Request) { r.Oversized = true })); strings.Contains(got, "broadcast") {
		t.Errorf("an oversized broadcast is planned again:\n%s", got)
	}
	refuted := catalog.Name{Database: "default", Table: "refunds"}
	plan := w.plan(t, "SELECT sum(s.amount - r.amount) FROM sales AS s JOIN refunds AS r USING (id)", func(r *rewrite.Request) { r.Unproved = []catalog.Name{refuted} })
	if slices.Contains(plan.Assumes, refuted) || !strings.Contains(outline(plan), "shuffle") {
		t.Errorf("a refuted placement is relied on:\n%s", outline(plan))
	}
}

func (w *world) testCache(t *testing.T) {
	asks := func(sql string, change func(*rewrite.Request)) (*stage.Plan, bool) {
		before := len(w.server.Described)
		plan := w.plan(t, sql, change)
		return plan, len(w.server.Described) > before
	}
	const shape = "SELECT day, count() FROM sales WHERE amount > %d GROUP BY day"
	asks(fmt.Sprintf(shape, 1000), nil)
	if plan, asked := asks(fmt.Sprintf(shape, 2000), nil); asked || !strings.Contains(plan.Stages[0].SQL, "> 2000") {
		t.Errorf("a new literal asked the server (%t), or was lost:\n%s", asked, outline(plan))
	}
	for name, change := range map[string]func(*rewrite.Request){
		"user":    func(r *rewrite.Request) { r.Identity = "another" },
		"setting": func(r *rewrite.Request) { r.Settings = map[string]string{"join_use_nulls": "1"} },
		"catalog": func(r *rewrite.Request) { r.Catalog = new(*r.Catalog); r.Catalog.Version++ },
	} {
		if _, asked := asks(fmt.Sprintf(shape, 2000), change); !asked {
			t.Errorf("another %s got the cached plan", name)
		}
	}
	for _, zone := range []string{"UTC", "Asia/Tokyo"} {
		w.server.Params.Set("param_zone", zone)
		plan, _ := asks("SELECT toDateTime(day, {zone:String}) AS at FROM sales", func(r *rewrite.Request) { r.Parameters = map[string]string{"zone": zone} })
		if !strings.Contains(plan.Header[0].Type, zone) {
			t.Errorf("the type for %s is %s", zone, plan.Header[0].Type)
		}
	}
}

func (w *world) testSkipping(t *testing.T) {
	const skip = " SETTINGS optimize_skip_unused_shards = 1"
	for id := 400; id < 404; id++ {
		plan := w.plan(t, fmt.Sprint("SELECT sum(amount) FROM sales WHERE id = ", id, skip), nil)
		if len(plan.Stages) != 1 || !slices.Equal(plan.Stages[0].Shards, []int{id % 4}) || len(plan.Assumes) > 0 {
			t.Errorf("a lookup of %d is not one query on its shard:\n%s", id, outline(plan))
		}
	}
	if first := w.plan(t, "SELECT sum(amount) FROM sales WHERE id = 401", nil).Stages[0]; len(first.Shards) != 4 {
		t.Errorf("shards were skipped on nobody's word: %v", first.Shards)
	}
	first := w.plan(t, "SELECT sum(amount) FROM sales WHERE id IN (1, 5, 3)"+skip, nil).Stages[0]
	if !slices.Equal(first.Shards, []int{1, 3}) || !strings.Contains(first.SQLFor(1), "IN (1, 5)") || !strings.Contains(first.SQLFor(3), "IN (3)") {
		t.Errorf("a list is not split: %v %v", first.Shards, first.ShardSQL)
	}
}

// BenchmarkColdPlan plans joins in which every table has a key of its own to every other, the server's answers included.
func BenchmarkColdPlan(b *testing.B) {
	for _, n := range []int{10, 30} {
		b.Run(fmt.Sprint(n, "tables"), func(b *testing.B) {
			var specs []table
			var from, conds []string
			for i := range n {
				rows := float64(1000 * (1 + i*i*i))
				spec := table{fmt.Sprint("t", i), "id", rows, map[string]float64{"id": rows}}
				for other := range n {
					if spec.distinct[fmt.Sprint("k", other)] = rows / 10; other < i {
						conds = append(conds, fmt.Sprintf("t%d.k%d = t%d.k%d", i, other, other, i))
					}
				}
				specs, from = append(specs, spec), append(from, spec.name)
			}
			w := newWorld(b, specs)
			for b.Loop() {
				w.planner = rewrite.NewPlanner(1)
				w.plan(b, "SELECT t0.id, count() FROM "+strings.Join(from, ", ")+" WHERE "+strings.Join(conds, " AND ")+" GROUP BY t0.id", nil)
			}
		})
	}
}
