package rewrite

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"shardwise/rewrite/stage"
	"shardwise/rewrite/syntax"
)

// longestCachedKey keeps a few huge queries from filling the memory.
const longestCachedKey = 64 << 10

// cache holds plans by their query's shape, and by the values of those literals that a plan depends on.
type cache struct {
	pinned    *lru.Cache[string, []int]
	templates *lru.Cache[string, *stage.Template]
}

func newCache(capacity int) *cache {
	// Only a capacity below 1 is an error.
	pinned, _ := lru.New[string, []int](max(capacity, 1))
	templates, _ := lru.New[string, *stage.Template](max(capacity, 1))
	return &cache{pinned, templates}
}

func (c *cache) find(key string, literals []syntax.Literal) *stage.Template {
	slots, ok := c.pinned.Get(key)
	if !ok {
		return nil
	}
	template, _ := c.templates.Get(withLiterals(key, slots, literals))
	return template
}

func (c *cache) keep(key string, slots []int, literals []syntax.Literal, template *stage.Template) {
	if full := withLiterals(key, slots, literals); len(full) <= longestCachedKey {
		c.pinned.Add(key, slots)
		c.templates.Add(full, template)
	}
}

func withLiterals(key string, slots []int, literals []syntax.Literal) string {
	if len(slots) == 0 {
		return key
	}
	fields := keyBuilder{}
	fields.add(key)
	for _, slot := range slots {
		fields.add(strconv.Itoa(slot), literals[slot-1].SQL)
	}
	return fields.String()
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

// cacheKey holds all that a plan depends on but its pinned literals.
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
