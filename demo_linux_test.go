package main

import (
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"

	"shardwise/internal/testcluster"
)

var onFreePorts = []string{"demo", "--http-port=0", "--native-port=0"}

// startDemo returns once the shards run. Gone says that they have ended, and their data is deleted.
func startDemo(t *testing.T) (demo *process, gone func() bool) {
	scratch := t.TempDir()
	demo = start(t, []string{"TMPDIR=" + scratch, "NODE_DISABLE_COMPILE_CACHE=1"}, onFreePorts...)
	demo.await("Started 3 ClickHouse shards")
	all, err := procfs.AllProcs()
	if err != nil {
		t.Fatal(err)
	}
	shards := slices.DeleteFunc(all, func(p procfs.Proc) bool {
		stat, err := p.Stat()
		return err != nil || stat.PPID != demo.Process.Pid
	})
	if len(shards) != 3 {
		t.Fatalf("the demo has %d children", len(shards))
	}
	return demo, func() bool {
		left, err := os.ReadDir(scratch)
		return err == nil && len(left) == 0 && !slices.ContainsFunc(shards, func(p procfs.Proc) bool {
			stat, err := p.Stat()
			return err == nil && stat.State != "Z"
		})
	}
}

func TestDemoServesUntilInterrupted(t *testing.T) {
	demo, gone := startDemo(t)
	curl := demo.await(`curl '(\S+)/\?database=(\w+)' -d '(.*)'`)
	response, err := testcluster.Post(t.Context(), curl[0], curl[2], map[string][]string{"database": {curl[1]}})
	if err != nil || strings.Count(response.Body, "\n") != 4 {
		t.Errorf("the suggested query gave %q for the four tiers: %v", response.Body, err)
	}
	start(t, nil, "explain", "--url", curl[0], "--database", curl[1], "--analyze", curl[2]).ends(0, "orders_local")

	demo.signal(syscall.SIGINT)
	demo.ends(0, "revenue", "items_local", "refuses it (DISTRIBUTED_IN_JOIN_SUBQUERY_DENIED)")
	if !gone() {
		t.Error("a shard or its data outlived the demo")
	}
}

func TestDemoLeavesNothingWhenStoppedEarly(t *testing.T) {
	for signal, status := range map[syscall.Signal]int{syscall.SIGINT: 0, syscall.SIGKILL: -1} {
		demo, gone := startDemo(t)
		demo.signal(signal)
		demo.ends(status)
		eventually(t, "the shards and their data are gone after "+signal.String(), gone)
	}
}

func TestDemoSaysThatNpmIsMissing(t *testing.T) {
	empty := t.TempDir()
	start(t, []string{"PATH=" + empty, "XDG_CACHE_HOME=" + empty, "SHARDWISE_ENGINE="}, onFreePorts...).ends(1, "install Node.js with npm")
}

func TestDemoSaysThatItsPortIsBusy(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	start(t, nil, "demo", "--http-port", port, "--native-port=0").ends(1, "stop what uses port "+port, "--http-port")
}
