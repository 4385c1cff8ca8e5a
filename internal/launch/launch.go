// Package launch wires a whole proxy together: the server, its log and its console.
package launch

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"runtime/debug"

	"shardwise/console"
	"shardwise/internal/config"
	"shardwise/proxy"
)

// release is set by the linker when a release is built.
var release string

// Version is the release, or else what the Go toolchain knows of the checkout.
func Version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// Proxy is a running server and its log.
type Proxy struct {
	*proxy.Server
	Log   *slog.Logger
	level slog.LevelVar
}

// Start opens the listeners that cfg names.
func Start(ctx context.Context, cfg *config.Config, log io.Writer) (*Proxy, error) {
	p := &Proxy{}
	if err := p.level.UnmarshalText([]byte(cfg.Log.Level)); err != nil {
		return nil, err
	}
	options := &slog.HandlerOptions{Level: &p.level}
	if p.Log = slog.New(slog.NewJSONHandler(log, options)); cfg.Log.Format == "text" {
		p.Log = slog.New(slog.NewTextHandler(log, options))
	}
	var err error
	if p.Server, err = proxy.Start(ctx, cfg, proxy.Options{Log: p.Log, Version: Version(), Console: console.New}); err != nil {
		return nil, err
	}
	return p, nil
}

// StartSettled is Start and then Settle, so that the first query gets the same plan as the rest.
func StartSettled(ctx context.Context, cfg *config.Config, log io.Writer) (*Proxy, error) {
	p, err := Start(ctx, cfg, log)
	if err != nil {
		return nil, err
	}
	if err := p.Settle(ctx); err != nil {
		return nil, errors.Join(err, p.Stop())
	}
	return p, nil
}

// Settle waits for the tables' definitions, proofs and statistics as they are now.
func (p *Proxy) Settle(ctx context.Context) error {
	for _, cluster := range p.Clusters() {
		if _, err := cluster.Settle(ctx); err != nil {
			return err
		}
	}
	return nil
}

// URL is the HTTP front door.
func (p *Proxy) URL() string { return "http://" + p.HTTPAddr() }

// ReloadFile puts a file in force. If it is bad, the old configuration stays.
func (p *Proxy) ReloadFile(ctx context.Context, path string) error {
	cfg, err := config.Load(path)
	if err != nil {
		return err
	}
	if err := p.Reload(ctx, cfg); err != nil {
		return err
	}
	return p.level.UnmarshalText([]byte(cfg.Log.Level))
}

// Stop gives running queries the configured time to drain.
func (p *Proxy) Stop() error { return p.Shutdown(context.Background()) }
