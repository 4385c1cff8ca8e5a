package main

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// workload is an endless series of queries.
type workload struct {
	settings settings
	sql      func(request int) string
}

// drive keeps that many connections busy for about that long, with one query each at least. Any error ends it.
func (w workload) drive(ctx context.Context, by protocol, to endpoint, connections int, duration time.Duration) (requests int64, elapsed time.Duration, err error) {
	var sent atomic.Int64
	start := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	for range connections {
		group.Go(func() error {
			s, err := by.open(ctx, to, w.settings)
			if err != nil {
				return err
			}
			for done := false; !done && err == nil; done = time.Since(start) >= duration {
				err = s.run(w.sql(int(sent.Add(1))))
			}
			return errors.Join(err, s.close())
		})
	}
	err = group.Wait()
	return sent.Load(), time.Since(start), err
}
