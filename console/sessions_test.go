package console

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"shardwise/internal/config"
)

func signIn(s *sessions, name, password string) (status int, token string) {
	w := httptest.NewRecorder()
	s.signIn(w, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(fmt.Sprintf(`{"name": %q, "password": %q}`, name, password))))
	var body struct{ Token string }
	_ = json.NewDecoder(w.Body).Decode(&body)
	return w.Code, body.Token
}

func withToken(handler http.HandlerFunc, token string) int {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
	r.Header.Set("Authorization", "Bearer "+token)
	handler(w, r)
	return w.Code
}

func TestSessionEnds(t *testing.T) {
	for name, end := range map[string]func(*sessions, string){
		"at sign-out":         func(s *sessions, token string) { withToken(s.signOut, token) },
		"with time":           func(*sessions, string) { time.Sleep(sessionLife + time.Second) },
		"with a new password": func(s *sessions, _ string) { s.operators()["ann"] = config.NewSecret("new") },
		"with its operator":   func(s *sessions, _ string) { clear(s.operators()) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				listed := operators{"ann": config.NewSecret("pw")}
				s := newSessions(func() operators { return listed })
				guarded := s.guard(func(http.ResponseWriter, *http.Request) {})
				_, token := signIn(s, "ann", "pw")
				if with, without := withToken(guarded, token), withToken(guarded, ""); with != http.StatusOK || without != http.StatusUnauthorized {
					t.Fatalf("status %d with the token, and %d without", with, without)
				}
				end(s, token)
				if status := withToken(guarded, token); status != http.StatusUnauthorized {
					t.Errorf("status %d", status)
				}
			})
		})
	}
}

func TestFailedSignInsAreThrottled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSessions(func() operators { return operators{"ann": config.NewSecret("pw")} })
		for i := range maxFailures {
			if status, _ := signIn(s, []string{"ann", "unlisted"}[i%2], ""); status != http.StatusUnauthorized {
				t.Fatalf("status %d", status)
			}
		}
		if status, _ := signIn(s, "ann", "pw"); status != http.StatusTooManyRequests {
			t.Errorf("status %d", status)
		}
		time.Sleep(failureWindow + time.Second)
		if status, _ := signIn(s, "ann", "pw"); status != http.StatusOK {
			t.Errorf("status %d after the window", status)
		}
	})
}
