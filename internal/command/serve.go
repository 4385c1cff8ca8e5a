package command

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"shardwise/internal/config"
	"shardwise/internal/launch"
)

// Serve is the serve command.
type Serve struct {
	Config string `required:"" short:"c" placeholder:"FILE" help:"The configuration file."`
}

// Run serves until ctx ends, and then drains.
func (s Serve) Run(ctx context.Context) error {
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)

	cfg, err := config.Load(s.Config)
	if err != nil {
		return err
	}
	log, finish := launch.Dedicate()
	defer finish()
	proxy, err := launch.Start(ctx, cfg, log)
	if err != nil {
		return err
	}
	for {
		select {
		case <-ctx.Done():
			return proxy.Stop()
		case <-reload:
			if err := proxy.ReloadFile(ctx, s.Config); err != nil {
				proxy.Log.Error("reload failed, and the old configuration stays in force", "error", err)
			}
		}
	}
}
