package config

import (
	"cmp"
	"crypto/tls"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"
)

// Cluster is one set of shards. It has either Shards or Seeds.
type Cluster struct {
	// Name is the cluster's key in the file.
	Name   string  `yaml:"-"`
	Shards []Shard `yaml:"shards"`
	// Seeds are nodes whose system.clusters gives the shards.
	Seeds []Replica `yaml:"seeds"`
	// RemoteName is the cluster to look up on the seeds. It defaults to Name.
	RemoteName string `yaml:"remote_name"`
	// TLS, if set, encrypts both protocols to every node.
	TLS               *ClientTLS     `yaml:"tls"`
	ServiceAccount    Account        `yaml:"service_account"`
	ShardedTables     []ShardedTable `yaml:"sharded_tables"`
	TrustedPlacement  []Pattern      `yaml:"trusted_placement"`
	MaterializedViews []TableName    `yaml:"materialized_views"`
	Health            Health         `yaml:"health"`
	Catalog           Catalog        `yaml:"catalog"`
}

// Shard is one share of the rows.
type Shard struct {
	// Weight is nil if the file leaves it to the nodes' own definition of the cluster.
	Weight   *int      `yaml:"weight"`
	Replicas []Replica `yaml:"replicas"`
}

// Replica is one ClickHouse server.
type Replica struct {
	Host       string `yaml:"host"`
	HTTPPort   uint16 `yaml:"http_port"`
	NativePort uint16 `yaml:"native_port"`
}

// ClientTLS says how to check the nodes' certificates, and which to show them.
type ClientTLS struct {
	CAFile             string `yaml:"ca_file"`
	CertFile           string `yaml:"cert_file"`
	KeyFile            string `yaml:"key_file"`
	ServerName         string `yaml:"server_name"`
	InsecureSkipVerify bool   `yaml:"insecure_skip_verify"`

	loaded *tls.Config
}

// Account is a ClickHouse user.
type Account struct {
	User     string `yaml:"user"`
	Password Secret `yaml:"password"`
}

// ShardedTable declares a sharded table that has no Distributed table on the nodes.
type ShardedTable struct {
	Table TableName `yaml:"table"`
	// Local defaults to Table with _local in place of _all.
	Local TableName `yaml:"local"`
	// Key is the sharding expression, if there is one.
	Key string `yaml:"key"`
}

// Health says how replicas are watched.
type Health struct {
	Interval time.Duration `yaml:"interval"`
	Timeout  time.Duration `yaml:"timeout"`
	// MaxLag is the replication delay past which a replica is not read.
	MaxLag time.Duration `yaml:"max_lag"`
}

// Catalog says how tables are watched.
type Catalog struct {
	// Interval is the time between looks for changed definitions and parts.
	Interval time.Duration `yaml:"interval"`
	// SampleRows is about how many rows of a table its statistics read.
	SampleRows int `yaml:"sample_rows"`
}

// HTTPAddr returns the address of the server's HTTP interface.
func (r Replica) HTTPAddr() string { return net.JoinHostPort(r.Host, strconv.Itoa(int(r.HTTPPort))) }

// NativeAddr returns the address of the server's native interface.
func (r Replica) NativeAddr() string {
	return net.JoinHostPort(r.Host, strconv.Itoa(int(r.NativePort)))
}

func (c *Cluster) complete(name string, at place) {
	c.Name = name
	if (len(c.Shards) == 0) == (len(c.Seeds) == 0) {
		at.fail("needs either shards or seeds, and not both")
	}
	if c.RemoteName != "" && len(c.Seeds) == 0 {
		at.key("remote_name").fail("is unused without seeds")
	}
	c.RemoteName = cmp.Or(c.RemoteName, name)
	if c.TLS != nil {
		at.key("tls").check(c.TLS.load(at.dir))
	}
	listed := map[string]bool{}
	c.completeReplicas(c.Seeds, listed, at.key("seeds"))
	for i, shard := range c.Shards {
		at := at.key("shards").item(i)
		if len(shard.Replicas) == 0 {
			at.fail("needs at least one replica")
		}
		if shard.Weight != nil {
			notNegative(*shard.Weight, at.key("weight"))
		}
		c.completeReplicas(shard.Replicas, listed, at.key("replicas"))
	}
	c.ServiceAccount.User = cmp.Or(c.ServiceAccount.User, "default")
	c.ServiceAccount.Password.load(at.key("service_account").key("password"))
	c.completeShardedTables(at.key("sharded_tables"))
	checkTablePatterns(c.TrustedPlacement, at.key("trusted_placement"))

	orDefault(&c.Health.Interval, defaultHealth.Interval, at.key("health").key("interval"))
	orDefault(&c.Health.Timeout, defaultHealth.Timeout, at.key("health").key("timeout"))
	orDefault(&c.Health.MaxLag, defaultHealth.MaxLag, at.key("health").key("max_lag"))
	orDefault(&c.Catalog.Interval, defaultCatalog.Interval, at.key("catalog").key("interval"))
	orDefault(&c.Catalog.SampleRows, defaultCatalog.SampleRows, at.key("catalog").key("sample_rows"))
}

func (c *Cluster) completeReplicas(replicas []Replica, listed map[string]bool, list place) {
	for i := range replicas {
		replica, at := &replicas[i], list.item(i)
		if _, err := netip.ParseAddr(replica.Host); replica.Host == "" || err != nil && strings.ContainsAny(replica.Host, ":/@ ") {
			at.key("host").fail("must be a host name or an IP address, with no scheme or port")
		}
		if c.TLS != nil {
			replica.HTTPPort, replica.NativePort = cmp.Or(replica.HTTPPort, httpsPort), cmp.Or(replica.NativePort, nativeTLSPort)
		}
		replica.HTTPPort, replica.NativePort = cmp.Or(replica.HTTPPort, httpPort), cmp.Or(replica.NativePort, nativePort)
		for _, address := range []string{replica.NativeAddr(), replica.HTTPAddr()} {
			if listed[address] {
				at.fail("repeats the address %s", address)
				break
			}
			listed[address] = true
		}
	}
}

func (c *Cluster) completeShardedTables(list place) {
	listed := map[TableName]bool{}
	for i := range c.ShardedTables {
		table, at := &c.ShardedTables[i], list.item(i)
		if stem, ok := strings.CutSuffix(table.Table.Table, "_all"); ok {
			table.Local = cmp.Or(table.Local, TableName{table.Table.Database, stem + "_local"})
		}
		switch {
		case table.Table == TableName{}:
			at.fail("needs a table")
		case table.Local == TableName{}:
			at.fail("needs local, as the table's name does not end in _all")
		case table.Local == table.Table:
			at.fail("needs different names for table and local")
		case listed[table.Table]:
			at.fail("repeats %s", table.Table)
		}
		listed[table.Table] = true
	}
}

func orDefault[T int | time.Duration](value *T, fallback T, at place) {
	if *value == 0 && at.node == nil {
		*value = fallback
	}
	positive(*value, at)
}
