//go:build !linux

package proxy

import "golang.org/x/sys/unix"

// hungUp reports, without waiting, that the other end has closed a socket and left nothing unread.
func hungUp(fd int) bool {
	var one [1]byte
	n, _, err := unix.Recvfrom(fd, one[:], unix.MSG_PEEK)
	return err == nil && n == 0 || err == unix.ECONNRESET
}
