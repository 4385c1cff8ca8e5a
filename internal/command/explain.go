package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"shardwise/internal/config"
	"shardwise/internal/launch"
)

const (
	demoURL     = "http://127.0.0.1:8124"
	passwordVar = "CLICKHOUSE_PASSWORD"
)

// Explain is the explain command.
type Explain struct {
	Query string `arg:"" help:"The SELECT, or - to read it from standard input."`

	URL      string            `xor:"where" placeholder:"URL" help:"Ask a running proxy. The default is the demo's, http://127.0.0.1:8124."`
	Config   string            `xor:"where" short:"c" placeholder:"FILE" help:"Plan against this file's clusters, with no proxy running."`
	User     string            `short:"u" default:"default" env:"CLICKHOUSE_USER" help:"The user. The password comes from CLICKHOUSE_PASSWORD."`
	Database string            `short:"d" help:"The current database."`
	Set      map[string]string `placeholder:"NAME=VALUE" mapsep:"none" help:"A setting, such as shardwise_dialect=ansi. Repeatable."`
	Param    map[string]string `placeholder:"NAME=VALUE" mapsep:"none" help:"A query parameter. Repeatable."`

	Rules   bool `group:"What to show" help:"The rules that fired, with their reasons."`
	Syntax  bool `group:"What to show" help:"The rewritten SQL."`
	Plan    bool `group:"What to show" help:"The logical plan."`
	Analyze bool `group:"What to show" help:"Run the query, and add each stage's rows, bytes and time by shard."`
	JSON    bool `group:"What to show" help:"Print JSON."`
}

// Run sends EXPLAIN SHARDS through a front door, so that rules and rights apply as they do to any client.
func (e Explain) Run(ctx context.Context) error {
	if e.Query == "-" {
		text, err := io.ReadAll(os.Stdin)
		if err != nil {
			return err
		}
		e.Query = strings.TrimPrefix(string(text), "\uFEFF")
	}
	if e.Config == "" {
		return e.ask(ctx, cmp.Or(e.URL, demoURL))
	}
	cfg, err := config.Load(e.Config)
	if err != nil {
		return err
	}
	// The file's own addresses may be in use by the proxy that it describes.
	cfg.Listen, cfg.Admin = config.Listen{HTTP: "127.0.0.1:0"}, config.Admin{Listen: "127.0.0.1:0"}
	cfg.Log = config.Log{Level: "error", Format: "text"}
	proxy, err := launch.StartSettled(ctx, cfg, os.Stderr)
	if err != nil {
		return err
	}
	return errors.Join(e.ask(ctx, proxy.URL()), proxy.Stop())
}

func (e Explain) statement() string {
	words := []string{"EXPLAIN SHARDS"}
	for _, option := range []struct {
		word string
		on   bool
	}{{"RULES", e.Rules}, {"SYNTAX", e.Syntax}, {"PLAN", e.Plan}, {"ANALYZE", e.Analyze}, {"JSON", e.JSON}} {
		if option.on {
			words = append(words, option.word)
		}
	}
	return strings.Join(append(words, e.Query), " ")
}

func (e Explain) ask(ctx context.Context, endpoint string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, strings.NewReader(e.statement()))
	if err != nil || request.URL.Host == "" {
		return errors.New("--url must look like " + demoURL)
	}
	params := request.URL.Query()
	params.Set("default_format", "TSVRaw")
	if e.Database != "" {
		params.Set("database", e.Database)
	}
	for name, value := range e.Set {
		params.Set(name, value)
	}
	for name, value := range e.Param {
		params.Set("param_"+name, value)
	}
	request.URL.RawQuery = params.Encode()
	if request.URL.User == nil && !params.Has("user") {
		request.SetBasicAuth(e.User, os.Getenv(passwordVar))
	}

	response, err := http.DefaultClient.Do(request)
	if err != nil { // unwrapped, as the URL may hold a password
		if failure, ok := errors.AsType[*url.Error](err); ok {
			err = failure.Err
		}
		return fmt.Errorf("no proxy answers at %s (%w): start one, or pass --url or --config", request.URL.Host, err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		message, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20))
		return errors.New(cmp.Or(strings.TrimSpace(string(message)), response.Status))
	}
	_, err = io.Copy(os.Stdout, response.Body)
	return err
}
