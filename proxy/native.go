package proxy

import "net"

func (s *Server) serveNative(net.Conn) { s.log.Error("the native door is not built in") }
