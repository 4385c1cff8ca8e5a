//go:build !unix

package native

import "net"

// isQuiet cannot peek here, so a closed connection shows only when it is used.
func isQuiet(net.Conn) bool { return true }
