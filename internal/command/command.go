// Package command holds the binary's commands. Each ends when its context does.
package command

import (
	"context"
	"fmt"
	"os"
	"runtime"

	"shardwise/internal/demo"
	"shardwise/internal/launch"
)

// CLI is the command line.
type CLI struct {
	Serve   Serve   `cmd:"" help:"Run the proxy. SIGHUP reloads the configuration, and SIGTERM drains."`
	Check   Check   `cmd:"" help:"Validate a configuration file, and reach every node in it."`
	Explain Explain `cmd:"" help:"Show the stages of a query, and how they were chosen."`
	Demo    Demo    `cmd:"" help:"Start three real ClickHouse shards with a sample shop, and a proxy in front."`
	Version Version `cmd:"" help:"Print the version."`
}

// Demo is the demo command.
type Demo struct {
	HTTPPort   uint16 `default:"8124" help:"Loopback port for HTTP."`
	NativePort uint16 `default:"9001" help:"Loopback port for the native protocol."`
}

// Run serves the demo until it is interrupted.
func (d Demo) Run(ctx context.Context) error {
	err := demo.Run(ctx, demo.Options{HTTPPort: d.HTTPPort, NativePort: d.NativePort, Out: os.Stdout, Log: os.Stderr})
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// Version is the version command.
type Version struct{}

// Run prints the version.
func (Version) Run() error {
	_, err := fmt.Printf("shardwise %s (%s, %s/%s)\n", launch.Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
