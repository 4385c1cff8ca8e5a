// Package demo runs a small real cluster with a proxy in front, and shows one query on it.
package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"shardwise/internal/config"
	"shardwise/internal/launch"
	"shardwise/internal/shop"
	"shardwise/internal/testcluster"
)

const (
	shards   = 3
	operator = "demo"
)

// Options say where the demo listens, always on loopback, and where it prints.
type Options struct {
	HTTPPort, NativePort uint16
	Out, Log             io.Writer
}

// Run serves until ctx ends, and leaves nothing behind but the cached engine.
func Run(ctx context.Context, options Options) (err error) {
	if err := errors.Join(wantFree(options.HTTPPort, "--http-port"), wantFree(options.NativePort, "--native-port")); err != nil {
		return err
	}
	cluster, err := testcluster.Start(ctx, testcluster.Options{Shards: shards, Progress: options.Log})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	if _, err := fmt.Fprintf(options.Out, "Started %d ClickHouse shards. Loading the database %q.\n", shards, shop.Database); err != nil {
		return err
	}
	if err := shop.Load(ctx, cluster); err != nil {
		return err
	}

	password := strings.ToLower(rand.Text()[:16])
	cfg, err := config.Parse(fmt.Appendf(nil, `listen: {http: %q, native: %q}
admin: {operators: {%s: %q}}
log: {level: error, format: text}
timeouts: {drain: 1s}
%s`, loopback(options.HTTPPort), loopback(options.NativePort), operator, password, cluster.ProxyConfig()))
	if err != nil {
		return err
	}
	proxy, err := launch.StartSettled(ctx, cfg, options.Log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, proxy.Stop()) }()

	tour, err := showJoin(ctx, proxy.URL(), cluster.Shards[0][0].URL())
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(options.Out, `%s
Try it:

  curl '%s/?database=%s' -d '%s'

  HTTP     %[2]s (a query editor is at /play)
  Native   %[5]s, user default, no password
  Console  http://%s (sign in as %s with %s, good for this run only)

Ctrl-C stops everything.
`, tour, proxy.URL(), shop.Database, suggestion, proxy.NativeAddr(), proxy.AdminAddr(), operator, password); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func loopback(port uint16) string { return fmt.Sprintf("%s:%d", testcluster.Host, port) }

// wantFree fails early, before the engine's download.
func wantFree(port uint16, flag string) error {
	listener, err := net.Listen("tcp", loopback(port))
	if err != nil {
		return fmt.Errorf("%w: stop what uses port %d, or choose another with %s", err, port, flag)
	}
	return listener.Close()
}
