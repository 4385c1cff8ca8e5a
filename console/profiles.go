package console

import (
	"net/http"
	"net/http/pprof"
	"net/netip"
)

// profiles serves Go's profiles. They hold no query text, but cost CPU time,
// so a listener that other hosts can reach wants an operator's password.
func profiles(s *sessions, listener func() string) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		address, _ := netip.ParseAddrPort(listener()) // what does not parse is not loopback
		name, password, _ := r.BasicAuth()
		if address.Addr().IsLoopback() || s.admit(w, r, name, password) {
			mux.ServeHTTP(w, r)
		}
	})
}
