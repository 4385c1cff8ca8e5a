package launch

import (
	"bufio"
	"io"
	"sync"
	"time"
)

const (
	batchSize = 64 << 10
	batchTime = 50 * time.Millisecond
)

// batchWriter joins the lines of a busy log into few writes. No line is split, or waits longer than batchTime.
type batchWriter struct {
	mu    sync.Mutex
	out   *bufio.Writer
	to    io.Writer
	timer *time.Timer
}

func newBatchWriter(to io.Writer) *batchWriter {
	w := &batchWriter{out: bufio.NewWriterSize(to, batchSize), to: to}
	w.timer = time.AfterFunc(batchTime, w.flush)
	return w
}

func (w *batchWriter) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(line) > w.out.Available() {
		w.send()
	}
	if w.out.Buffered() == 0 {
		w.timer.Reset(batchTime)
	}
	return w.out.Write(line)
}

func (w *batchWriter) flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.send()
}

// send drops what cannot be written, so that the log goes on once a full disk has room again.
func (w *batchWriter) send() {
	if w.out.Flush() != nil {
		w.out.Reset(w.to)
	}
}
