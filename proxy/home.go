package proxy

import (
	"context"
	"errors"
	"fmt"
	"time"

	"shardwise/cluster"
	"shardwise/internal/exception"
)

// lastResortWait is how long a node that is marked as frozen gets to be found alive again.
const lastResortWait = 5 * time.Second

var errFrozen = errors.New("the node fails its health checks")

// atHome calls do with q.home set. If that node is lost in good time, and nothing binds the query to it, the next is tried.
func (q *query) atHome(b *backend, do func() error) error {
	sess := q.session
	if sess == nil || b != q.state.clusterOf(q.client) {
		return failOver(b, func(node *cluster.Node) error {
			q.home = node
			return do()
		})
	}
	movable := sess.blank()
	if q.home = sess.homeIn(b); q.home != nil && (!movable || q.home.Status().Healthy) {
		if err := do(); !isUnsent(err) || !movable {
			return lostNode(q.home, err)
		}
	}
	if !movable {
		return exception.New(exception.SessionNotFound, fmt.Sprintf("The session's node, %s, has left the cluster", sess.home))
	}
	return failOver(b, func(node *cluster.Node) error {
		q.home, sess.home = node, node.Name
		return do()
	})
}

// failOver calls do for one node after another, for as long as it returns an *unsentError.
func failOver(b *backend, do func(*cluster.Node) error) error {
	// A reset connection need not mean a dead node, so each gets a second try.
	var lost []*cluster.Node
	for again := true; ; {
		node, err := b.Home(lost...)
		if err != nil && again {
			again, lost = false, nil
			continue
		}
		if err != nil {
			return err
		}
		if err = do(node); !isUnsent(err) {
			return lostNode(node, err)
		}
		node.Failed(err)
		lost = append(lost, node)
	}
}

// lostNode names the node in an error that is not an exception.
func lostNode(node *cluster.Node, err error) error {
	if _, relayed := errors.AsType[*relayedError](err); err == nil || relayed || exception.CodeOf(err) != 0 || replanCause(err) != "" || errors.Is(err, context.Canceled) {
		return err
	}
	return exception.New(exception.NetworkError, fmt.Sprintf("Lost %s, a replica of shard %d: %v", node.Name, node.Shard+1, err))
}

// watching counts do as the node's work, and ends its context if the node is found frozen.
func watching(ctx context.Context, node *cluster.Node, do func(context.Context) error) error {
	node.Begin()
	defer node.End()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	frozen := func() { abort(errFrozen) }
	if alive := node.Alive(); alive.Err() == nil {
		defer context.AfterFunc(alive, frozen)()
	} else {
		defer time.AfterFunc(lastResortWait, func() {
			stop := context.AfterFunc(node.Alive(), frozen)
			context.AfterFunc(ctx, func() { stop() })
		}).Stop()
	}
	return do(ctx)
}
