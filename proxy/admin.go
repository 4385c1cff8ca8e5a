package proxy

import (
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"shardwise/internal/config"
)

func (s *Server) serveAdmin(options Options) {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(s.metrics.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "Ok.\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := s.ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "Ok.\n")
	})
	if options.Console != nil {
		mux.Handle("/", options.Console(s))
	}
	cfg, listener := s.Config(), s.listeners[adminPort]
	if cfg.Admin.TLS != nil {
		listener = tls.NewListener(listener, s.reloadingTLS(func(cfg *config.Config) *config.ServerTLS { return cfg.Admin.TLS }))
	}
	s.admin = &http.Server{
		Handler: mux, ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
		ReadTimeout: cfg.Timeouts.ClientRead, WriteTimeout: cfg.Timeouts.ClientWrite, IdleTimeout: cfg.Timeouts.ClientIdle,
	}
	go func() { _ = s.admin.Serve(listener) }()
}

// ready asks for one whole cluster only, so that one cluster's fault does not take the proxy from the others' clients.
func (s *Server) ready() error {
	if s.draining.Err() != nil {
		return errShuttingDown
	}
	var faults []error
	for _, c := range s.Clusters() {
		err := c.Ready()
		if err == nil {
			return nil
		}
		faults = append(faults, err)
	}
	return errors.Join(faults...)
}
