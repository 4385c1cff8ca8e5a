package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	"github.com/prometheus/procfs"

	"shardwise/internal/config"
	"shardwise/internal/launch"
	"shardwise/internal/testcluster"
)

// endpoint is a node or a proxy.
type endpoint struct{ URL, NativeAddr string }

func endpointOf(node *testcluster.Node) endpoint { return endpoint{node.URL(), node.NativeAddr()} }

// proxyCommand is the proxy as a process of its own, so that its CPU time and memory can be read.
type proxyCommand struct {
	Config string `arg:""`
}

// Run prints the endpoint once the catalog is complete, and serves until standard input closes.
func (c proxyCommand) Run(ctx context.Context) error {
	cfg, err := config.Parse([]byte(c.Config))
	if err != nil {
		return err
	}
	log, finish := launch.Dedicate()
	defer finish()
	proxy, err := launch.StartSettled(ctx, cfg, log)
	if err != nil {
		return err
	}
	if err = json.NewEncoder(os.Stdout).Encode(endpoint{proxy.URL(), proxy.NativeAddr()}); err == nil {
		_, err = io.Copy(io.Discard, os.Stdin)
	}
	return errors.Join(err, proxy.Stop())
}

type proxyProcess struct {
	endpoint
	proc procfs.Proc
}

// withProxy runs a proxy while use does. It has the minimal configuration, and then extra.
// Indented by four spaces, extra adds keys to the cluster.
func withProxy(cluster *testcluster.Cluster, extra string, use func(proxyProcess) error) (err error) {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	logPath, err := cached("proxy.log")
	if err != nil {
		return err
	}
	log, err := os.Create(logPath)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()

	child := exec.Command(self, "proxy", "listen: {http: '127.0.0.1:0', native: '127.0.0.1:0'}\n"+cluster.ProxyConfig()+extra)
	child.Stderr = log
	lifeline, err := child.StdinPipe()
	if err != nil {
		return err
	}
	output, err := child.StdoutPipe()
	if err != nil {
		return err
	}
	if err := child.Start(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lifeline.Close(), child.Wait()) }()

	var proxy proxyProcess
	if err := json.NewDecoder(output).Decode(&proxy.endpoint); err != nil {
		return fmt.Errorf("the proxy did not start: see %s", logPath)
	}
	if proxy.proc, err = procfs.NewProc(child.Process.Pid); err != nil {
		return err
	}
	return use(proxy)
}

func (p proxyProcess) cpuSeconds() (float64, error) {
	stat, err := p.proc.Stat()
	return stat.CPUTime(), err
}

// memory is the resident size now, and at its highest so far.
func (p proxyProcess) memory() (now, peak float64, err error) {
	status, err := p.proc.NewStatus()
	return megabytes(status.VmRSS), megabytes(status.VmHWM), err
}

func megabytes(bytes uint64) float64 { return float64(bytes) / 1e6 }

// loopbackBytes counts all the machine's loopback traffic, so nothing else should run.
func loopbackBytes() (uint64, error) {
	self, err := procfs.Self()
	if err != nil {
		return 0, err
	}
	devices, err := self.NetDev()
	return devices["lo"].RxBytes, err
}
