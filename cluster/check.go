package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"shardwise/internal/config"
)

// Report is what Check found.
type Report struct {
	Nodes []NodeReport
	// Warnings are faults that leave the proxy working, but for fewer tables or more slowly.
	Warnings []string
}

// NodeReport is one node's part of a Report. Shard counts from 0.
type NodeReport struct {
	Name    string
	Shard   int
	Version string
	Err     error
}

// systemTables lists those that need a grant, and what is lost without it.
var systemTables = []struct{ name, loss string }{
	{"clusters", "Distributed tables are not planned"},
	{"macros", "Distributed tables that name their cluster by a macro are not planned"},
	{"parts", "nothing is proved, measured or cached"},
	{"mutations", "no result is cached"},
	{"row_policies", "every user is taken to have a row policy"},
	{"replicas", "a replica's lag is not known"},
	{"events", "tables are listed at every poll"},
}

// Check reaches every node on both protocols, and compares the configuration with what the nodes hold.
// The report is never nil.
func Check(ctx context.Context, cfg *config.Cluster) (*Report, error) {
	c, err := connect(ctx, cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		return &Report{}, err
	}
	defer c.Close()
	report := &Report{Nodes: make([]NodeReport, len(c.nodes))}
	warnings, faults := make([][]string, len(c.nodes)), make([]error, len(c.nodes))
	each(c.nodes, func(i int, n *Node) {
		if faults[i] = n.reach(ctx); faults[i] == nil {
			warnings[i] = n.missingGrants(ctx)
		} else {
			n.Failed(faults[i])
		}
		report.Nodes[i] = NodeReport{Name: n.Name, Shard: n.Shard, Version: n.Status().Version, Err: faults[i]}
	})
	report.Warnings = slices.Concat(warnings...)
	if len(c.reachable()) > 0 {
		cat, err := c.Refresh(ctx)
		if faults = append(faults, err); err == nil && len(c.snapshot.Load().databases) == 0 {
			report.Warnings = append(report.Warnings, fmt.Sprintf("the service account sees %d tables, and none is sharded", len(cat.Tables)))
		}
	}
	for _, advice := range c.Advice() {
		if !strings.HasSuffix(advice.Problem, notChecked) {
			report.Warnings = append(report.Warnings, advice.Table.String()+": "+advice.Problem)
		}
	}
	return report, errors.Join(faults...)
}

func (n *Node) reach(ctx context.Context) error {
	if _, err := n.readProfile(ctx); err != nil {
		return err
	}
	address := url.URL{Scheme: "http", Host: n.HTTPAddr, Path: "/ping"}
	if n.TLS != nil {
		address.Scheme = "https"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return err
	}
	client := http.Client{
		Timeout:       n.cfg.Health.Timeout,
		Transport:     &http.Transport{TLSClientConfig: n.TLS.Clone(), DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("%s: its HTTP port does not answer: %w", n.Name, err)
	}
	defer func() { _ = response.Body.Close() }()
	const pong = "Ok.\n"
	if body, _ := io.ReadAll(io.LimitReader(response.Body, int64(len(pong)))); string(body) != pong {
		return fmt.Errorf("%s: %s does not answer as ClickHouse does (%s)", n.Name, &address, response.Status)
	}
	return nil
}

func (n *Node) missingGrants(ctx context.Context) (warnings []string) {
	for _, table := range systemTables {
		if denied(n.query(ctx, lookup, "SELECT 1 FROM system."+table.name+" LIMIT 0", into())) {
			warnings = append(warnings, fmt.Sprintf("%s: the service account may not read system.%s, so %s", n.Name, table.name, table.loss))
		}
	}
	return warnings
}
