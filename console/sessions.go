package console

import (
	"crypto/rand"
	"encoding/json"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"shardwise/internal/config"
)

const (
	sessionLife = 12 * time.Hour
	remembered  = 1024
	// One address may fail to sign in this often within a window.
	maxFailures   = 10
	failureWindow = time.Minute
)

type operators = map[string]config.Secret

// sessions are bearer tokens. A cookie would also go to every other port of the same host.
type sessions struct {
	operators func() operators

	mu       sync.Mutex
	byToken  *simplelru.LRU[string, session]
	failures *simplelru.LRU[string, failures]
}

type session struct {
	name string
	// password is checked at each request, so a reload that changes it ends the session.
	password config.Secret
	expires  time.Time
}

type failures struct {
	count int
	until time.Time
}

func newSessions(operators func() operators) *sessions {
	s := &sessions{operators: operators}
	s.byToken, _ = simplelru.NewLRU[string, session](remembered, nil) // fails only on a size of 0
	s.failures, _ = simplelru.NewLRU[string, failures](remembered, nil)
	return s
}

func (s *sessions) accepts(name, password string) bool {
	secret, listed := s.operators()[name]
	return secret.Matches(password) && listed
}

func (s *sessions) signIn(w http.ResponseWriter, r *http.Request) {
	var form struct{ Name, Password string }
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 4096)).Decode(&form); err != nil {
		refuse(w, http.StatusBadRequest, "Send a name and a password as JSON, in at most 4 KiB.")
		return
	}
	if !s.admit(w, r, form.Name, form.Password) {
		return
	}
	token := rand.Text()
	s.mu.Lock()
	s.byToken.Add(token, session{form.Name, config.NewSecret(form.Password), time.Now().Add(sessionLife)})
	s.mu.Unlock()
	reply(w, http.StatusOK, map[string]string{"token": token})
}

// admit checks an operator's password, and answers the request itself if it will not do.
func (s *sessions) admit(w http.ResponseWriter, r *http.Request, name, password string) bool {
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	ok, throttled := s.attempt(address, name, password)
	if throttled {
		refuse(w, http.StatusTooManyRequests, "Too many failed attempts. Try again in a minute.")
	} else if !ok {
		s.turnAway(w, "The name or the password is wrong.")
	}
	return ok
}

func (s *sessions) attempt(address, name, password string) (ok, throttled bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	failed, _ := s.failures.Get(address)
	if now.After(failed.until) {
		failed = failures{until: now.Add(failureWindow)}
	}
	if failed.count >= maxFailures {
		return false, true
	}
	if ok = s.accepts(name, password); !ok {
		failed.count++
		s.failures.Add(address, failed)
	}
	return ok, false
}

func (s *sessions) signOut(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.byToken.Remove(tokenOf(r))
	s.mu.Unlock()
	w.WriteHeader(http.StatusNoContent)
}

func (s *sessions) guard(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		session, ok := s.byToken.Get(tokenOf(r))
		s.mu.Unlock()
		if !ok || time.Now().After(session.expires) || !s.accepts(session.name, session.password.Reveal()) {
			s.turnAway(w, "")
			return
		}
		next(w, r)
	}
}

func (s *sessions) turnAway(w http.ResponseWriter, message string) {
	if len(s.operators()) == 0 {
		message = "Nobody may sign in yet. Add a name and a password under admin.operators in the configuration, and reload."
	}
	w.Header().Set("WWW-Authenticate", "Bearer")
	refuse(w, http.StatusUnauthorized, message)
}

func tokenOf(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}
