// Shardwise is a SQL proxy that makes a sharded ClickHouse cluster answer as one node would.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"shardwise/internal/command"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	var cli command.CLI
	parsed := kong.Parse(&cli,
		kong.Name("shardwise"),
		kong.Description("A SQL proxy that makes a sharded ClickHouse cluster answer as one node would."),
		kong.ShortUsageOnError(),
		kong.BindTo(ctx, (*context.Context)(nil)),
	)
	parsed.FatalIfErrorf(parsed.Run())
}
