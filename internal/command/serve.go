package command

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"shardwise/internal/config"
	"shardwise/internal/launch"
)

// The collector runs when the heap has grown by heapGrowth percent. Ballast is never touched, and so never
// resident, but counts as heap. So a small heap is not collected all the time, and a large one does not double.
const (
	heapGrowth = 50
	ballast    = 16 << 20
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
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(heapGrowth)
		defer runtime.KeepAlive(make([]byte, ballast))
	}
	log := newBatchWriter(os.Stderr)
	defer log.flush()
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
