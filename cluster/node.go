package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"shardwise/internal/config"
	"shardwise/internal/exception"
	"shardwise/rewrite/catalog"
)

// Node is one replica of one shard.
type Node struct {
	// Shard and Replica count from 0.
	Shard, Replica int
	// Name is how errors and logs call the node.
	Name                 string
	HTTPAddr, NativeAddr string
	// TLS is nil if connections are not encrypted.
	TLS      *tls.Config
	Loopback bool

	cfg *config.Cluster
	log *slog.Logger
	// Pings have a connection of their own, so that they never queue behind scans.
	pool, pings driver.Conn
	profile     atomic.Pointer[profile]

	running  atomic.Int64
	health   atomic.Pointer[health]
	probeDue signal

	reading  gate
	schema   atomic.Pointer[schema]
	listings batcher[catalog.Name, listing]

	// mu guards what follows, and changes of health.
	mu           sync.Mutex
	parts        listing
	ledgers      map[question]*ledger
	certificates map[catalog.Name]certificate
}

// health is replaced, never changed.
type health struct {
	err     error
	lag     time.Duration
	version string
	machine machine
	// silences counts the probes in a row that timed out.
	silences int
	alive    context.Context
	abandon  context.CancelFunc
}

// Status is a node's state at one moment.
type Status struct {
	// Healthy is true if the node answers and does not lag too far.
	Healthy bool
	// Err says why the node is taken to be down.
	Err     error
	Lag     time.Duration
	Running int
	Version string
}

func newNode(life context.Context, cfg *config.Cluster, replica config.Replica, log *slog.Logger) (*Node, error) {
	ip, _ := netip.ParseAddr(replica.Host)
	n := &Node{
		Name: replica.NativeAddr(), HTTPAddr: replica.HTTPAddr(), NativeAddr: replica.NativeAddr(),
		TLS: cfg.TLS.ConfigFor(replica.Host), Loopback: ip.IsLoopback() || replica.Host == "localhost",
		cfg: cfg, log: log.With("node", replica.NativeAddr()),
		probeDue: newSignal(), reading: newGate(), parts: listing{}, ledgers: map[question]*ledger{},
		certificates: map[catalog.Name]certificate{},
	}
	state := &health{}
	state.alive, state.abandon = context.WithCancel(context.Background())
	n.health.Store(state)
	n.listings.run = func(tables map[catalog.Name]bool) (listing, error) { return n.listParts(life, tables) }
	n.listings.lingers = true
	var err error
	if n.pool, err = n.dial(); err != nil {
		return nil, err
	}
	n.pings, err = n.dial()
	return n, err
}

func (n *Node) close() {
	_ = n.pool.Close()
	_ = n.pings.Close()
}

// Begin counts a query as running on the node, until End.
func (n *Node) Begin() { n.running.Add(1) }

// End undoes Begin.
func (n *Node) End() { n.running.Add(-1) }

// Failed reports a network failure. The node is avoided until a probe, sent at once, gets an answer.
func (n *Node) Failed(err error) {
	n.changeHealth(func(h *health) { h.err = err })
	n.probeDue.raise()
}

// Alive returns a context that ends when the node is found frozen or cut off. A node that
// refuses connections does not end it: that one resets its queries itself, or is finishing them.
func (n *Node) Alive() context.Context { return n.health.Load().alive }

// Status returns the node's state.
func (n *Node) Status() Status {
	h := n.health.Load()
	return Status{Healthy: healthy(n), Err: h.err, Lag: h.lag, Running: int(n.running.Load()), Version: h.version}
}

func answers(n *Node) bool { return n.health.Load().err == nil }
func current(n *Node) bool { return n.health.Load().lag <= n.cfg.Health.MaxLag }
func healthy(n *Node) bool { return answers(n) && current(n) }

func (n *Node) changeHealth(change func(*health)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	before := n.health.Load()
	after := *before
	change(&after)
	n.health.Store(&after)
	switch limit := n.cfg.Health.MaxLag; {
	case before.err == nil && after.err != nil:
		n.log.Warn("the node is down", "error", after.err)
	case before.err != nil && after.err == nil:
		n.log.Info("the node is up")
	case before.lag <= limit && after.lag > limit:
		n.log.Warn("the node lags too far", "lag", after.lag)
	}
}

const (
	// retryInterval is the longest time between probes of a node that is down.
	retryInterval = 250 * time.Millisecond
	// fatalSilences is more than one so that a brief stall does not end long queries.
	fatalSilences = 2
)

// watchHealth probes the node, and raises recovered whenever it comes back.
func (n *Node) watchHealth(life context.Context, recovered signal) {
	for {
		pause := n.cfg.Health.Interval
		if !answers(n) {
			pause = min(pause, retryInterval)
		}
		select {
		case <-time.After(pause):
		case <-n.probeDue:
		case <-life.Done():
			return
		}
		wasDown := !answers(n)
		if n.probe(life); wasDown && answers(n) {
			recovered.raise()
		}
	}
}

func (n *Node) probe(life context.Context) {
	ctx, cancel := context.WithTimeout(life, n.cfg.Health.Timeout)
	defer cancel()
	err := n.asException(n.pings.Ping(ctx))
	if life.Err() != nil {
		return
	}
	if exception.CodeOf(err) != 0 {
		// It refused the service account, but it is there for other users.
		err = nil
	}
	netErr, isNet := errors.AsType[net.Error](err)
	silent := err != nil && (ctx.Err() != nil || isNet && netErr.Timeout())
	n.changeHealth(func(h *health) {
		h.err = err
		if silent {
			if h.silences++; h.silences >= fatalSilences {
				h.abandon()
			}
			return
		}
		if h.silences = 0; h.alive.Err() != nil {
			h.alive, h.abandon = context.WithCancel(context.Background())
		}
	})
	if err != nil {
		// It may come back as another version, or with other rights.
		n.profile.Store(nil)
		return
	}
	n.measureLag(ctx)
}

func (n *Node) measureLag(ctx context.Context) {
	var seconds uint64
	if s := n.schema.Load(); s != nil && s.replicated {
		if err := n.query(ctx, lookup, "SELECT max(absolute_delay) FROM system.replicas", into(&seconds)); err != nil {
			n.log.Debug("the node's lag cannot be read", "error", err)
			return
		}
	}
	n.changeHealth(func(h *health) { h.lag = time.Duration(seconds) * time.Second })
}
