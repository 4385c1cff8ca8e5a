// Package config reads and checks the proxy's configuration file.
package config

import (
	"crypto/tls"
	"time"
)

// Config is a whole configuration, with defaults filled in. Nothing may change one that is in use.
type Config struct {
	Listen   Listen              `yaml:"listen"`
	Admin    Admin               `yaml:"admin"`
	Clusters map[string]*Cluster `yaml:"clusters"`
	// DefaultCluster is always set after loading. The file may leave it out if it has one cluster.
	DefaultCluster string `yaml:"default_cluster"`
	Rules          []Rule `yaml:"rules"`
	// Users holds the users that the file lists. Call User to get anyone's policy.
	Users        map[string]*User `yaml:"users"`
	UserDefaults Policy           `yaml:"user_defaults"`
	// OnlyListedUsers refuses clients whose name is not in Users.
	OnlyListedUsers bool     `yaml:"only_listed_users"`
	Limits          Limits   `yaml:"limits"`
	Timeouts        Timeouts `yaml:"timeouts"`
	Cache           Cache    `yaml:"cache"`
	Spill           Spill    `yaml:"spill"`
	Log             Log      `yaml:"log"`

	unlisted User
}

// Listen holds the front doors' addresses. An empty one is not opened.
type Listen struct {
	HTTP      string `yaml:"http"`
	Native    string `yaml:"native"`
	HTTPS     string `yaml:"https"`
	NativeTLS string `yaml:"native_tls"`
	// TLS is set whenever HTTPS or NativeTLS is.
	TLS *ServerTLS `yaml:"tls"`
}

// Admin is the listener for metrics, probes and the console.
type Admin struct {
	// Listen defaults to a free loopback port.
	Listen string     `yaml:"listen"`
	TLS    *ServerTLS `yaml:"tls"`
	// Operators maps the names that may sign in to the console to their passwords.
	Operators map[string]Secret `yaml:"operators"`
}

// ServerTLS is a listener's certificate.
type ServerTLS struct {
	CertFile string `yaml:"cert_file"`
	KeyFile  string `yaml:"key_file"`
	// ClientCAFile, if set, makes clients show a certificate that it signed.
	ClientCAFile string `yaml:"client_ca_file"`

	loaded *tls.Config
}

// Limits bound the whole process.
type Limits struct {
	MaxConnections int  `yaml:"max_connections"`
	MaxQuerySize   Size `yaml:"max_query_size"`
	// MaxPacketSize bounds one native packet or block from a client.
	MaxPacketSize Size `yaml:"max_packet_size"`
	MaxSessions   int  `yaml:"max_sessions"`
	// ExchangeMemory is what all queries' exchanges may hold before they spill.
	ExchangeMemory Size `yaml:"exchange_memory"`
}

// Timeouts bound every wait. All are positive.
type Timeouts struct {
	// Connect covers dialling a node and the handshake.
	Connect time.Duration `yaml:"connect"`
	// NodeSilence is the longest that a node may send or accept nothing during a query.
	NodeSilence time.Duration `yaml:"node_silence"`
	// ClientRead and ClientWrite are the longest that a client may stall within a request or its answer.
	ClientRead  time.Duration `yaml:"client_read"`
	ClientWrite time.Duration `yaml:"client_write"`
	// ClientIdle closes a connection that has no request.
	ClientIdle time.Duration `yaml:"client_idle"`
	// Drain is how long running queries get after SIGTERM.
	Drain time.Duration `yaml:"drain"`
}

// Cache sizes what the proxy remembers.
type Cache struct {
	Plans int `yaml:"plans"`
	// Results bounds the result cache, and MaxResult one entry of it.
	Results   Size `yaml:"results"`
	MaxResult Size `yaml:"max_result"`
	// Access is how long a user's checked grants and settings are believed.
	Access time.Duration `yaml:"access"`
}

// Spill is where exchanges go when memory is short.
type Spill struct {
	// Directory defaults to the system's temporary directory.
	Directory string `yaml:"directory"`
	MaxSize   Size   `yaml:"max_size"`
}

// Log says how to log.
type Log struct {
	// Level is debug, info, warn or error.
	Level string `yaml:"level"`
	// Format is json or text.
	Format string `yaml:"format"`
}
