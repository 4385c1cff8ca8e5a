package socket_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"shardwise/internal/socket"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pair(t *testing.T) (near net.Conn, far *net.TCPConn) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	near, err = socket.Dial(t.Context(), listener.Addr().String(), nil)
	must(t, err)
	far, err = listener.AcceptTCP()
	must(t, errors.Join(err, listener.Close()))
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

func TestMoreThanTheKernelHoldsComesBackWhole(t *testing.T) {
	near, far := pair(t)
	sent := make([]byte, 24<<20)
	_, _ = rand.Read(sent)
	go func() { _, _ = near.Write(sent) }()
	go func() {
		_, _ = io.CopyN(far, far, int64(len(sent)))
		_ = far.Close()
	}()
	got, err := io.ReadAll(near)
	if must(t, err); !bytes.Equal(got, sent) {
		t.Errorf("%d bytes came back, and they are not the %d sent", len(got), len(sent))
	}
}

func TestFailuresAreThoseOfPackageNet(t *testing.T) {
	near, far := pair(t)
	must(t, near.SetDeadline(time.Now().Add(20*time.Millisecond)))
	if n, err := near.Write(make([]byte, 64<<20)); n == 64<<20 || !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a write that nobody reads gives %d, %v", n, err)
	}
	if _, err := near.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a late read gives %v", err)
	}
	must(t, errors.Join(near.SetDeadline(time.Time{}), far.SetLinger(0), far.Close()))
	if _, err := near.Read(make([]byte, 1)); !errors.As(err, new(*net.OpError)) {
		t.Errorf("a reset gives %v", err)
	}
	must(t, near.Close())
	if _, err := near.Write([]byte{0}); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a write after Close gives %v", err)
	}
}

func TestQuietSeesAHangUp(t *testing.T) {
	near, far := pair(t)
	if !socket.Quiet(near) {
		t.Error("an idle connection is not quiet")
	}
	must(t, far.Close())
	if _, err := near.Read(make([]byte, 1)); !errors.Is(err, io.EOF) || socket.Quiet(near) {
		t.Errorf("a closed connection gives %v, and quiet is %t", err, socket.Quiet(near))
	}
}
