package shardexec

import (
	"context"
	"slices"
	"sync"

	"shardwise/cluster"
	"shardwise/rewrite/stage"
)

// read is one stage's reading of one shard.
type read struct{ stage, shard int }

// proofs confirms a plan's assumptions beside its stages. A query sees the parts that
// exist when it begins, so one check after the last has begun covers all that were read.
type proofs struct {
	mu sync.Mutex
	// awaited has the reads that have not begun, and the node on which each is being tried, if any.
	awaited map[read]*cluster.Node
	// due has the reads that have begun and that no check covers yet.
	due     map[read]*cluster.Node
	checked map[*cluster.Node]bool
	stopped map[int]bool
	running int
	// settled is closed, and replaced, whenever a check ends well.
	settled chan struct{}
}

func (r *Run) assumes() bool { return len(r.Plan.Assumes) > 0 }

// expectReads notes all the reads that the first check must wait for.
func (r *Run) expectReads(inner []*stage.Stage, final *stage.Stage) {
	if !r.assumes() {
		return
	}
	p := &r.proofs
	p.awaited, p.due = map[read]*cluster.Node{}, map[read]*cluster.Node{}
	p.checked, p.stopped, p.settled = map[*cluster.Node]bool{}, map[int]bool{}, make(chan struct{})
	if !r.Plan.Writes {
		inner = append(slices.Clip(inner), final)
	} else if len(final.Tables) > 0 {
		p.due[read{final.ID, Anywhere}] = r.Home
	}
	for _, s := range inner {
		if s.Site != stage.OnShards {
			continue
		}
		for _, shard := range s.Shards {
			p.awaited[read{s.ID, shard}] = nil
		}
	}
}

// updateProofs makes a change, and starts a check if that leaves one to be made.
func (r *Run) updateProofs(change func(*proofs)) {
	if !r.assumes() {
		return
	}
	p := &r.proofs
	p.mu.Lock()
	defer p.mu.Unlock()
	change(p)
	if len(p.awaited) > 0 || len(p.due) == 0 {
		return
	}
	var nodes []*cluster.Node
	for _, node := range p.due {
		if !slices.Contains(nodes, node) {
			nodes = append(nodes, node)
			p.checked[node] = true
		}
	}
	clear(p.due)
	p.running++
	go r.check(nodes)
}

func (r *Run) check(nodes []*cluster.Node) {
	failed, err := r.Cluster.Confirm(r.ctx, r.Catalog, r.Plan.Assumes, nodes)
	if err != nil {
		// A plan that assumes nothing is right whatever the check would have said.
		failed = r.Plan.Assumes
	}
	if len(failed) > 0 {
		r.fail(&UnprovedError{Tables: failed})
		return
	}
	r.updateProofs(func(p *proofs) {
		p.running--
		close(p.settled)
		p.settled = make(chan struct{})
	})
}

// tryRead notes the node that a stage is about to be sent to.
func (r *Run) tryRead(s *stage.Stage, shard int, node *cluster.Node) {
	r.updateProofs(func(p *proofs) {
		switch key := (read{s.ID, shard}); {
		case p.stopped[s.ID]:
		case s.Site == stage.OnShards:
			delete(p.due, key)
			p.awaited[key] = node
		case len(s.Tables) > 0 && !p.checked[node]:
			// A stage that runs once reads one copy of a table, so it cannot see two
			// copies disagree. Any check of its node during this run will do.
			p.due[key] = node
		}
	})
}

// Begun says that the node has answered, and so has chosen the parts that it reads.
func (t *Task) Begun() {
	if t.begun {
		return
	}
	t.begun = true
	t.run.updateProofs(func(p *proofs) {
		key := read{t.stage.ID, t.stats.Shard}
		if _, ok := p.awaited[key]; ok {
			delete(p.awaited, key)
			p.due[key] = t.Node
		}
	})
}

// stopReads ends the wait for a stage that was stopped early. Its silent shards are
// checked all the same, since a row misplaced there is missing from a shard that did answer.
func (r *Run) stopReads(s *stage.Stage) {
	r.updateProofs(func(p *proofs) {
		p.stopped[s.ID] = true
		for key, node := range p.awaited {
			if key.stage != s.ID {
				continue
			}
			delete(p.awaited, key)
			if node == nil {
				var err error
				if node, err = r.Cluster.Pick(key.shard); err != nil {
					r.fail(err)
					continue
				}
			}
			p.due[key] = node
		}
	})
}

// Confirmed waits until the plan's assumptions hold for every replica that has been read.
// Ctx must be the run's context or derived from it.
func (r *Run) Confirmed(ctx context.Context) error {
	for r.assumes() {
		var done bool
		var settled <-chan struct{}
		r.updateProofs(func(p *proofs) {
			done, settled = len(p.awaited)+len(p.due)+p.running == 0, p.settled
		})
		if done {
			break
		}
		select {
		case <-settled:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return context.Cause(ctx)
}
