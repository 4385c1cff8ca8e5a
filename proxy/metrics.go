package proxy

import (
	"log/slog"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"shardwise/proxy/activity"
	"shardwise/rewrite/syntax"
)

const (
	namespace               = "shardwise"
	outcomeOK, outcomeError = "ok", "error"
	// noRoute labels a query that ended before it had one.
	noRoute = "none"
	// loggedSQL is how many bytes of a statement its log line has.
	loggedSQL = 1024
)

type metrics struct {
	registry                         *prometheus.Registry
	queries, replans, cache, reloads *prometheus.CounterVec
	durations                        *prometheus.HistogramVec
	stageBytes, stageRetries         prometheus.Counter
}

func newMetrics(s *Server, version string) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), nodeCollector{s})
	factory := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, labels)
	}
	gauge := func(name, help string, read func() int64) {
		factory.NewGaugeFunc(prometheus.GaugeOpts{Namespace: namespace, Name: name, Help: help}, func() float64 { return float64(read()) })
	}
	gauge("queries_running", "Queries that have begun and not ended, queued ones among them.", func() int64 { return int64(len(s.queries.Entries())) })
	gauge("queries_queued", "Queries that wait for their user's turn.", func() int64 { return int64(s.gate.Waiting()) })
	gauge("connections", "Open connections of clients.", s.connections.Load)
	gauge("exchange_memory_bytes", "Memory that exchanges hold.", func() int64 { return s.executor.Usage().MemoryBytes })
	gauge("spill_bytes", "Disk space that exchanges hold.", func() int64 { return s.executor.Usage().SpillBytes })
	gauge("result_cache_bytes", "Memory that the result cache holds.", s.results.Size)
	factory.NewGauge(prometheus.GaugeOpts{
		Namespace: namespace, Name: "build_info", Help: "The version, as a label.", ConstLabels: prometheus.Labels{"version": version},
	}).Set(1)
	m := &metrics{
		registry:     registry,
		queries:      counter("queries_total", "Queries that have ended.", "protocol", "cluster", "class", "route", "outcome"),
		replans:      counter("replans_total", "Plans that were dropped for another.", "cause"),
		cache:        counter("result_cache_total", "Looks into the result cache.", "result"),
		reloads:      counter("reloads_total", "Tries to put a valid file in force.", "outcome"),
		stageBytes:   counter("stage_bytes_total", "Bytes that stages gave.").WithLabelValues(),
		stageRetries: counter("stage_retries_total", "Stage queries that were sent again.").WithLabelValues(),
		durations: factory.NewHistogramVec(prometheus.HistogramOpts{
			Namespace: namespace, Name: "query_duration_seconds", Help: "The time from a query's start to its end.",
			Buckets: prometheus.ExponentialBuckets(0.001, 2, 20),
		}, []string{"route"}),
	}
	// A rate misses the first step of a series that did not start at 0.
	for vector, values := range map[*prometheus.CounterVec][]string{
		m.replans: {replanUnproved, replanOversized, replanGrants, replanDefinitions},
		m.cache:   {cacheHit, cacheMiss},
		m.reloads: {outcomeOK, outcomeError},
	} {
		for _, value := range values {
			vector.WithLabelValues(value)
		}
	}
	return m
}

func outcomeOf(err error) string {
	if err != nil {
		return outcomeError
	}
	return outcomeOK
}

// report counts and logs a query that has ended.
func (q *query) report(record *activity.Record, err error) {
	m, route := q.server.metrics, string(record.Route)
	if route == "" {
		route = noRoute
	}
	m.queries.WithLabelValues(record.Protocol, record.Cluster, record.Class, route, outcomeOf(err)).Inc()
	m.durations.WithLabelValues(route).Observe(record.Elapsed.Seconds())
	var moved uint64
	for _, stats := range record.Stages {
		for _, shard := range stats.Shards {
			moved += shard.Bytes
			m.stageRetries.Add(float64(max(shard.Attempts-1, 0)))
		}
	}
	m.stageBytes.Add(float64(moved))

	if !q.server.log.Enabled(q.ctx, slog.LevelInfo) {
		return
	}
	attrs := make([]slog.Attr, 0, 18)
	for _, field := range [...][2]string{
		{"id", record.ID}, {"user", record.User}, {"client", q.client.address.String()}, {"protocol", record.Protocol},
		{"cluster", record.Cluster}, {"database", record.Database}, {"class", record.Class}, {"rule", record.Rule},
		{"route", route}, {"reason", record.Reason}, {"node", record.Node}, {"cache", q.cacheUse}, {"error", record.Error},
		{"sql", syntax.Redact(record.SQL, loggedSQL)},
	} {
		if field[1] != "" {
			attrs = append(attrs, slog.String(field[0], field[1]))
		}
	}
	if record.Plan != nil {
		attrs = append(attrs, slog.Int("stages", len(record.Plan.Stages)), slog.Uint64("stage_bytes", moved))
	}
	// A logger would look up its caller, which no line shows.
	line := slog.NewRecord(record.Started.Add(record.Elapsed), slog.LevelInfo, "query", 0)
	line.AddAttrs(append(attrs, slog.Int64("microseconds", record.Elapsed.Microseconds()))...)
	_ = q.server.log.Handler().Handle(q.ctx, line) // A log that fails has nowhere to say so.
}

// nodeCollector reads the nodes' state at each scrape, so that it follows a reload.
type nodeCollector struct{ server *Server }

var (
	nodeHealthy = nodeDesc("healthy", "1 if the node answers and does not lag too far.")
	nodeLag     = nodeDesc("lag_seconds", "The node's replication delay.")
	nodeRunning = nodeDesc("queries_running", "The proxy's queries on the node.")
)

func nodeDesc(name, help string) *prometheus.Desc {
	return prometheus.NewDesc(prometheus.BuildFQName(namespace, "node", name), help, []string{"cluster", "shard", "node"}, nil)
}

func (nodeCollector) Describe(out chan<- *prometheus.Desc) {
	out <- nodeHealthy
	out <- nodeLag
	out <- nodeRunning
}

func (c nodeCollector) Collect(out chan<- prometheus.Metric) {
	for _, cluster := range c.server.Clusters() {
		for _, node := range cluster.Nodes() {
			status, healthy := node.Status(), 0.0
			if status.Healthy {
				healthy = 1
			}
			for desc, value := range map[*prometheus.Desc]float64{nodeHealthy: healthy, nodeLag: status.Lag.Seconds(), nodeRunning: float64(status.Running)} {
				out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, cluster.Name(), strconv.Itoa(node.Shard+1), node.Name)
			}
		}
	}
}
