package console

import (
	"fmt"
	"maps"
	"slices"

	"shardwise/cluster"
	"shardwise/rewrite/stage"
)

type overview struct {
	Clusters []clusterHealth `json:"clusters,omitempty"`
	Advice   []advice        `json:"advice,omitempty"`
	Queries  []querySummary  `json:"queries,omitempty"`
}

type clusterHealth struct {
	Name string `json:"name"`
	// Problem says why the cluster is not ready.
	Problem string `json:"problem"`
	// Shards holds each shard's replicas.
	Shards [][]replicaHealth `json:"shards,omitempty"`
}

type replicaHealth struct {
	Name       string  `json:"name"`
	Healthy    bool    `json:"healthy"`
	Problem    string  `json:"problem"`
	Version    string  `json:"version"`
	Running    int     `json:"running"`
	LagSeconds float64 `json:"lagSeconds"`
}

type advice struct {
	Subject string `json:"subject"`
	Text    string `json:"text"`
	// Query is the Seq of an example.
	Query uint64 `json:"query,omitempty"`
}

func newOverview(clusters []*cluster.Cluster, queries []query) (o overview) {
	for _, c := range clusters {
		o.Clusters = append(o.Clusters, healthOf(c))
		for _, a := range c.Advice() {
			subject := a.Table.Database + "." + a.Table.Table
			if a.Table.Table == "" {
				subject = c.Name()
			} else if len(clusters) > 1 {
				subject += " on " + c.Name()
			}
			o.Advice = append(o.Advice, advice{Subject: subject, Text: a.Problem})
		}
	}
	o.Advice = append(o.Advice, fencingAdvice(queries)...)
	for _, q := range queries {
		o.Queries = append(o.Queries, summarize(q, listedSQL))
	}
	return o
}

func healthOf(c *cluster.Cluster) clusterHealth {
	health := clusterHealth{Name: c.Name(), Problem: messageOf(c.Ready())}
	for _, shard := range c.Shards() {
		var replicas []replicaHealth
		for _, node := range shard.Replicas {
			s := node.Status()
			replicas = append(replicas, replicaHealth{node.Name, s.Healthy, messageOf(s.Err), s.Version, s.Running, s.Lag.Seconds()})
		}
		health.Shards = append(health.Shards, replicas)
	}
	return health
}

// fencingAdvice has one entry for each reason, with its newest query.
func fencingAdvice(queries []query) (list []advice) {
	byReason := map[string][]uint64{}
	for _, q := range queries {
		if q.Route == stage.Fenced {
			byReason[q.Reason] = append(byReason[q.Reason], q.Seq)
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		seqs, subject := byReason[reason], "1 fenced query"
		if len(seqs) > 1 {
			subject = fmt.Sprint(len(seqs), " fenced queries")
		}
		list = append(list, advice{subject, "one node did the work, because " + reason, slices.Max(seqs)})
	}
	return list
}

func messageOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
