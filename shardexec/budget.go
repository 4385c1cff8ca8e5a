package shardexec

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"sync"

	"shardwise/internal/exception"
)

// ledger counts what all runs hold in memory and on disk.
type ledger struct {
	mu    sync.Mutex
	total Usage
}

func (l *ledger) usage() Usage {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.total
}

// budget is one run's share of the ledger, whose lock guards it, and its spill file.
type budget struct {
	ledger     *ledger
	options    *Options
	queryLimit int64

	memory, spilled int64
	file            *os.File
	closed          bool
}

// reserve reports whether size more bytes may stay in memory, and counts them if so.
func (b *budget) reserve(size int64) bool {
	l := b.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	fits := !b.closed && b.memory+size <= b.queryLimit && l.total.MemoryBytes+size <= b.options.ProcessMemory
	if fits {
		b.count(size)
	}
	return fits
}

func (b *budget) release(size int64) {
	b.ledger.mu.Lock()
	defer b.ledger.mu.Unlock()
	if !b.closed {
		b.count(-size)
	}
}

func (b *budget) count(size int64) {
	b.memory += size
	b.ledger.total.MemoryBytes += size
}

// extent is a stretch of a spill file.
type extent struct {
	file         *os.File
	offset, size int64
}

func (e extent) reader() io.Reader {
	return bufio.NewReader(io.NewSectionReader(e.file, e.offset, e.size))
}

// spill writes data to the run's file.
func (b *budget) spill(data []byte) (extent, error) {
	place, err := b.allocate(int64(len(data)))
	if err != nil {
		return extent{}, err
	}
	if _, err := place.file.WriteAt(data, place.offset); err != nil {
		return extent{}, spillError(err)
	}
	return place, nil
}

func (b *budget) allocate(size int64) (extent, error) {
	l := b.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	if b.closed {
		return extent{}, errClosed
	}
	if l.total.SpillBytes+size > b.options.SpillLimit {
		return extent{}, spillError(fmt.Errorf("all %d bytes of spill.max_size are in use", b.options.SpillLimit))
	}
	if b.file == nil {
		file, err := createNameless(b.options.SpillDir)
		if err != nil {
			return extent{}, spillError(err)
		}
		b.file = file
		l.total.SpillFiles++
	}
	place := extent{b.file, b.spilled, size}
	b.spilled += size
	l.total.SpillBytes += size
	return place, nil
}

// createNameless makes a file that is gone once it is closed, even by the death of the process.
func createNameless(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "shardwise-spill-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

func spillError(err error) error {
	return exception.New(exception.NotEnoughSpace, "The proxy's exchange memory is full, and it cannot spill to disk: "+err.Error())
}

// close gives back all that the run holds.
func (b *budget) close() {
	l := b.ledger
	l.mu.Lock()
	file := b.file
	b.count(-b.memory)
	l.total.SpillBytes -= b.spilled
	if file != nil {
		l.total.SpillFiles--
	}
	b.closed, b.file, b.spilled = true, nil, 0
	l.mu.Unlock()
	if file != nil {
		_ = file.Close()
	}
}

// Spool is a queue of bytes that counts against a run's budget, and spills past it. It is not concurrent.
type Spool struct {
	budget *budget
	chunks []chunk
	size   int64
}

// chunk is data in memory, or else on disk.
type chunk struct {
	data    []byte
	spilled extent
}

// NewSpool returns an empty spool, which is freed with the run.
func (r *Run) NewSpool() *Spool { return &Spool{budget: &r.budget} }

// Size is the number of bytes in the queue.
func (s *Spool) Size() int64 { return s.size }

// Push adds data, which the caller must not change afterwards.
func (s *Spool) Push(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	c := chunk{data: data}
	if !s.budget.reserve(int64(cap(data))) {
		place, err := s.budget.spill(data)
		if err != nil {
			return err
		}
		c = chunk{spilled: place}
	}
	s.chunks = append(s.chunks, c)
	s.size += int64(len(data))
	return nil
}

// Pop takes the oldest data from a spool that is not empty.
func (s *Spool) Pop() ([]byte, error) {
	c := s.chunks[0]
	s.chunks[0], s.chunks = chunk{}, s.chunks[1:]
	s.size -= int64(len(c.data)) + c.spilled.size
	if c.data != nil {
		s.budget.release(int64(cap(c.data)))
		return c.data, nil
	}
	data := make([]byte, c.spilled.size)
	if _, err := c.spilled.file.ReadAt(data, c.spilled.offset); err != nil {
		return nil, spillError(err)
	}
	return data, nil
}
