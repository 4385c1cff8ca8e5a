// Bench measures the proxy on real nodes, beside the Distributed engine and one node that holds all the rows.
//
// It runs on Linux. Generated data and loaded nodes stay in the user's cache directory between runs.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

type commandLine struct {
	TPC    tpcCommand    `cmd:"" help:"Check and time each query of TPC-H, TPC-DS, or the list of features."`
	Rates  ratesCommand  `cmd:"" help:"Compare small queries, exports and a dashboard with their rivals."`
	Memory memoryCommand `cmd:"" help:"Measure the proxy's peak memory in large exports and a large insert."`
	Soak   soakCommand   `cmd:"" help:"Watch the proxy's memory under many connections."`
	Proxy  proxyCommand  `cmd:"" hidden:""`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	parsed := kong.Parse(&commandLine{}, kong.Name("bench"), kong.ShortUsageOnError(), kong.BindTo(ctx, (*context.Context)(nil)))
	parsed.FatalIfErrorf(parsed.Run())
}
