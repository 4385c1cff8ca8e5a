package proxy

import "golang.org/x/sys/unix"

// hungUp reports, without waiting, that the other end has closed a socket. It sees past unread bytes, such as TLS's farewell.
func hungUp(fd int) bool {
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0)
	return ready > 0
}
