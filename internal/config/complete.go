package config

import (
	"cmp"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"gopkg.in/yaml.v3"
)

// complete fills in the defaults that depend on other keys, loads what the file points to, and checks it all.
func (c *Config) complete(at place) {
	c.completeListeners(at)
	if len(c.Clusters) == 0 {
		at.key("clusters").fail("needs at least one cluster")
		return
	}
	for _, name := range slices.Sorted(maps.Keys(c.Clusters)) {
		c.Clusters[name] = cmp.Or(c.Clusters[name], &Cluster{})
		c.Clusters[name].complete(name, at.key("clusters").key(name))
		if len(c.Clusters) == 1 {
			c.DefaultCluster = cmp.Or(c.DefaultCluster, name)
		}
	}
	if c.DefaultCluster == "" {
		at.key("default_cluster").fail("is needed when there are several clusters")
	}
	c.checkCluster(c.DefaultCluster, at.key("default_cluster"))
	c.completeUsers(at)
	for i := range c.Rules {
		c.completeRule(i, at.key("rules").item(i))
	}
	c.checkBounds(at)
	if spill := at.key("spill").key("directory"); spill.node != nil {
		c.Spill.Directory = resolve(at.dir, c.Spill.Directory)
		if info, err := os.Stat(c.Spill.Directory); err != nil || !info.IsDir() {
			spill.fail("is %s, which is not a directory", c.Spill.Directory)
		}
	}
	oneOf(c.Log.Level, at.key("log").key("level"), "debug", "info", "warn", "error")
	oneOf(c.Log.Format, at.key("log").key("format"), "json", "text")
}

func (c *Config) completeListeners(at place) {
	listen, admin := at.key("listen"), at.key("admin")
	taken := map[string]string{}
	address := func(value string, at place) {
		if value == "" {
			return
		}
		_, port, _ := net.SplitHostPort(value)
		if number, err := strconv.ParseUint(port, 10, 16); err != nil {
			at.fail("is %q, not an address such as 127.0.0.1:8124", value)
		} else if other, clash := taken[value]; clash && number != 0 {
			at.fail("has the same address as %s", other)
		}
		taken[value] = at.path
	}
	address(c.Listen.HTTP, listen.key("http"))
	address(c.Listen.Native, listen.key("native"))
	address(c.Listen.HTTPS, listen.key("https"))
	address(c.Listen.NativeTLS, listen.key("native_tls"))
	if len(taken) == 0 {
		listen.fail("needs at least one of http, native, https and native_tls")
	}
	address(c.Admin.Listen, admin.key("listen"))

	switch encrypted := c.Listen.HTTPS != "" || c.Listen.NativeTLS != ""; {
	case encrypted && c.Listen.TLS == nil:
		listen.key("tls").fail("is needed for https and native_tls")
	case !encrypted && c.Listen.TLS != nil:
		listen.key("tls").fail("is unused: it applies to https and native_tls, and neither is set")
	case encrypted:
		listen.key("tls").check(c.Listen.TLS.load(at.dir))
	}
	if c.Admin.TLS != nil {
		admin.key("tls").check(c.Admin.TLS.load(at.dir))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Admin.Operators)) {
		password, at := c.Admin.Operators[name], admin.key("operators").key(name)
		if password.load(at) && password.text == "" {
			at.fail("needs a password")
		}
		c.Admin.Operators[name] = password
	}
}

func (c *Config) completeUsers(at place) {
	c.checkPolicy(&c.UserDefaults, at.key("user_defaults"))
	c.UserDefaults.Cluster = cmp.Or(c.UserDefaults.Cluster, c.DefaultCluster)
	c.unlisted.Policy = c.UserDefaults
	if c.OnlyListedUsers && len(c.Users) == 0 {
		at.key("only_listed_users").fail("would refuse everyone, as no users are listed")
	}
	// Decoding each user again, over the defaults, tells a key left out from one set to 0.
	var file struct {
		Users map[string]yaml.Node `yaml:"users"`
	}
	at.check(at.node.Decode(&file))
	for _, name := range slices.Sorted(maps.Keys(c.Users)) {
		user, node, at := &User{Policy: c.UserDefaults}, file.Users[name], at.key("users").key(name)
		at.check(node.Decode(user))
		user.Cluster = cmp.Or(user.Cluster, c.UserDefaults.Cluster)
		c.Users[name] = user
		c.checkPolicy(&user.Policy, at)
		switch {
		case (user.Password == nil) != (user.MapTo == nil):
			at.fail("needs both password and map_to, or neither")
		case user.MapTo != nil:
			if user.MapTo.User == "" {
				at.key("map_to").fail("needs a user")
			}
			user.Password.load(at.key("password"))
			user.MapTo.Password.load(at.key("map_to").key("password"))
		}
	}
}

func (c *Config) checkPolicy(policy *Policy, at place) {
	c.checkCluster(policy.Cluster, at.key("cluster"))
	oneOf(policy.Dialect, at.key("dialect"), DialectClickHouse, DialectANSI)
	if policy.Networks != nil && len(policy.Networks) == 0 {
		at.key("networks").fail("is empty: list 0.0.0.0/0 and ::/0 to allow every address")
	}
	limits, at := policy.Limits, at.key("limits")
	notNegative(limits.MaxConcurrent, at.key("max_concurrent"))
	notNegative(limits.MaxQueued, at.key("max_queued"))
	notNegative(limits.MaxPerMinute, at.key("max_per_minute"))
	notNegative(limits.MaxRunTime, at.key("max_run_time"))
	positive(limits.MaxQueueTime, at.key("max_queue_time"))
	positive(limits.ExchangeMemory, at.key("exchange_memory"))
}

func (c *Config) completeRule(index int, at place) {
	rule := &c.Rules[index]
	rule.Name = cmp.Or(rule.Name, "rule "+strconv.Itoa(index+1))
	c.checkCluster(rule.Cluster, at.key("cluster"))
	match := at.key("match")
	for i, kind := range rule.Match.Statements {
		rule.Match.Statements[i] = strings.ToLower(kind)
		oneOf(rule.Match.Statements[i], match.key("statements").item(i), StatementKinds...)
	}
	for _, key := range []string{"users", "databases", "tables", "statements", "networks"} {
		if list := match.key(key); list.node != nil && list.node.Kind != yaml.AliasNode && len(list.node.Content) == 0 {
			list.fail("is empty: leave it out to match everything")
		}
	}
	checkTablePatterns(rule.Match.Tables, match.key("tables"))
	if acts := rule.Cluster != "" || len(rule.Settings) > 0 || len(rule.MapTables) > 0 || rule.Cache != nil; acts && rule.Refuse != "" {
		at.key("refuse").fail("cannot go with cluster, settings, map_tables or cache")
	}
}

func (c *Config) checkBounds(top place) {
	at := top.key("limits")
	positive(c.Limits.MaxConnections, at.key("max_connections"))
	positive(c.Limits.MaxQuerySize, at.key("max_query_size"))
	positive(c.Limits.MaxPacketSize, at.key("max_packet_size"))
	positive(c.Limits.MaxSessions, at.key("max_sessions"))
	positive(c.Limits.ExchangeMemory, at.key("exchange_memory"))
	at = top.key("timeouts")
	positive(c.Timeouts.Connect, at.key("connect"))
	positive(c.Timeouts.NodeSilence, at.key("node_silence"))
	positive(c.Timeouts.ClientRead, at.key("client_read"))
	positive(c.Timeouts.ClientWrite, at.key("client_write"))
	positive(c.Timeouts.ClientIdle, at.key("client_idle"))
	positive(c.Timeouts.Drain, at.key("drain"))
	at = top.key("cache")
	positive(c.Cache.Plans, at.key("plans"))
	positive(c.Cache.Results, at.key("results"))
	positive(c.Cache.MaxResult, at.key("max_result"))
	positive(c.Cache.Access, at.key("access"))
	positive(c.Spill.MaxSize, top.key("spill").key("max_size"))
}

func (c *Config) checkCluster(name string, at place) {
	if _, known := c.Clusters[name]; name != "" && !known && at.node != nil {
		at.fail("is %q, which is not under clusters", name)
	}
}

// load fetches a password that the file only points to, and reports whether it could.
func (s *Secret) load(at place) bool {
	switch {
	case s.env != "":
		if s.text = os.Getenv(s.env); s.text == "" {
			at.fail("needs the environment variable %s, which is empty or not set", s.env)
			return false
		}
	case s.file != "":
		text, err := readSmallFile(resolve(at.dir, s.file))
		if err != nil {
			at.check(err)
			return false
		}
		if s.text = strings.TrimRight(strings.TrimPrefix(string(text), "\ufeff"), "\r\n"); s.text == "" {
			at.fail("needs the file %s, which is empty", s.file)
			return false
		}
	}
	return true
}

func (p place) check(err error) {
	if err != nil {
		p.fail("cannot be loaded: %v", err)
	}
}

func checkTablePatterns(patterns []Pattern, at place) {
	for i, pattern := range patterns {
		if pattern != "*" && !strings.Contains(string(pattern), ".") {
			at.item(i).fail("is %q, not a pattern of the form database.table, such as *.%s", pattern, pattern)
		}
	}
}

func oneOf(value string, at place, allowed ...string) {
	if !slices.Contains(allowed, value) {
		at.fail("is %q, not one of %s", value, strings.Join(allowed, ", "))
	}
}

func positive[T int | Size | time.Duration](value T, at place) {
	if whole(at) && value <= 0 {
		at.fail("must be above 0")
	}
}

func notNegative[T int | time.Duration](value T, at place) {
	if whole(at) && value < 0 {
		at.fail("must not be negative")
	}
}

// whole refuses a count such as 0.5 or 10.000, whose fraction the decoder drops.
func whole(at place) bool {
	if at.node != nil && at.node.Tag == "!!float" {
		at.fail("is %s, not a whole number", at.node.Value)
		return false
	}
	return true
}
