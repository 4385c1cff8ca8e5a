package proxy

import (
	"cmp"
	"net/netip"

	"shardwise/internal/chhttp"
	"shardwise/internal/config"
	"shardwise/internal/exception"
)

// client is someone whom the configuration lets in. Unless the user is mapped, no password has been checked yet.
type client struct {
	name, password string
	address        netip.Addr
	user           *config.User
	// login is for the nodes.
	login chhttp.Credentials
}

func (s *Server) signIn(name, password string, address netip.Addr) (*client, error) {
	c := &client{name: cmp.Or(name, "default"), password: password, address: address}
	return c, c.admit(s.Config())
}

// admit applies a configuration to the client. Like a server, it does not say which check failed.
func (c *client) admit(cfg *config.Config) error {
	user, listed := cfg.User(c.name)
	if !listed || !user.Networks.Allows(c.address) || user.Password != nil && !user.Password.Matches(c.password) {
		return exception.New(exception.AuthenticationFailed, c.name+": Authentication failed: password is incorrect, or there is no user with such name")
	}
	c.user, c.login = user, chhttp.Credentials{User: c.name, Password: c.password}
	if user.MapTo != nil {
		c.login = credentialsOf(user.MapTo)
	}
	return nil
}

func credentialsOf(account *config.Account) chhttp.Credentials {
	return chhttp.Credentials{User: account.User, Password: account.Password.Reveal()}
}

// clusterOf returns the cluster that a client's statements go to unless a rule says otherwise.
func (st *state) clusterOf(c *client) *backend {
	return st.backends[cmp.Or(c.user.Cluster, st.DefaultCluster)]
}
