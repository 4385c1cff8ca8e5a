package config

import (
	"os"
	"time"
)

func defaultConfig() *Config {
	return &Config{
		Admin: Admin{Listen: "127.0.0.1:0"},
		UserDefaults: Policy{
			Dialect: DialectClickHouse,
			Limits:  UserLimits{MaxQueued: 1000, MaxQueueTime: 30 * time.Second, ExchangeMemory: 512 * MiB},
		},
		Limits: Limits{
			MaxConnections: 4096,
			MaxQuerySize:   16 * MiB,
			MaxPacketSize:  GiB,
			MaxSessions:    10_000,
			ExchangeMemory: 2 * GiB,
		},
		Timeouts: Timeouts{
			Connect:     5 * time.Second,
			NodeSilence: time.Hour,
			ClientRead:  5 * time.Minute,
			ClientWrite: 5 * time.Minute,
			ClientIdle:  time.Hour,
			Drain:       30 * time.Second,
		},
		Cache: Cache{Plans: 4096, Results: 256 * MiB, MaxResult: 8 * MiB, Access: 5 * time.Second},
		Spill: Spill{Directory: os.TempDir(), MaxSize: 64 * GiB},
		Log:   Log{Level: "info", Format: "json"},
	}
}

var (
	defaultHealth  = Health{Interval: 2 * time.Second, Timeout: 5 * time.Second, MaxLag: 5 * time.Minute}
	defaultCatalog = Catalog{Interval: 2 * time.Second, SampleRows: 20_000}
)

// ClickHouse's own ports.
const (
	httpPort, nativePort     = 8123, 9000
	httpsPort, nativeTLSPort = 8443, 9440
)
