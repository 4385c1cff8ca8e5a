package rewrite

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"shardwise/rewrite/plan"
	"shardwise/rewrite/stage"
	"shardwise/rewrite/syntax"
)

const (
	// longestCachedKey keeps a few huge queries from filling the memory.
	longestCachedKey = 64 << 10
	// maxVariants bounds the plans that one shape has for different literals.
	maxVariants = 16
)

// variant is a template, and what a later query of its shape must be like to use it.
type variant struct {
	template    *stage.Template
	assumptions []plan.Assumption
	// parameters is set if their values went into a name or a type.
	parameters map[string]string
}

func (v *variant) serves(literals []syntax.Literal, parameters map[string]string) bool {
	value := func(c *plan.Const) string {
		if c.Slot == 0 {
			return c.SQL
		}
		return literals[c.Slot-1].SQL
	}
	return (v.parameters == nil || maps.Equal(v.parameters, parameters)) &&
		plan.All(v.assumptions, func(holds plan.Assumption) bool { return holds(value) })
}

// cache holds plans by their query's shape.
type cache struct {
	shapes *lru.Cache[string, []*variant]
}

func newCache(capacity int) *cache {
	// Only a capacity below 1 is an error.
	shapes, _ := lru.New[string, []*variant](max(capacity, 1))
	return &cache{shapes}
}

func (c *cache) find(key string, literals []syntax.Literal, parameters map[string]string) *variant {
	variants, _ := c.shapes.Get(key)
	if i := slices.IndexFunc(variants, func(v *variant) bool { return v.serves(literals, parameters) }); i >= 0 {
		return variants[i]
	}
	return nil
}

func (c *cache) keep(key string, v *variant) {
	if len(key) <= longestCachedKey {
		older, _ := c.shapes.Peek(key)
		c.shapes.Add(key, append([]*variant{v}, older[:min(len(older), maxVariants-1)]...))
	}
}

// keyBuilder joins fields so that no two lists give one text.
type keyBuilder struct{ strings.Builder }

func (b *keyBuilder) add(fields ...string) {
	for _, field := range fields {
		b.WriteString(strconv.Itoa(len(field)))
		b.WriteByte(':')
		b.WriteString(field)
	}
	b.WriteByte(';')
}

// labels change neither a plan nor its stages' settings, and clients vary them with every query.
var labels = []string{"log_comment", "max_execution_time"}

// cacheKey holds all that a plan depends on but its literals and parameters.
func (j *job) cacheKey(shape *syntax.Shape) string {
	var key keyBuilder
	key.Grow(len(shape.Key) + 256)
	key.add(shape.Key, j.Identity, j.Database, strconv.FormatUint(j.Catalog.Version, 10), strconv.Itoa(int(j.Statement.Kind)),
		strconv.FormatBool(j.Oversized), strconv.FormatBool(j.unrouted))
	for _, name := range slices.Sorted(maps.Keys(j.Settings)) {
		if !slices.Contains(labels, name) {
			key.add(name, j.Settings[name])
		}
	}
	for _, setting := range j.Statement.Settings {
		key.add("SETTINGS", setting.Name, setting.SQL)
	}
	for _, name := range j.Unproved {
		key.add("unproved", name.Database, name.Table)
	}
	key.add(j.Temporary...)
	return key.String()
}
