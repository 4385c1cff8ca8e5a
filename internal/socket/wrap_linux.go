package socket

import (
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"
)

// direct reads and writes without telling Go's scheduler of each system call. The socket never blocks, so
// there is nothing to tell, and waking the scheduler's threads costs a small query more than its own work does.
// Waiting, deadlines and Close are still those of package net.
type direct struct {
	*net.TCPConn
	raw            syscall.RawConn
	in, out, probe transfer
	peek           func(fd uintptr)
}

// transfer is the call in progress in one direction.
type transfer struct {
	mu    sync.Mutex
	data  []byte
	done  int
	errno syscall.Errno
	// step reports false to wait for the socket. It is made once, so that a call allocates nothing.
	step func(fd uintptr) bool
}

// Wrap returns the same connection with cheaper reads and writes.
func Wrap(conn *net.TCPConn) net.Conn {
	d := &direct{TCPConn: conn, raw: Raw(conn)}
	d.in.step, d.out.step, d.peek = d.in.read, d.out.write, d.probe.peek
	return d
}

func (t *transfer) call(trap, fd uintptr) {
	rest := t.data[t.done:]
	for {
		n, _, errno := syscall.RawSyscall(trap, fd, uintptr(unsafe.Pointer(&rest[0])), uintptr(len(rest)))
		if t.errno = errno; errno == 0 {
			t.done += int(n)
		}
		if errno != syscall.EINTR {
			return
		}
	}
}

func (t *transfer) read(fd uintptr) bool {
	t.call(syscall.SYS_READ, fd)
	return t.errno != syscall.EAGAIN
}

func (t *transfer) write(fd uintptr) bool {
	for t.call(syscall.SYS_WRITE, fd); t.errno == 0 && t.done < len(t.data); {
		t.call(syscall.SYS_WRITE, fd)
	}
	return t.errno != syscall.EAGAIN
}

func (d *direct) Read(p []byte) (int, error) {
	n, err := d.run(&d.in, "read", p, d.raw.Read)
	if n == 0 && err == nil && len(p) > 0 {
		return 0, io.EOF
	}
	return n, err
}

func (d *direct) Write(p []byte) (int, error) { return d.run(&d.out, "write", p, d.raw.Write) }

func (d *direct) run(t *transfer, op string, p []byte, poll func(func(uintptr) bool) error) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data, t.done, t.errno = p, 0, 0
	err := poll(t.step)
	t.data = nil
	if failure, ok := err.(*net.OpError); ok {
		failure.Op = op
	} else if t.errno != 0 {
		err = &net.OpError{Op: op, Net: "tcp", Source: d.LocalAddr(), Addr: d.RemoteAddr(), Err: os.NewSyscallError(op, t.errno)}
	}
	return t.done, err
}

// Quiet reports, without waiting, that the other end has neither closed an idle connection nor written to it.
// The connection must be one that this package has made.
func Quiet(conn net.Conn) bool {
	d := Plain(conn).(*direct)
	d.probe.mu.Lock()
	defer d.probe.mu.Unlock()
	return d.raw.Control(d.peek) == nil && d.probe.errno == syscall.EAGAIN
}

func (t *transfer) peek(fd uintptr) {
	var one byte
	_, _, t.errno = syscall.RawSyscall6(syscall.SYS_RECVFROM, fd, uintptr(unsafe.Pointer(&one)), 1, syscall.MSG_PEEK, 0, 0)
}
