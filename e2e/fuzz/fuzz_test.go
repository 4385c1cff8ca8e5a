package fuzz

import (
	"flag"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"shardwise/e2e"
	"shardwise/internal/answer"
	"shardwise/internal/testcluster"
	"shardwise/rewrite/rules"
	"shardwise/rewrite/stage"
)

var (
	queries  = flag.Int("queries", 300, "how many queries to compare")
	seed     = flag.Int("seed", 1, "the first query's seed")
	failures = flag.Int("failures", 3, "stop after so many differences")
	keepRows = flag.Bool("keep-rows", false, "shrink only the query, which is much quicker")
)

const queriesPerWorld = 100

// The shards' weights differ, so that a plan which ignores them is caught.
var weights = []int{1, 2, 1}

const totalWeight = 4

// verdict is what became of one case.
type verdict string

const (
	refused  verdict = "refused by one node"
	unstable verdict = "one node disagrees with itself"
	// A wrong answer must not shrink into an error, nor one error into another, so these are followed by details.
	differs verdict = "differs"
)

// plainly are the settings with which a node runs a query much as it is written.
var plainly = map[string][]string{
	"query_plan_enable_optimizations": {"0"}, "enable_join_runtime_filters": {"0"}, "query_plan_optimize_join_order_limit": {"0"},
	"query_plan_join_swap_table": {"0"}, "optimize_move_to_prewhere": {"0"}, "optimize_group_by_function_keys": {"0"},
	"optimize_injective_functions_in_group_by": {"0"}, "optimize_arithmetic_operations_in_aggregate_functions": {"0"}, "join_algorithm": {"hash"},
	"optimize_uniq_to_count": {"0"}, "enable_identifier_resolve_cache": {"0"}, "enable_lazy_columns_replication": {"0"},
}

var errorCode = regexp.MustCompile(`Code: \d+`)

type judge struct {
	*testing.T
	env *e2e.Env
}

func (j judge) load(world World) {
	if err := j.env.Cluster.Load(j.Context(), world.Dataset()); err != nil {
		j.Fatal(err)
	}
	if err := j.env.Proxy.Settle(j.Context()); err != nil {
		j.Fatal(err)
	}
}

// try returns the route as the verdict if the answers agree.
func (j judge) try(c Case) (verdict, error) {
	result, err := j.compare(c.SQL(), c.Params(), c.Native)
	if again := c.WithOtherLiterals(); c.Again && result == verdict(stage.Planned) && again != c.SQL() {
		if second, err := j.compare(again, c.Params(), false); err != nil {
			return second + " with other literals", fmt.Errorf("%w\nin %s", err, again)
		}
	}
	return result, err
}

func (j judge) compare(sql string, params url.Values, native bool) (verdict, error) {
	unlimited := anyRows.ReplaceAllString(sql, "")
	want, err := j.env.Expected(j.Context(), unlimited, params)
	if err != nil || errorCode.MatchString(want) {
		return refused, nil
	}
	// A row that fails may or may not be among those that a LIMIT keeps, so such a query has no one answer.
	if countedRows.MatchString(sql) {
		if all, err := j.env.Expected(j.Context(), countedRows.ReplaceAllString(unlimited, ""), params); err != nil || errorCode.MatchString(all) {
			return refused, nil
		}
	}
	got, err := j.env.Query(j.Context(), sql, params)
	if err != nil {
		return differs + verdict(errorCode.FindString(err.Error())), err
	}
	query, _, _ := strings.Cut(sql, " SETTINGS ")
	order := answer.OrderedBy(query)
	differenceFrom := func(want string) error {
		got := answer.Parse(got.Body)
		return answer.CompareTables(got, withinLimit(sql, answer.Parse(want), got.Rows), order)
	}
	difference := differenceFrom(want)
	if difference == nil && native && unlimited == sql {
		if err := j.env.CompareNative(j.Context(), sql, params, order); err != nil {
			return differs + " over the native protocol", err
		}
	}
	if difference == nil {
		return verdict(got.Header.Get(e2e.RouteHeader)), nil
	}
	maps.Copy(params, plainly)
	if want, err = j.env.Expected(j.Context(), unlimited, params); err == nil && differenceFrom(want) == nil {
		return unstable, nil
	}
	return differs, fmt.Errorf("%s: %w", got.Header.Get(e2e.RouteHeader), difference)
}

// withinLimit applies a LIMIT that may keep any rows. It keeps those that were chosen, as far as the whole result has them.
func withinLimit(sql string, whole answer.Table, chosen []answer.Row) answer.Table {
	limit := anyRows.FindStringSubmatch(sql)
	if limit == nil {
		return whole
	}
	kept, floats := 0, whole.Floats()
	for _, row := range chosen {
		same := func(other answer.Row) bool {
			return answer.CompareRows([]answer.Row{row}, []answer.Row{other}, floats, nil) == nil
		}
		if i := slices.IndexFunc(whole.Rows[kept:], same); i >= 0 {
			whole.Rows[kept], whole.Rows[kept+i] = whole.Rows[kept+i], whole.Rows[kept]
			kept++
		}
	}
	count, _ := strconv.Atoi(limit[1])
	whole.Rows = whole.Rows[:min(count, len(whole.Rows))]
	return whole
}

// shrink returns the smallest query and tables that it finds with the same verdict. It leaves the world as it was.
func (j judge) shrink(world World, c Case, want verdict) string {
	var last error
	fails := func() bool {
		got, err := j.try(c)
		if got == want {
			last = err
		}
		return got == want
	}
	for shrunk := fails(); shrunk; {
		shrunk = c.params.shrink(fails)
		shrunk = c.sql.shrink(fails) || shrunk
	}
	small, report := World{Tables: slices.Clone(world.Tables)}, ""
	for i := range small.Tables {
		table := &small.Tables[i]
		if !strings.Contains(c.SQL(), table.Name+" AS") && (i > 0 || !strings.Contains(c.SQL(), " "+viewName+" AS")) {
			continue
		}
		if !*keepRows {
			shrinkRows(table, func() bool { j.load(small); return fails() })
		}
		report += "\n" + table.String()
	}
	if !*keepRows {
		j.load(world)
	}
	return fmt.Sprintf("%.1200v\n%s%s\n%s", last, c, report, j.explain(c))
}

func (j judge) explain(c Case) string {
	params := c.Params()
	params.Set("default_format", "TSVRaw")
	// An error's text is in the body too.
	response, _ := j.env.Query(j.Context(), "EXPLAIN SHARDS "+c.SQL(), params)
	return response.Body
}

func shrinkRows(table *Table, fails func() bool) {
	for size := (len(table.Values) + 1) / 2; size > 0; size /= 2 {
		for start := 0; start < len(table.Values); {
			all := table.Values
			if table.Values = slices.Concat(all[:start], all[min(start+size, len(all)):]); !fails() {
				table.Values, start = all, start+size
			}
		}
	}
}

// outcome is a case that has been tried.
type outcome struct {
	Case
	verdict verdict
	failed  bool
}

// tryAll tries the cases from one seed up to another, a few at a time.
func (j judge) tryAll(from, to int) []outcome {
	cases, outcomes := Cases(rules.Names()), make([]outcome, to-from)
	var group errgroup.Group
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for i := range outcomes {
		c := cases.Example(from + i)
		group.Go(func() error {
			result, err := j.try(c)
			outcomes[i] = outcome{c, result, err != nil}
			return nil
		})
	}
	_ = group.Wait()
	return outcomes
}

func TestAgainstOneNode(t *testing.T) {
	j := judge{t, e2e.Start(t, e2e.Options{Cluster: testcluster.Options{Weights: weights}})}
	j.env.Database = Database
	counts, failed := map[verdict]int{}, 0
	for n, left := *seed, *queries; left > 0 && failed < *failures && counts[refused] < *queries+10; {
		world := Worlds(totalWeight).Example(n / queriesPerWorld)
		j.load(world)
		for _, o := range j.tryAll(n, min(n+left, (n/queriesPerWorld+1)*queriesPerWorld)) {
			if counts[o.verdict]++; o.verdict != refused {
				left--
			}
			switch {
			case o.failed && failed < *failures:
				failed++
				t.Errorf("-seed %d: %s", n, j.shrink(world, o.Case, o.verdict))
			case o.verdict == verdict(stage.Fenced):
				reason, _, _ := strings.Cut(j.explain(o.Case), "\n")
				t.Logf("-seed %d: %s", n, reason)
			case o.verdict == unstable:
				t.Logf("-seed %d: %s: %s", n, o.verdict, o.Case)
			}
			if n++; n%1000 == 0 {
				t.Log("up to seed", n, counts)
			}
		}
	}
	t.Log(counts)
	if planned := counts[verdict(stage.Planned)]; !t.Failed() && planned < *queries*3/4 {
		t.Errorf("only %d of %d queries were planned", planned, *queries)
	}
}

func TestShrinkingKeepsWhatFails(t *testing.T) {
	item := form("b").optional()
	sql := form("SELECT ? ORDER BY ?",
		list(", ", form("f(?)", form("a")).or(form("a")).optional(), item), list(", ", form("a"), form("b DESC").goesWith(item)))
	sql.shrink(func() bool { return strings.HasPrefix(strings.Replace(sql.String(), "f(", "", 1), "SELECT a") })
	if got := sql.String(); got != "SELECT a ORDER BY a" {
		t.Fatalf("got %s", got)
	}
}

func TestAnyRowsMustBeSomeOfAll(t *testing.T) {
	const header = "x\nUInt8\n"
	for rows, right := range map[string]bool{"3\n1\n": true, "2\n2\n": true, "1\n1\n": false, "1\n4\n": false, "1\n": false, "1\n2\n3\n": false} {
		got := answer.Parse(header + rows)
		want := withinLimit("SELECT x LIMIT 2"+anyRowsMark, answer.Parse(header+"1\n2\n2\n3\n"), got.Rows)
		if err := answer.CompareTables(got, want, answer.OrderedIf(false)); (err == nil) != right {
			t.Errorf("%q: %v", rows, err)
		}
	}
}
