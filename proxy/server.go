// Package proxy is the server: the HTTP and native front doors, and the path of a query that both share.
package proxy

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/golang-lru/v2"

	"shardwise/cluster"
	"shardwise/internal/chhttp"
	"shardwise/internal/config"
	"shardwise/internal/exception"
	"shardwise/proxy/access"
	"shardwise/proxy/activity"
	"shardwise/proxy/admission"
	"shardwise/proxy/resultcache"
	"shardwise/rewrite"
	"shardwise/rewrite/catalog"
	"shardwise/shardexec"
)

const maxNonTables = 1024

// Options are what a server needs besides its configuration.
type Options struct {
	Log     *slog.Logger
	Version string
	// Console, if set, makes the handler for the admin listener's other paths.
	Console func(*Server) http.Handler
}

// Server is a running proxy.
type Server struct {
	log   *slog.Logger
	state atomic.Pointer[state]
	// changing lets one reload or shutdown happen at a time.
	changing sync.Mutex

	executor *shardexec.Executor
	nodes    chhttp.Client
	accounts *access.Accounts
	results  *resultcache.Cache
	gate     admission.Gate
	queries  activity.Registry
	sessions httpSessions
	metrics  *metrics

	listeners   listeners
	admin       *http.Server
	connections atomic.Int64
	// workers counts the accept loops and the connections, and retiring the clusters that a reload replaced.
	workers, retiring sync.WaitGroup

	// draining ends when a shutdown begins, and life when its time is up.
	draining, life context.Context
	drain          context.CancelFunc
	end            context.CancelCauseFunc
}

// state is all that a reload replaces. A query keeps the one that it began with.
type state struct {
	*config.Config
	backends map[string]*backend
	planner  *rewrite.Planner
}

// backend is an open cluster.
type backend struct {
	*cluster.Cluster
	cfg *config.Cluster
	// id is never used again, so that nothing remembered of one cluster is taken for another's.
	id uint64
	// nonTables holds names that a query used well although the catalog lacks them, such as an array after IN.
	nonTables *lru.Cache[catalog.Name, struct{}]
}

var backendIDs atomic.Uint64

// Start opens the clusters and the listeners. Ctx bounds only that.
func Start(ctx context.Context, cfg *config.Config, options Options) (*Server, error) {
	s := &Server{log: options.Log, executor: shardexec.New(shardexec.Options{}), accounts: access.New(), results: resultcache.New()}
	s.life, s.end = context.WithCancelCause(context.Background())
	s.draining, s.drain = context.WithCancel(context.Background())
	s.metrics = newMetrics(s, options.Version)
	if err := s.listeners.open(cfg); err != nil {
		return nil, err
	}
	if err := s.apply(ctx, cfg, &state{}); err != nil {
		s.listeners.close()
		return nil, err
	}
	s.serveAll(options)
	s.log.Info("serving", "version", options.Version, "http", s.HTTPAddr(), "https", s.HTTPSAddr(),
		"native", s.NativeAddr(), "native_tls", s.NativeTLSAddr(), "admin", s.AdminAddr())
	return s, nil
}

// Reload puts a configuration in force for the queries that start later. If it fails, the old one stays.
func (s *Server) Reload(ctx context.Context, cfg *config.Config) (err error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	defer func() { s.metrics.reloads.WithLabelValues(outcomeOf(err)).Inc() }()
	old := s.state.Load()
	switch {
	case s.draining.Err() != nil:
		return errShuttingDown
	case addressesOf(cfg) != addressesOf(old.Config) || (cfg.Admin.TLS == nil) != (old.Admin.TLS == nil):
		return errors.New("a change of listeners needs a restart")
	}
	if err := s.apply(ctx, cfg, old); err != nil {
		return err
	}
	running, next := s.queries.Entries(), s.state.Load()
	s.retiring.Go(func() {
		_ = activity.Wait(s.life, running)
		old.closeAllBut(next)
	})
	s.log.Info("the configuration was reloaded")
	return nil
}

func (s *Server) apply(ctx context.Context, cfg *config.Config, old *state) error {
	next := &state{Config: cfg, backends: map[string]*backend{}, planner: old.planner}
	if old.Config == nil || old.Cache.Plans != cfg.Cache.Plans {
		next.planner = rewrite.NewPlanner(cfg.Cache.Plans)
	}
	overseers := map[string]chhttp.Credentials{}
	for name, wanted := range cfg.Clusters {
		b := old.backends[name]
		if b == nil || !reflect.DeepEqual(b.cfg, wanted) {
			opened, err := cluster.Open(ctx, wanted, s.log)
			if err != nil {
				next.closeAllBut(old)
				return fmt.Errorf("cluster %s: %w", name, err)
			}
			b = &backend{Cluster: opened, cfg: wanted, id: backendIDs.Add(1)}
			b.nonTables, _ = lru.New[catalog.Name, struct{}](maxNonTables) // Only a size below 1 fails.
		}
		next.backends[name] = b
		for _, node := range b.Nodes() {
			overseers[node.HTTPAddr] = credentialsOf(&wanted.ServiceAccount)
		}
	}
	s.nodes.Configure(chhttp.Options{Connect: cfg.Timeouts.Connect, Silence: cfg.Timeouts.NodeSilence, Overseers: overseers})
	s.executor.Configure(shardexec.Options{
		SpillDir: cfg.Spill.Directory, SpillLimit: int64(cfg.Spill.MaxSize), ProcessMemory: int64(cfg.Limits.ExchangeMemory),
		Connect: cfg.Timeouts.Connect, Silence: cfg.Timeouts.NodeSilence, LoginAge: cfg.Cache.Access,
	})
	s.results.Resize(int64(cfg.Cache.Results), int64(cfg.Cache.MaxResult))
	s.state.Store(next)
	return nil
}

func (st *state) closeAllBut(kept *state) {
	for name, b := range st.backends {
		if kept.backends[name] != b {
			b.Close()
		}
	}
}

var errShuttingDown = exception.New(exception.Aborted, "The proxy is shutting down")

// Shutdown takes no more connections, and lets running queries finish. Those that
// outlast ctx or the configured time are cancelled.
func (s *Server) Shutdown(ctx context.Context) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	if s.draining.Err() != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.Config().Timeouts.Drain)
	defer cancel()
	context.AfterFunc(ctx, func() { s.end(errShuttingDown) })
	s.drain()
	s.listeners.closeDoors()
	s.workers.Wait()
	s.retiring.Wait()
	s.nodes.Close()
	s.executor.Close()
	s.state.Load().closeAllBut(&state{})
	return s.admin.Close()
}

// Config returns the configuration in force.
func (s *Server) Config() *config.Config { return s.state.Load().Config }

// Clusters lists the open clusters by name.
func (s *Server) Clusters() []*cluster.Cluster {
	backends := s.state.Load().backends
	var clusters []*cluster.Cluster
	for _, name := range slices.Sorted(maps.Keys(backends)) {
		clusters = append(clusters, backends[name].Cluster)
	}
	return clusters
}

// Queries returns the running and the recent queries.
func (s *Server) Queries() *activity.Registry { return &s.queries }

// HTTPAddr is where the HTTP door listens, or empty.
func (s *Server) HTTPAddr() string { return addrOf(s.listeners[httpPort]) }

// HTTPSAddr is where the HTTP door listens with TLS, or empty.
func (s *Server) HTTPSAddr() string { return addrOf(s.listeners[httpsPort]) }

// NativeAddr is where the native door listens, or empty.
func (s *Server) NativeAddr() string { return addrOf(s.listeners[nativePort]) }

// NativeTLSAddr is where the native door listens with TLS, or empty.
func (s *Server) NativeTLSAddr() string { return addrOf(s.listeners[nativeTLSPort]) }

// AdminAddr is where metrics, probes and the console are served.
func (s *Server) AdminAddr() string { return addrOf(s.listeners[adminPort]) }

func addrOf(listener net.Listener) string {
	if listener == nil {
		return ""
	}
	return listener.Addr().String()
}
