package shardexec

import (
	"errors"
	"fmt"
	"slices"

	"shardwise/cluster"
	"shardwise/internal/exception"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/stage"
)

// pick chooses the node for a stage's next try.
func (r *Run) pick(s *stage.Stage, shard int, writes bool, tried []*cluster.Node) (*cluster.Node, error) {
	switch {
	case writes || atHome(s):
		return r.pickHome(s, tried)
	case s.Site == stage.OnAnyNode:
		return r.Cluster.PickAny(tried...)
	}
	return r.Cluster.Pick(shard, tried...)
}

func atHome(s *stage.Stage) bool { return s.Site == stage.OnHome || s.Site == stage.InSession }

// pickHome gives the home node a second try before any other, since only it is sure to have what the client wrote there.
func (r *Run) pickHome(s *stage.Stage, tried []*cluster.Node) (*cluster.Node, error) {
	switch {
	case len(tried) == 0, len(tried) == 1 && r.Home.Alive().Err() == nil:
		return r.Home, nil
	case r.mayLeaveHome(s):
		return r.Cluster.Home(tried...)
	}
	return nil, errors.New("the home node is lost")
}

// mayLeaveHome reports whether the answer would still be one that a single home could have given.
func (r *Run) mayLeaveHome(s *stage.Stage) bool {
	if r.Pinned || r.Plan.Writes {
		return false
	}
	return r.readsCopies(s) || !slices.ContainsFunc(r.Plan.Stages, func(other *stage.Stage) bool {
		return other.ID != s.ID && atHome(other) && !r.readsCopies(other)
	})
}

// readsCopies reports whether all that a stage reads is the same on every node.
func (r *Run) readsCopies(s *stage.Stage) bool {
	return r.Plan.Route == stage.Planned && len(s.Tables) > 0 && !slices.ContainsFunc(s.Tables, func(name catalog.Name) bool {
		table := r.Catalog.Tables[name]
		return table == nil || table.Kind != catalog.Copied
	})
}

// exhausted is the error for a stage that has no node left to try.
func exhausted(shard int, pickErr, lastErr error) error {
	last, ok := errors.AsType[*exception.Error](lastErr)
	if !ok {
		return pickErr
	}
	if shard == Anywhere {
		return last
	}
	message := fmt.Sprintf("Shard %d has no replica left. %s", shard+1, last.Message)
	return exception.New(exception.AllConnectionTriesFail, message)
}
