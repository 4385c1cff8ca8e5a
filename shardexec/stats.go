package shardexec

import (
	"cmp"
	"slices"
	"time"

	"shardwise/rewrite/stage"
)

// Progress is the work that nodes have reported.
type Progress struct {
	ReadRows, ReadBytes, TotalRows, WrittenRows, WrittenBytes uint64
}

// StageStats is what one stage has done so far.
type StageStats struct {
	Stage  int
	Shards []ShardStats
}

// ShardStats is what a stage has done on one shard, or Anywhere. Its counts are those of the latest try.
type ShardStats struct {
	Shard int
	Node  string
	// Rows and Bytes measure the output, and ReadRows and ReadBytes the input.
	Rows, Bytes, ReadRows, ReadBytes uint64
	// Start is counted from the start of the run.
	Start, Elapsed time.Duration
	Attempts       int
	Running        bool
}

// Elapsed is the time since the run was started.
func (r *Run) Elapsed() time.Duration { return time.Since(r.started) }

// Progress adds up the progress of all stages.
func (r *Run) Progress() Progress {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.progress
}

// Stats describes each stage that has started. It may be called at any time.
func (r *Run) Stats() []StageStats {
	r.mu.Lock()
	defer r.mu.Unlock()
	var all []StageStats
	for id, shards := range r.stats[:len(r.Plan.Stages)] {
		if len(shards) == 0 {
			continue
		}
		stats := StageStats{Stage: id}
		for _, live := range shards {
			shard := *live
			if shard.Running {
				shard.Elapsed = r.Elapsed() - shard.Start
			}
			stats.Shards = append(stats.Shards, shard)
		}
		slices.SortFunc(stats.Shards, func(a, b ShardStats) int { return cmp.Compare(a.Shard, b.Shard) })
		all = append(all, stats)
	}
	return all
}

// newStats returns the record for a stage on a shard, which a restarted stream finds there already.
func (r *Run) newStats(s *stage.Stage, shard int) *ShardStats {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, stats := range r.stats[s.ID] {
		if stats.Shard == shard {
			return stats
		}
	}
	stats := &ShardStats{Shard: shard, Start: r.Elapsed()}
	r.stats[s.ID] = append(r.stats[s.ID], stats)
	return stats
}

// track records the start of a try, and returns the function that records its end.
func (t *Task) track() (end func()) {
	r, s := t.run, t.stats
	r.mu.Lock()
	defer r.mu.Unlock()
	*s = ShardStats{Shard: s.Shard, Node: t.Node.Name, Start: s.Start, Attempts: s.Attempts + 1, Running: true}
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		s.Elapsed, s.Running = r.Elapsed()-s.Start, false
	}
}

// Advance counts more progress.
func (t *Task) Advance(more Progress) {
	t.run.mu.Lock()
	defer t.run.mu.Unlock()
	p := &t.run.progress
	p.ReadRows += more.ReadRows
	p.ReadBytes += more.ReadBytes
	p.TotalRows += more.TotalRows
	p.WrittenRows += more.WrittenRows
	p.WrittenBytes += more.WrittenBytes
	t.stats.ReadRows += more.ReadRows
	t.stats.ReadBytes += more.ReadBytes
}

// Gave counts more output.
func (t *Task) Gave(rows, bytes uint64) {
	t.run.mu.Lock()
	defer t.run.mu.Unlock()
	t.stats.Rows += rows
	t.stats.Bytes += bytes
}
