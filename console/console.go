// Package console is the operator's web page: shard health, queries with their stages, and advice.
package console

import (
	"embed"
	"encoding/json"
	"io/fs"
	"net/http"
	"slices"
	"strconv"

	"shardwise/proxy"
)

//go:embed static
var static embed.FS

// The page loads nothing from elsewhere, and runs no script but its own.
const contentPolicy = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

type console struct {
	server   *proxy.Server
	sessions *sessions
}

// New returns the console and Go's profiles. Health and queries are served only after a sign-in.
func New(server *proxy.Server) http.Handler {
	c := &console{server, newSessions(func() operators { return server.Config().Admin.Operators })}
	files, _ := fs.Sub(static, "static") // fails only on a malformed name

	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(files))
	mux.HandleFunc("POST /api/session", c.sessions.signIn)
	mux.HandleFunc("DELETE /api/session", c.sessions.signOut)
	mux.HandleFunc("GET /api/overview", c.sessions.guard(c.serveOverview))
	mux.HandleFunc("GET /api/queries/{seq}", c.sessions.guard(c.serveQuery))
	mux.Handle("GET /debug/pprof/", profiles(c.sessions, server.AdminAddr))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

func (c *console) serveOverview(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusOK, newOverview(c.server.Clusters(), c.queries()))
}

func (c *console) serveQuery(w http.ResponseWriter, r *http.Request) {
	queries := c.queries()
	i := slices.IndexFunc(queries, func(q query) bool { return strconv.FormatUint(q.Seq, 10) == r.PathValue("seq") })
	if i < 0 {
		refuse(w, http.StatusNotFound, "This query is no longer among the recent ones.")
		return
	}
	reply(w, http.StatusOK, newQueryDetail(queries[i]))
}

// queries lists the running ones and then the recent ones. One that ends meanwhile is listed once.
func (c *console) queries() []query {
	running, recent := c.server.Queries().Running(), c.server.Queries().Recent()
	ended := map[uint64]bool{}
	for _, record := range recent {
		ended[record.Seq] = true
	}
	var queries []query
	for _, record := range running {
		if !ended[record.Seq] {
			queries = append(queries, query{record, true})
		}
	}
	for _, record := range recent {
		queries = append(queries, query{record, false})
	}
	return queries
}

func reply[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the browser has left
}

func refuse(w http.ResponseWriter, status int, message string) {
	reply(w, status, map[string]string{"error": message})
}
