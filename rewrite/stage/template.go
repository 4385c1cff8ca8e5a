package stage

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"shardwise/rewrite/plan"
	"shardwise/rewrite/syntax"
)

// marker encloses the number of a blank in a template's SQL. Quoting keeps it out of all other text.
const marker = "\x00"

// Template is a plan with blanks for the literals that its query's shape leaves out, and for the time.
type Template struct {
	Plan
	blanks []*plan.Const
	// routes holds, for each stage that may skip shards, the routes of all its sharded tables.
	routes map[*Stage][]*plan.Route
	lists  map[*plan.Const]*plan.Route
}

func (t *Template) mark(c *plan.Const) string {
	if c.Slot == 0 && c.Kind != plan.ClockConst && c.Kind != plan.ListConst {
		return c.SQL
	}
	i := slices.IndexFunc(t.blanks, func(blank *plan.Const) bool { return blank == c || c.Slot != 0 && blank.Slot == c.Slot })
	if i < 0 {
		i, t.blanks = len(t.blanks), append(t.blanks, c)
	}
	return marker + strconv.Itoa(i) + marker
}

// filler fills a template for one run.
type filler struct {
	*Template
	literals []syntax.Literal
	now      time.Time
	// lost is set if some key's shard could not be found.
	lost bool
}

// Fill returns the plan for one run. It fails if the plan skips shards and one of these literals cannot be routed.
func (t *Template) Fill(literals []syntax.Literal, now time.Time) (*Plan, bool) {
	f := filler{Template: t, literals: literals, now: now}
	filled := t.Plan
	if len(t.blanks) == 0 && len(t.routes) == 0 {
		return &filled, true
	}
	filled.Stages = plan.Map(t.Stages, f.stage)
	if t.Stream != nil {
		stream := *t.Stream
		stream.Stage, filled.Stream = f.stage(stream.Stage), &stream
	}
	return &filled, !f.lost
}

const everyShard = -1

func (f *filler) stage(template *Stage) *Stage {
	s := *template
	s.SQL = f.sql(template.SQL, everyShard)
	if routes := f.routes[template]; routes != nil {
		s.Shards = nil
		for _, route := range routes {
			s.Shards = append(s.Shards, plan.Map(route.Keys, func(key []*plan.Const) int { return f.shard(route, key) })...)
		}
		slices.Sort(s.Shards)
		s.Shards = slices.Compact(s.Shards)
	}
	if len(f.lists) > 0 && len(s.Shards) > 1 {
		s.ShardSQL = map[int]string{}
		for _, shard := range s.Shards {
			if own := f.sql(template.SQL, shard); own != s.SQL {
				s.ShardSQL[shard] = own
			}
		}
	}
	return &s
}

func (f *filler) literal(c *plan.Const) string {
	if c.Slot != 0 {
		return f.literals[c.Slot-1].SQL
	}
	return c.SQL
}

func (f *filler) shard(route *plan.Route, key []*plan.Const) int {
	shard, ok := route.Shard(plan.Map(key, f.literal)...)
	f.lost = f.lost || !ok
	return shard
}

func (f *filler) sql(template string, shard int) string {
	parts := strings.Split(template, marker)
	for i := 1; i < len(parts); i += 2 {
		index, _ := strconv.Atoi(parts[i])
		switch blank := f.blanks[index]; blank.Kind {
		case plan.ClockConst:
			parts[i] = strconv.FormatInt(f.now.UnixNano(), 10)
		case plan.ListConst:
			parts[i] = f.list(f.lists[blank], shard)
		default:
			parts[i] = f.literal(blank)
		}
	}
	return strings.Join(parts, "")
}

// list returns the members of an IN list that belong on a shard. With none it has one that matches nothing there.
func (f *filler) list(route *plan.Route, shard int) string {
	own, _ := plan.Partition(route.Keys, func(key []*plan.Const) bool { return shard == everyShard || f.shard(route, key) == shard })
	if len(own) == 0 {
		own = route.Keys[:1]
	}
	return "(" + strings.Join(plan.Map(own, func(key []*plan.Const) string { return f.literal(key[0]) }), ", ") + ")"
}
