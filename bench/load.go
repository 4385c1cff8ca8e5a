package main

import (
	"context"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// workload is an endless series of queries.
type workload struct {
	settings settings
	sql      func(request int) string
}

// drive keeps that many connections busy for about that long. Any error ends it.
func (w workload) drive(ctx context.Context, to endpoint, connections int, duration time.Duration) (requests int64, elapsed time.Duration, err error) {
	var sent atomic.Int64
	start := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	for range connections {
		group.Go(func() error {
			for time.Since(start) < duration {
				if _, err := stream(ctx, to, w.settings, strings.NewReader(w.sql(int(sent.Add(1)))), io.Discard); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err = group.Wait()
	return sent.Load(), time.Since(start), err
}
