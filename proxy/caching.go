package proxy

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"shardwise/proxy/activity"
	"shardwise/proxy/resultcache"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/stage"
	"shardwise/rewrite/syntax"
	"shardwise/shardexec"
)

// The outcomes of a look into the result cache.
const (
	cacheHit  = "hit"
	cacheMiss = "miss"
)

// unkeyed lists the settings that often differ between equal queries, and change no answer.
var unkeyed = []string{"log_comment", "max_execution_time"}

func (q *query) wantsCache() bool {
	if q.rule.Cache != nil && !*q.rule.Cache {
		return false
	}
	if value, ok := q.ownSetting(cacheSetting); ok {
		return shardexec.Truthy(value)
	}
	return q.rule.Cache != nil || q.client.user.Cache
}

// lookUp returns a kept answer that is still true. Otherwise it sets s.fill if the answer is one to keep.
func (s *staging) lookUp(plan *stage.Plan) []byte {
	s.fill = nil
	if !s.wantsCache() || s.statement.Kind != syntax.KindSelect || plan.Route != stage.Planned || plan.Volatile ||
		s.temporary || len(s.unknown) > 0 || slices.ContainsFunc(s.named, isSystem) {
		return nil
	}
	// With this setting a failure ends like a whole answer.
	if shardexec.Truthy(s.setting("http_write_exception_in_output_format")) {
		return nil
	}
	// A policy's filter can read the clock, or other tables.
	variant := s.door.variant()
	if variant == "" || s.mayHideRows() {
		return nil
	}
	settings := maps.Clone(s.request.Settings)
	for _, name := range unkeyed {
		delete(settings, name)
	}
	key := resultcache.Key(sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q %q %q %q",
		s.protocol, variant, s.client.name, s.request.Identity, s.request.Database, settings, s.request.Parameters, s.statement.Text)))
	var tables []catalog.Name
	for _, table := range s.tables {
		tables = append(tables, table.Name)
	}
	for _, read := range plan.Reads {
		tables = append(tables, read.Table)
	}
	var answer []byte
	answer, s.fill = s.server.results.Get(s.ctx, key, func(ctx context.Context) (string, error) { return s.backend.DataVersion(ctx, tables) })
	if s.cacheUse = cacheMiss; answer != nil {
		s.cacheUse = cacheHit
		s.entry.Update(func(r *activity.Record) { r.Cached = true })
	}
	s.server.metrics.cache.WithLabelValues(s.cacheUse).Inc()
	return answer
}
