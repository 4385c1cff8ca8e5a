package config

import "time"

// The dialects of SQL.
const (
	DialectClickHouse = "clickhouse"
	DialectANSI       = "ansi"
)

// User is how the proxy treats one client name.
type User struct {
	// Password and MapTo are set together. The proxy then checks the password itself and signs
	// in to the nodes as MapTo. Otherwise the client's own credentials go to the nodes.
	Password *Secret  `yaml:"password"`
	MapTo    *Account `yaml:"map_to"`
	Policy   `yaml:",inline"`
}

// Policy is what a user may do. After loading, a listed user's holds the defaults for all that it left out.
type Policy struct {
	// Cluster is where statements go unless a rule says otherwise.
	Cluster string `yaml:"cluster"`
	// Networks, unless empty, lists where the client may connect from.
	Networks Networks   `yaml:"networks"`
	Dialect  string     `yaml:"dialect"`
	Cache    bool       `yaml:"cache"`
	Limits   UserLimits `yaml:"limits"`
}

// UserLimits bound each user apart. A MaxConcurrent, MaxPerMinute or MaxRunTime of 0 is no bound.
type UserLimits struct {
	MaxConcurrent int `yaml:"max_concurrent"`
	// MaxQueued queries may each wait MaxQueueTime for their turn. The rest are refused.
	MaxQueued    int           `yaml:"max_queued"`
	MaxQueueTime time.Duration `yaml:"max_queue_time"`
	MaxPerMinute int           `yaml:"max_per_minute"`
	MaxRunTime   time.Duration `yaml:"max_run_time"`
	// ExchangeMemory is what one query's exchanges may hold before they spill.
	ExchangeMemory Size `yaml:"exchange_memory"`
}

// User returns the entry for a client's name, or false if that name is refused.
func (c *Config) User(name string) (*User, bool) {
	if user, ok := c.Users[name]; ok {
		return user, true
	}
	return &c.unlisted, !c.OnlyListedUsers
}
