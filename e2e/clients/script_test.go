package clients

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"testing"

	"shardwise/e2e"
)

// script is a client in another language. It answers each line of JSON with another.
type script struct {
	requests *json.Encoder
	replies  *json.Decoder
}

type scriptRequest struct {
	Action  string `json:"action"`
	SQL     string `json:"sql,omitempty"`
	Table   string `json:"table,omitempty"`
	ID      uint64 `json:"id,omitempty"`
	Text    string `json:"text,omitempty"`
	QueryID string `json:"query_id,omitempty"`
}

func startScript(t *testing.T, dir, program string, args ...string) client {
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir, command.Stderr = dir, t.Output()
	in, inErr := command.StdinPipe()
	out, outErr := command.StdoutPipe()
	if err := errors.Join(inErr, outErr, command.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = command.Wait() })
	return script{json.NewEncoder(in), json.NewDecoder(out)}
}

func (s script) ask(request scriptRequest) ([][]string, error) {
	var reply struct {
		Rows  [][]string
		Error string
	}
	if err := errors.Join(s.requests.Encode(request), s.replies.Decode(&reply)); err != nil || reply.Error == "" {
		return reply.Rows, err
	}
	return nil, errors.New(reply.Error)
}

func (s script) query(_ context.Context, sql, text string) ([][]string, error) {
	return s.ask(scriptRequest{Action: "query", SQL: sql, Text: text})
}

func (s script) insert(_ context.Context, table string, id uint64, text string) error {
	_, err := s.ask(scriptRequest{Action: "insert", Table: table, ID: id, Text: text})
	return err
}

func (s script) start(_ context.Context, sql, id string) (func() error, error) {
	_, err := s.ask(scriptRequest{Action: "start", SQL: sql, QueryID: id})
	return func() error {
		_, err := s.ask(scriptRequest{Action: "cancel"})
		return err
	}, err
}

func openNodeJS(t *testing.T, env *e2e.Env) client {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/node")); err != nil {
		t.Fatal(err)
	}
	install := exec.CommandContext(t.Context(), "npm", "ci", "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund")
	install.Dir = dir
	if output, err := install.CombinedOutput(); err != nil {
		t.Fatalf("npm ci: %v\n%s", err, output)
	}
	return startScript(t, dir, "node", "client.mjs", httpAddress(env), env.Database)
}
