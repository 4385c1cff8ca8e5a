package merge

import (
	"errors"
	"sync"
	"time"

	"shardwise/internal/native"
	"shardwise/shardexec"
)

const progressInterval = 100 * time.Millisecond

// Native runs a plan and gives send the packets of its result, short of the end of
// the stream. Send is never called twice at once, nor after Native returns.
func Native(run *shardexec.Run, send func(native.Packet) error) error {
	client := &nativeClient{run: run, out: send}
	client.mu.Lock()
	client.ticker = time.AfterFunc(progressInterval, client.tick)
	client.mu.Unlock()
	var err error
	if run.Plan.Stream != nil {
		err = streamNative(run, client.send)
	} else {
		err = run.Finish(client.send)
	}
	return client.finish(err)
}

// nativeClient mixes the progress of all stages into the packets of a result.
type nativeClient struct {
	run *shardexec.Run
	out func(native.Packet) error

	mu       sync.Mutex
	ticker   *time.Timer
	reported shardexec.Progress
	elapsed  time.Duration
	finished bool
}

func (c *nativeClient) send(packet native.Packet) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.out(packet)
}

func (c *nativeClient) tick() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.finished && c.report() == nil {
		c.ticker.Reset(progressInterval)
	}
}

func (c *nativeClient) report() error {
	now, then, elapsed := c.run.Progress(), c.reported, c.run.Elapsed()
	more := native.Progress{
		Rows: now.ReadRows - then.ReadRows, Bytes: now.ReadBytes - then.ReadBytes, TotalRows: now.TotalRows - then.TotalRows,
		WroteRows: now.WrittenRows - then.WrittenRows, WroteBytes: now.WrittenBytes - then.WrittenBytes,
		ElapsedNs: uint64(elapsed - c.elapsed),
	}
	c.reported, c.elapsed = now, elapsed
	return c.out(native.Packet{Kind: native.ProgressPacket, Progress: more})
}

func (c *nativeClient) finish(err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.finished = true
	c.ticker.Stop()
	if err != nil {
		return err
	}
	return c.report()
}

// blockStream is one try at a plan's stream for a native client.
type blockStream struct {
	*blockSource
	run     *shardexec.Run
	send    func(native.Packet) error
	started bool
	profile native.Profile
}

func streamNative(run *shardexec.Run, send func(native.Packet) error) error {
	stream := run.Plan.Stream
	if err := run.Prepare(stream.Stage); err != nil {
		return err
	}
	for tries := 0; ; tries++ {
		s := &blockStream{run: run, send: send, blockSource: startBlocks(run, stream, (*shardexec.Task).Quiet)}
		err := s.relay()
		if s.started {
			s.shards.halt()
			return tooLate(err)
		}
		if !s.shards.shouldRestart(err, tries) {
			return err
		}
	}
}

func (s *blockStream) relay() error {
	stream := s.run.Plan.Stream
	next := s.nextArrival
	if len(stream.Order) > 0 {
		merged := newMerger(s.blockSource, stream.Order)
		next = func() (*native.Block, error) { return merged.nextBlock(len(s.run.Plan.Header)) }
	}
	for {
		block, err := next()
		if errors.Is(err, errEnd) {
			break
		}
		if err == nil {
			err = s.emit(block)
		}
		if err != nil {
			return err
		}
	}
	if err := s.start(); err != nil {
		return err
	}
	s.profile.CalculatedRowsBeforeLimit = true
	if stream.HasLimit {
		s.profile.AppliedLimit, s.profile.RowsBeforeLimit = true, s.seen
	}
	return s.send(native.Packet{Kind: native.ProfilePacket, Profile: s.profile})
}

// start sends the header, unless it has been sent.
func (s *blockStream) start() error {
	if s.started {
		return nil
	}
	s.started = true
	return s.send(native.Packet{Kind: native.Data, Block: s.result(s.header.Load())})
}

func (s *blockStream) emit(block *native.Block) error {
	if err := s.start(); err != nil {
		return err
	}
	block = s.result(block)
	s.profile.Blocks++
	s.profile.Rows += uint64(block.Rows)
	s.profile.Bytes += uint64(block.Size())
	return s.send(native.Packet{Kind: native.Data, Block: block})
}

// result keeps the client's columns, under the client's names.
func (s *blockStream) result(block *native.Block) *native.Block {
	result := &native.Block{Rows: block.Rows, Columns: make([]native.Column, len(s.run.Plan.Header))}
	for i, column := range s.run.Plan.Header {
		result.Columns[i] = block.Columns[i]
		result.Columns[i].Name = column.Name
	}
	return result
}
