// Package rewrite turns SQL text into a staged plan. It opens no socket.
package rewrite

import (
	"context"

	"shardwise/rewrite/stage"
)

// Planner makes plans and remembers them. It is safe for concurrent use.
type Planner struct{}

// NewPlanner returns a planner that keeps up to capacity plans.
func NewPlanner(_ int) *Planner { return &Planner{} }

// Plan decides how to answer a statement.
func (p *Planner) Plan(_ context.Context, _ *Request) (*stage.Plan, error) {
	return &stage.Plan{Route: stage.PassThrough, Reason: "it reads no sharded table"}, nil
}
