package stagetest

import (
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"shardwise/internal/testcluster"
)

// Relay stands before one port of a test node, and resets connections on request.
type Relay struct {
	listener net.Listener
	target   string
	// cutAfter, if positive, is the size of the next answer that is to be cut short.
	cutAfter atomic.Int64
	cuts     atomic.Int64
	open     atomic.Int64
}

// Relays has the two relays before one node.
type Relays struct {
	HTTP, Native *Relay
}

// Interpose puts relays before each member of a cluster until the test ends. It also
// returns the `clusters:` section of a configuration that reaches the nodes through them.
func Interpose(t testing.TB, nodes *testcluster.Cluster) (map[*testcluster.Node]Relays, string) {
	relays := map[*testcluster.Node]Relays{}
	config := nodes.ProxyConfig()
	for _, node := range nodes.Members() {
		r := Relays{newRelay(t, node.HTTPAddr()), newRelay(t, node.NativeAddr())}
		relays[node] = r
		const ports = "http_port: %d, native_port: %d}"
		config = strings.Replace(config, fmt.Sprintf(ports, node.HTTPPort, node.NativePort), fmt.Sprintf(ports, r.HTTP.port(), r.Native.port()), 1)
	}
	return relays, config
}

func newRelay(t testing.TB, target string) *Relay {
	listener, err := net.Listen("tcp", testcluster.Host+":0")
	if err != nil {
		t.Fatal(err)
	}
	r := &Relay{listener: listener, target: target}
	var accepting sync.WaitGroup
	accepting.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(client.(*net.TCPConn))
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		accepting.Wait()
	})
	return r
}

func (r *Relay) port() int { return r.listener.Addr().(*net.TCPAddr).Port }

// Cut resets the next connection on which an answer passes so many bytes. Zero calls that off.
func (r *Relay) Cut(after int) { r.cutAfter.Store(int64(after)) }

// Cuts is the number of connections that were reset.
func (r *Relay) Cuts() int { return int(r.cuts.Load()) }

// Open is the number of connections that pass through the relay.
func (r *Relay) Open() int { return int(r.open.Load()) }

func (r *Relay) serve(client *net.TCPConn) {
	r.open.Add(1)
	defer r.open.Add(-1)
	defer func() { _ = client.Close() }()
	node, err := net.Dial("tcp", r.target)
	if err != nil {
		return
	}
	defer func() { _ = node.Close() }()
	// answered counts the bytes that the node has sent since the client last spoke.
	var answered atomic.Int64
	go func() {
		_, _ = io.Copy(writerFunc(func(p []byte) (int, error) {
			answered.Store(0)
			return node.Write(p)
		}), client)
		_ = node.Close()
	}()
	_, _ = io.Copy(writerFunc(func(p []byte) (int, error) {
		total, limit := answered.Add(int64(len(p))), r.cutAfter.Load()
		if limit == 0 || total <= limit || !r.cutAfter.CompareAndSwap(limit, 0) {
			return client.Write(p)
		}
		r.cuts.Add(1)
		_, _ = client.Write(p[:max(0, int64(len(p))-(total-limit))])
		_ = client.SetLinger(0)
		return 0, io.ErrClosedPipe
	}), node)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
