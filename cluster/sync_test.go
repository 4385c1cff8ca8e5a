package cluster

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestBatchesAreSharedAndNeverOlderThanTheCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const callers, calls = 8, 50
		var runs atomic.Int64
		b := batcher[int, time.Time]{lingers: true, run: func(map[int]bool) (time.Time, error) {
			runs.Add(1)
			start := time.Now()
			time.Sleep(4 * time.Millisecond)
			return start, nil
		}}
		var all sync.WaitGroup
		for caller := range callers {
			all.Go(func() {
				for range calls {
					time.Sleep(time.Duration(caller+1) * 50 * time.Microsecond)
					asked := time.Now()
					if read, err := b.do(t.Context(), caller); err != nil || read.Before(asked) {
						t.Errorf("a call at %v got a run of %v, and %v", asked, read, err)
					}
				}
			})
		}
		all.Wait()
		time.Sleep(longestLinger)
		if runs.Load() > calls+1 {
			t.Errorf("%d rounds of calls took %d runs", calls, runs.Load())
		}
	})
}
