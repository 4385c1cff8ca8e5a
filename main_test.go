package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"shardwise/internal/testcluster"
)

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestVersion(t *testing.T) { start(t, nil, "version").ends(0, "shardwise ") }

func TestCommandsOnACluster(t *testing.T) {
	cluster := testcluster.New(t, testcluster.Options{Shards: 2})
	if err := cluster.Load(t.Context(), testcluster.Dataset{Database: "db", Tables: []testcluster.Table{{
		Name: "t_all", Local: "t_local", Columns: "n UInt64", Engine: "MergeTree ORDER BY n", ShardingKey: "n", Rows: "SELECT number AS n FROM numbers(100)",
	}}}); err != nil {
		t.Fatal(err)
	}
	port, err := testcluster.ReservePort()
	if err != nil {
		t.Fatal(err)
	}
	defer port.Close()
	endpoint, text := "http://"+port.Addr(), fmt.Sprintf("listen: {http: %q}\n%s", port.Addr(), cluster.ProxyConfig())
	file := writeFile(t, filepath.Join(t.TempDir(), "config.yaml"), text)
	ask := func(sql string) string {
		response, err := testcluster.Post(t.Context(), endpoint, sql, nil)
		if err != nil {
			return err.Error()
		}
		return strings.TrimSpace(response.Body)
	}

	t.Run("explain", func(t *testing.T) {
		start(t, nil, "explain", "-c", file, "-d", "db", "--param", "n=5", "SELECT sum(n) FROM t_all WHERE n > {n:UInt8}").ends(0, "t_local")
		start(t, nil, "explain", "-c", file, "SELECT missing FROM db.t_all").ends(1, "UNKNOWN_IDENTIFIER")
		start(t, nil, "explain", "--url", endpoint, "SELECT 1").ends(1, "no proxy answers at "+port.Addr())
	})

	t.Run("serve", func(t *testing.T) {
		serve := start(t, nil, "serve", "--config", file)
		eventually(t, "it answers", func() bool { return ask("SELECT sum(n) FROM db.t_all") == "4950" })
		start(t, nil, "serve", "--config", file).ends(1, "address already in use")

		writeFile(t, file, "surprise: 1\n"+text)
		serve.signal(syscall.SIGHUP)
		serve.await("old configuration stays in force.*surprise")
		writeFile(t, file, text+"rules: [{refuse: not today, match: {statements: [ddl]}}]\n")
		serve.signal(syscall.SIGHUP)
		eventually(t, "the new rule holds", func() bool { return strings.Contains(ask("DROP TABLE IF EXISTS absent"), "not today") })

		slow := make(chan string, 1)
		go func() { slow <- ask("SELECT sleep(2) + 7 AS slow") }()
		eventually(t, "the slow query runs", func() bool {
			for _, node := range cluster.Members() {
				if found, _ := node.Query(t.Context(), "SELECT 1 FROM system.processes WHERE query LIKE 'SELECT sleep(2)%'", nil); found != "" {
					return true
				}
			}
			return false
		})
		serve.signal(syscall.SIGTERM)
		if got := <-slow; got != "7" {
			t.Errorf("a query that ran at SIGTERM gave %q", got)
		}
		serve.ends(0)
	})

	t.Run("check", func(t *testing.T) {
		writeFile(t, file, "\uFEFF"+strings.ReplaceAll(text, "\n", "\r\n"))
		start(t, nil, "check", "--config", file).ends(0, "is valid", "shard 2")
		cluster.Shards[1][0].Kill()
		start(t, nil, "check", "--config", file).ends(1, "ok, ClickHouse", "FAILED")
		start(t, nil, "check", "--config", file, "--offline").ends(0, "is valid")
		start(t, nil, "check", "--config", writeFile(t, file, "\nsurprise: 1\n"+text)).ends(1, "surprise", "line 2")
	})
}
