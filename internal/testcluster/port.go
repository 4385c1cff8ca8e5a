package testcluster

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
)

// Host is the address that all nodes listen on.
const Host = "127.0.0.1"

// Ports come from below the range that outgoing connections draw on, so none is taken while its node is down.
const firstPort, portCount = 20000, 12000

// Port is a free TCP port on loopback. Until it is closed, no other ReservePort in any process returns it.
type Port struct {
	Number int
	// The UDP port of the same number is the lock: it leaves TCP free, and ends with this process.
	lock net.PacketConn
}

// ReservePort finds a free port.
func ReservePort() (*Port, error) {
	for range 200 {
		port := &Port{Number: firstPort + rand.IntN(portCount)}
		var err error
		if port.lock, err = net.ListenPacket("udp", port.Addr()); err != nil {
			continue
		}
		if probe, err := net.Listen("tcp", port.Addr()); err == nil {
			return port, probe.Close()
		}
		_ = port.Close()
	}
	return nil, errors.New("no free port on " + Host)
}

// Addr is host:port.
func (p *Port) Addr() string { return net.JoinHostPort(Host, strconv.Itoa(p.Number)) }

// Close gives up the reservation.
func (p *Port) Close() error { return p.lock.Close() }
