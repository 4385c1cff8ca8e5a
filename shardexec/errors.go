package shardexec

import (
	"errors"
	"fmt"

	"shardwise/cluster"
	"shardwise/internal/exception"
	"shardwise/internal/native"
	"shardwise/rewrite/catalog"
)

// OversizedError says that a stage passed its MaxBytes. Nothing has been sent or written, so plan again.
type OversizedError struct {
	Stage int
	Limit int64
}

func (e *OversizedError) Error() string {
	return fmt.Sprintf("stage %d gave more than the %d bytes that its plan allows", e.Stage, e.Limit)
}

// UnprovedError says that proofs on which the plan rests could not be confirmed.
// Nothing has been sent or written, so plan again.
type UnprovedError struct {
	Tables []catalog.Name
}

func (e *UnprovedError) Error() string {
	return fmt.Sprintf("the placement of rows could not be confirmed for %v", e.Tables)
}

// lostError is a failure of a node or of the way to it, which another try may not meet.
type lostError struct{ cause *exception.Error }

func (e *lostError) Error() string { return e.cause.Error() }
func (e *lostError) Unwrap() error { return e.cause }

// Lost reports whether err is a failure of a node or the network rather than of the query.
func Lost(err error) bool {
	_, lost := errors.AsType[*lostError](err)
	return lost
}

// attribute turns what went wrong in talking to a node into an exception that names the node.
func attribute(node *cluster.Node, err error) error {
	if errors.Is(err, native.ErrOpaque) {
		return err
	}
	if raised, ok := errors.AsType[*exception.Error](err); ok {
		named := *raised
		named.Node = node.Name
		switch named.Code {
		case exception.NetworkError, exception.SocketTimeout, exception.Aborted:
			return &lostError{&named}
		}
		return &named
	}
	message := fmt.Sprintf("Lost %s, a replica of shard %d: %v", node.Name, node.Shard+1, err)
	return &lostError{exception.New(exception.NetworkError, message)}
}

func badPlan(format string, args ...any) error {
	return exception.New(exception.LogicalError, fmt.Sprintf(format, args...))
}

var (
	errClosed = exception.New(exception.QueryWasCancelled, "Query was cancelled")
	errEnough = errors.New("the stage has given enough rows")
)

func differentColumns(a, b *native.Block) error {
	types := func(block *native.Block) (list []string) {
		for _, column := range block.Columns {
			list = append(list, column.Type)
		}
		return list
	}
	message := fmt.Sprintf("The shards' tables differ: one gave columns of types %v, and another %v", types(a), types(b))
	return exception.New(exception.TypeMismatch, message)
}
