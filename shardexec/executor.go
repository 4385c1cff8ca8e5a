// Package shardexec runs a plan's graph of stages on a cluster. It scatters each
// stage, holds its output for the stages that read it, moves a failed read to
// another replica, and keeps what it holds within a memory budget.
package shardexec

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"shardwise/cluster"
	"shardwise/internal/native"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/stage"
)

const defaultQueryMemory = 256 << 20

// Options bound an Executor. A zero value means the default.
type Options struct {
	// SpillDir defaults to the system's temporary directory.
	SpillDir string
	// ProcessMemory is what all exchanges may hold before they spill, and SpillLimit what they may spill.
	ProcessMemory, SpillLimit int64
	// Connect bounds a dial and its handshake, and Silence the wait for a node's next packet.
	Connect, Silence time.Duration
	// LoginAge is how long after its login a connection may still be given a new query.
	LoginAge time.Duration
}

// Executor holds what all queries share: connections, memory and spill space.
type Executor struct {
	options atomic.Pointer[Options]
	pool    *pool
	ledger  ledger
	// attempts numbers all stage queries, so that none has the id of one that is still winding down.
	attempts atomic.Uint64
}

// New returns an executor, which must be closed.
func New(options Options) *Executor {
	e := &Executor{pool: newPool()}
	e.Configure(options)
	return e
}

// Configure replaces the options.
func (e *Executor) Configure(options Options) {
	options.ProcessMemory = cmp.Or(options.ProcessMemory, 1<<30)
	options.SpillLimit = cmp.Or(options.SpillLimit, 64<<30)
	options.Connect = cmp.Or(options.Connect, 5*time.Second)
	options.Silence = cmp.Or(options.Silence, time.Hour)
	options.LoginAge = cmp.Or(options.LoginAge, 5*time.Second)
	e.options.Store(&options)
}

// Close closes the idle connections, and each busy one when its query ends.
func (e *Executor) Close() { e.pool.close() }

// Usage is what an executor holds at one moment.
type Usage struct {
	MemoryBytes, SpillBytes, SpillFiles int64
	IdleConnections, BusyConnections    int64
}

// Usage reports what the executor holds.
func (e *Executor) Usage() Usage {
	usage := e.ledger.usage()
	usage.IdleConnections, usage.BusyConnections = e.pool.count()
	return usage
}

// Identity is who a query runs as on the nodes.
type Identity struct {
	User, Password, QuotaKey, Database string
	// Roles is nil for the user's default roles.
	Roles []string
}

// SessionFunc runs a query in the client's session, with its temporary and external tables in sight.
type SessionFunc = func(context.Context, *native.Query, func(native.Packet) error) error

// Request is a plan, and the client for whom it runs.
type Request struct {
	Plan    *stage.Plan
	Cluster *cluster.Cluster
	// Catalog is the snapshot that the plan was made from.
	Catalog *catalog.Catalog
	Home    *cluster.Node
	// Pinned is true if the client's session holds state, so that no other node can stand in for Home.
	Pinned bool
	// QueryID is the client's. Each stage's id starts with StagePrefix(QueryID).
	QueryID  string
	Identity Identity
	// Settings are those that the client sent. Effective adds those of its profile.
	Settings, Effective map[string]string
	// Literals marks the custom Settings whose values are typed literals, as a native client spells them.
	Literals map[string]bool
	// Changeable, if set, reports whether the user may send a setting.
	Changeable func(setting string) bool
	Parameters map[string]string
	// Timeout, if not 0, bounds the whole run.
	Timeout time.Duration
	// QueryMemory is what this run's exchanges may hold before they spill.
	QueryMemory int64
	// Session is never called twice at once, nor after the run is closed.
	Session SessionFunc
}

// StagePrefix starts the id of each query that is sent for a client's query.
func StagePrefix(queryID string) string { return queryID + ":sw:" }
