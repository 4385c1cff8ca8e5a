package e2e

import (
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"shardwise/internal/testcluster"
)

func TestGrafanaDashboardNamesRealMetrics(t *testing.T) {
	dashboard, err := os.ReadFile("../deploy/grafana.json")
	if err != nil {
		t.Fatal(err)
	}
	env := Start(t, Options{Cluster: testcluster.Options{Shards: 2}, Shop: true, Config: "user_defaults: {cache: true}\n"})
	if _, err := env.Query(t.Context(), "SELECT count() FROM users_all", nil); err != nil {
		t.Fatal(err)
	}
	response, err := http.Get(env.AdminURL + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range regexp.MustCompile(`\b(shardwise|process)_\w+`).FindAllString(string(dashboard), -1) {
		if !strings.Contains(string(metrics), "\n"+name+" ") && !strings.Contains(string(metrics), "\n"+name+"{") {
			t.Errorf("the proxy has no metric %s", name)
		}
	}
}
