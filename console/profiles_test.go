package console

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"shardwise/internal/config"
)

func TestProfilesWantAnOperatorBeyondLoopback(t *testing.T) {
	s := newSessions(func() operators { return operators{"ann": config.NewSecret("pw")} })
	for _, c := range []struct {
		listener, password string
		status             int
	}{
		{"127.0.0.1:9363", "", http.StatusOK},
		{"[::]:9363", "", http.StatusUnauthorized},
		{"[::]:9363", "wrong", http.StatusUnauthorized},
		{"[::]:9363", "pw", http.StatusOK},
	} {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/debug/pprof/goroutine", nil)
		r.SetBasicAuth("ann", c.password)
		if profiles(s, func() string { return c.listener }).ServeHTTP(w, r); w.Code != c.status {
			t.Errorf("%+v: status %d", c, w.Code)
		}
	}
}
