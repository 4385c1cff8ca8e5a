package testcluster

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"
)

// A child that finds these in its environment becomes a node.
const (
	childEngineVar    = "SHARDWISE_NODE_ENGINE"
	childDirVar       = "SHARDWISE_NODE_DIR"
	childTemporaryVar = "SHARDWISE_NODE_TEMPORARY"
)

const startTimeout = 2 * time.Minute

// Node is one ClickHouse server. It keeps its ports and its data over Kill and Restart.
//
// A statement that sleeps for ever keeps its listeners open, so a KILL QUERY that matches everything ends it.
type Node struct {
	// Shard and Replica count from 1. The reference has Shard 0.
	Shard, Replica       int
	HTTPPort, NativePort int

	http, native *Port
	engine, dir  string
	temporary    bool

	mu      sync.Mutex
	process *os.Process
	exited  chan struct{}
}

func newNode(engine, root string, shard, replica int) (n *Node, err error) {
	n = &Node{Shard: shard, Replica: replica, engine: engine, temporary: root == ""}
	if n.http, err = ReservePort(); err != nil {
		return nil, err
	}
	if n.native, err = ReservePort(); err != nil {
		return nil, errors.Join(err, n.http.Close())
	}
	n.HTTPPort, n.NativePort = n.http.Number, n.native.Number
	if n.temporary {
		n.dir, err = os.MkdirTemp("", "shardwise-node-")
	} else {
		n.dir, err = filepath.Abs(filepath.Join(root, n.Name()))
	}
	if err != nil {
		return nil, errors.Join(err, n.http.Close(), n.native.Close())
	}
	return n, nil
}

// Name is "reference", or like "shard2-replica1".
func (n *Node) Name() string {
	if n.Shard == 0 {
		return "reference"
	}
	return fmt.Sprintf("shard%d-replica%d", n.Shard, n.Replica)
}

// HTTPAddr is host:port of the HTTP interface.
func (n *Node) HTTPAddr() string { return n.http.Addr() }

// NativeAddr is host:port of the native protocol.
func (n *Node) NativeAddr() string { return n.native.Addr() }

// URL is the HTTP interface, without a trailing slash.
func (n *Node) URL() string { return "http://" + n.HTTPAddr() }

// Query runs one statement over HTTP. Params may be nil.
func (n *Node) Query(ctx context.Context, sql string, params url.Values) (string, error) {
	response, err := Post(ctx, n.URL(), sql, params)
	return response.Body, err
}

// Exec runs the statements in order.
func (n *Node) Exec(ctx context.Context, statements ...string) error {
	for _, sql := range statements {
		if _, err := n.Query(ctx, sql, nil); err != nil {
			return fmt.Errorf("%.200s: %w", sql, err)
		}
	}
	return nil
}

// Kill ends the node as a crash would, and waits for that.
func (n *Node) Kill() {
	if exited := n.signal(syscall.SIGKILL); exited != nil {
		<-exited
	}
}

// Freeze stops the node in its tracks: connections stay open, and nothing answers.
func (n *Node) Freeze() { n.signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (n *Node) Thaw() { n.signal(syscall.SIGCONT) }

func (n *Node) signal(signal syscall.Signal) (exited <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.process != nil {
		_ = n.process.Signal(signal) // fails only if it has ended
	}
	return n.exited
}

// Restart kills the node if it runs, starts it, and waits until it answers.
func (n *Node) Restart(ctx context.Context) error {
	n.Kill()
	exited, err := n.spawn()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		if _, err := n.Query(ctx, "SELECT 1", nil); err == nil {
			return nil
		}
		select {
		case <-exited:
			return fmt.Errorf("the node ended at its start: %s", n.Log())
		case <-ctx.Done():
			return fmt.Errorf("the node did not start: %w %s", ctx.Err(), n.Log())
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// spawn gives the child a terminal of its own, for two reasons. Without one the engine aborts when a
// client resets a connection. And when this process ends, however it does, the terminal hangs up,
// which wakes even a frozen child and ends it.
func (n *Node) spawn() (<-chan struct{}, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	log, err := os.Create(n.logPath())
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()

	child := exec.Command(self)
	child.Dir, child.Stdout, child.Stderr = n.dir, log, log
	child.Env = append(os.Environ(), childEngineVar+"="+n.engine, childDirVar+"="+n.dir, fmt.Sprint(childTemporaryVar, "=", n.temporary))
	terminal, err := pty.Start(child)
	if err != nil {
		return nil, err
	}
	exited := make(chan struct{})
	go func() {
		_ = child.Wait()
		_ = terminal.Close()
		close(exited)
	}()
	n.mu.Lock()
	defer n.mu.Unlock()
	n.process, n.exited = child.Process, exited
	return exited, nil
}

func (n *Node) logPath() string { return filepath.Join(n.dir, "node.log") }

// Log is the end of what the node has printed since it last started.
func (n *Node) Log() string {
	text, _ := os.ReadFile(n.logPath())
	return string(text[max(len(text)-4000, 0):])
}

func (n *Node) close() error {
	n.Kill()
	_, _ = n.http.Close(), n.native.Close()
	if n.temporary {
		return os.RemoveAll(n.dir)
	}
	return nil
}
