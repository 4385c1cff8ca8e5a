//go:build !linux

package socket

import (
	"errors"
	"net"
	"syscall"
)

// Wrap returns the connection as it is.
func Wrap(conn *net.TCPConn) net.Conn { return conn }

// Quiet reports, without waiting, that the other end has neither closed an idle connection nor written to it.
func Quiet(conn net.Conn) bool {
	var peekErr error
	err := Raw(conn).Control(func(fd uintptr) {
		var one [1]byte
		_, _, peekErr = syscall.Recvfrom(int(fd), one[:], syscall.MSG_PEEK)
	})
	return err == nil && errors.Is(peekErr, syscall.EAGAIN)
}
