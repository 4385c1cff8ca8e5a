// Package activity knows the queries that are running, and remembers the latest.
package activity

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"shardwise/internal/config"
	"shardwise/rewrite/stage"
	"shardwise/rewrite/syntax"
	"shardwise/shardexec"
)

const (
	// MaxSQL is how much of a statement's text is kept.
	MaxSQL = 4096
	// kept is how many finished queries are remembered, of those passed through and of the others.
	kept = 200
)

// Record describes one query. Those from Running and Recent hold no string literal, since any may be a password.
type Record struct {
	// Seq is unique, which a client's ID need not be.
	Seq                uint64
	ID, User, Protocol string
	Cluster, Database  string
	// Class is select, insert, ddl or other, and Rule names the routing rule that applied.
	Class, Rule string
	SQL         string
	// Route is empty until the query has one.
	Route  stage.Route
	Reason string
	// Node names where a passed-through query went.
	Node string
	// Cached is true if the result cache gave the answer.
	Cached  bool
	Error   string
	Started time.Time
	Elapsed time.Duration
	// Plan is nil for a query that was passed through. Stages is what its stages have done so far.
	Plan   *stage.Plan
	Stages []shardexec.StageStats
}

// Entry is a running query.
type Entry struct {
	// Cancel stops the query with the error that its client will see.
	Cancel context.CancelCauseFunc
	// Password is the one that its client gave.
	Password config.Secret

	mu     sync.Mutex
	record Record
	run    *shardexec.Run
	ended  bool
}

// Update changes the record.
func (e *Entry) Update(change func(*Record)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change(&e.record)
}

// Follow has the record show a run's stages. Following nil keeps their last figures.
func (e *Entry) Follow(run *shardexec.Run) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.run != nil {
		e.record.Stages = e.run.Stats()
	}
	e.run = run
}

// Record returns the query's present state.
func (e *Entry) Record() Record {
	e.mu.Lock()
	defer e.mu.Unlock()
	record := e.record
	if !e.ended {
		record.Elapsed = time.Since(record.Started)
	}
	if e.run != nil {
		record.Stages = e.run.Stats()
	}
	return record
}

// Registry holds a process's queries. The zero value is ready.
type Registry struct {
	mu      sync.Mutex
	last    uint64
	running map[uint64]*Entry
	// A flood of passed-through queries does not push out the staged ones.
	relayed, staged ring
}

type ring struct {
	entries [kept]*Entry
	next    int
}

// Begin adds a query. The caller must End it.
func (r *Registry) Begin(record Record, password config.Secret, cancel context.CancelCauseFunc) *Entry {
	entry := &Entry{Cancel: cancel, Password: password, record: record}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running == nil {
		r.running = map[uint64]*Entry{}
	}
	r.last++
	entry.record.Seq, entry.record.Started = r.last, time.Now()
	r.running[r.last] = entry
	return entry
}

// End moves a query to the recent ones, and returns its last record.
func (r *Registry) End(entry *Entry) Record {
	entry.Update(func(record *Record) { record.Elapsed, entry.ended = time.Since(record.Started), true })
	record := entry.Record()
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.running, record.Seq)
	recent := &r.relayed
	if record.Plan != nil {
		recent = &r.staged
	}
	recent.entries[recent.next] = entry
	recent.next = (recent.next + 1) % kept
	return record
}

// Entries returns the running queries.
func (r *Registry) Entries() []*Entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.running))
}

// Earlier returns the running queries that have an entry's id and began before it.
func (r *Registry) Earlier(than *Entry) (earlier []*Entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for seq, entry := range r.running {
		// Neither field changes after Begin.
		if seq < than.record.Seq && entry.record.ID == than.record.ID {
			earlier = append(earlier, entry)
		}
	}
	return earlier
}

// Running describes the running queries, newest first.
func (r *Registry) Running() []Record { return describe(r.Entries()) }

// Recent describes the latest finished queries, newest first.
func (r *Registry) Recent() []Record {
	r.mu.Lock()
	entries := slices.Concat(r.relayed.entries[:], r.staged.entries[:])
	r.mu.Unlock()
	return describe(slices.DeleteFunc(entries, func(entry *Entry) bool { return entry == nil }))
}

// Wait returns when all the entries have ended, or with the cause of ctx's end.
func Wait(ctx context.Context, entries []*Entry) error {
	tick := time.NewTicker(10 * time.Millisecond)
	defer tick.Stop()
	for _, entry := range entries {
		for !entry.hasEnded() {
			select {
			case <-tick.C:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
	}
	return nil
}

func (e *Entry) hasEnded() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.ended
}

func describe(entries []*Entry) []Record {
	records := make([]Record, len(entries))
	for i, entry := range entries {
		records[i] = entry.Record()
		records[i].SQL, records[i].Plan = syntax.Redact(records[i].SQL, MaxSQL), redactPlan(records[i].Plan)
	}
	slices.SortFunc(records, func(a, b Record) int { return cmp.Compare(b.Seq, a.Seq) })
	return records
}

// redactPlan copies what a reader needs of a plan. It is done on reading, because few plans are ever looked at.
func redactPlan(plan *stage.Plan) *stage.Plan {
	if plan == nil {
		return nil
	}
	shown := &stage.Plan{Route: plan.Route, Writes: plan.Writes, Reads: plan.Reads, Assumes: plan.Assumes}
	for _, original := range plan.Stages {
		copied := *original
		copied.SQL, copied.ShardSQL, copied.Settings = syntax.Redact(original.SQL, MaxSQL), nil, nil
		shown.Stages = append(shown.Stages, &copied)
	}
	return shown
}
