package testcluster

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func expect(t *testing.T, node *Node, sql string, params url.Values, want string) {
	t.Helper()
	if got, err := node.Query(t.Context(), sql, params); err != nil || got != want {
		t.Fatalf("%s on %s: got %q, %v; want %q", sql, node.Name(), got, err, want)
	}
}

func TestClusterLoadsByWeightAndSurvivesFaults(t *testing.T) {
	c := New(t, Options{Weights: []int{1, 3}, Replicas: 2, Reference: true,
		Users:  "<users><ann><password>pw</password></ann></users>",
		Config: "<macros><extra>yes</extra></macros>"})
	err := c.Load(t.Context(), Dataset{Database: "d", Tables: []Table{{
		Name: "t", Local: "t_local", Columns: "n UInt64", Engine: "MergeTree ORDER BY n", Rows: "SELECT number AS n FROM numbers(100)", ShardingKey: "n",
	}}})
	if err != nil {
		t.Fatal(err)
	}
	node := c.Shards[1][1]
	expect(t, c.Reference, "SELECT count() FROM d.t", nil, "100\n")
	expect(t, node, "SELECT count() FROM d.t_local", nil, "75\n")
	expect(t, node, "SELECT count() FROM d.t WHERE n IN (4, 5, 7) SETTINGS optimize_skip_unused_shards = 1", nil, "3\n")
	expect(t, node, "SELECT currentUser(), getMacro('extra')", url.Values{"user": {"ann"}, "password": {"pw"}}, "ann\tyes\n")
	expect(t, node, "SYSTEM FLUSH LOGS", nil, "")
	expect(t, node, "SELECT count() FROM system.query_log WHERE user = 'ann' AND type = 'QueryStart'", nil, "1\n")

	node.Freeze()
	answers := func() bool {
		brief, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		_, err := node.Query(brief, "SELECT 1", nil)
		return err == nil
	}
	// The signal takes a moment to stop every thread.
	for deadline := time.Now().Add(5 * time.Second); answers() && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	if answers() {
		t.Fatal("a frozen node answered")
	}
	node.Thaw()
	expect(t, node, "SELECT 1", nil, "1\n")

	node.Kill()
	if _, err := node.Query(t.Context(), "SELECT 1", nil); err == nil {
		t.Fatal("a killed node answered")
	}
	if err := node.Restart(t.Context()); err != nil {
		t.Fatal(err)
	}
	expect(t, node, "SELECT count() FROM d.t_local", nil, "75\n")
}

func TestFrozenNodeEndsWithItsKilledParent(t *testing.T) {
	const parentVar = "SHARDWISE_TEST_PARENT"
	if os.Getenv(parentVar) != "" {
		node := New(t, Options{}).Shards[0][0]
		node.Freeze()
		fmt.Println(node.HTTPAddr())
		time.Sleep(time.Minute)
		return
	}
	parent := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), parentVar+"=1")
	output, err := parent.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := parent.Start(); err != nil {
		t.Fatal(err)
	}
	addr, _ := bufio.NewReader(output).ReadString('\n')
	_, _ = parent.Process.Kill(), parent.Wait()
	if !strings.HasPrefix(addr, Host) {
		t.Fatalf("the parent printed %q", addr)
	}
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		conn, err := net.Dial("tcp", strings.TrimSpace(addr))
		if err != nil {
			return
		}
		_ = conn.Close()
	}
	t.Fatal("the node outlived its parent")
}

func TestArchiveWithAnotherHashIsRefused(t *testing.T) {
	dir := t.TempDir()
	archive, library := filepath.Join(dir, "a.tgz"), filepath.Join(dir, "lib.so")
	if err := os.WriteFile(archive, []byte("not the engine"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := enginePackages["linux/amd64"].unpack(archive, library, io.Discard); err == nil || !strings.Contains(err.Error(), "not the pinned") {
		t.Fatalf("got %v", err)
	}
}

func TestMissingNpmSaysWhatToDo(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	if _, err := enginePackages["linux/amd64"].fetch(t.Context(), t.TempDir(), io.Discard); err == nil || !strings.Contains(err.Error(), "install Node.js") {
		t.Fatalf("got %v", err)
	}
}
