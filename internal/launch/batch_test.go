package launch

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

type writes []string

func (w *writes) Write(p []byte) (int, error) {
	*w = append(*w, string(p))
	return len(p), nil
}

func TestBatchesHoldWholeLinesAndComeInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got writes
		log, want := newBatchWriter(&got), ""
		for _, size := range []int{1, 2, batchSize - 3, 2 * batchSize, 5} {
			line := strings.Repeat("x", size) + "\n"
			_, _ = log.Write([]byte(line))
			want += line
		}
		time.Sleep(batchTime)
		synctest.Wait()
		if len(got) != 4 || strings.Join(got, "") != want {
			t.Errorf("%d writes gave %d bytes of %d", len(got), len(strings.Join(got, "")), len(want))
		}
		for _, batch := range got {
			if !strings.HasSuffix(batch, "\n") {
				t.Error("a line was split")
			}
		}
	})
}
