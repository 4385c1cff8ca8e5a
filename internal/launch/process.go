package launch

import (
	"io"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/google/uuid"
)

// The collector runs when the heap has grown by heapGrowth percent. Ballast is never touched, and so never
// resident, but counts as heap. So a small heap is not collected all the time, and a large one does not double.
const (
	heapGrowth  = 50
	ballastSize = 16 << 20
)

// Dedicate tunes a process that does nothing but serve. It returns the log's destination, and a function to call before exit.
func Dedicate() (log io.Writer, finish func()) {
	uuid.EnableRandPool()
	var ballast []byte
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(heapGrowth)
		ballast = make([]byte, ballastSize)
	}
	batches := newBatchWriter(os.Stderr)
	return batches, func() {
		batches.flush()
		runtime.KeepAlive(ballast)
	}
}
