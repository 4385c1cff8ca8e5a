package config

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"
)

const minimal = `listen:
  http: 127.0.0.1:8124
clusters:
  main:
    shards:
      - replicas: [{host: a}]
`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// Each bad file ends with the error that it should give.
func TestBadFiles(t *testing.T) {
	paths := must(filepath.Glob("testdata/bad/*.yaml"))
	if len(paths) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			_, want, _ := strings.Cut(string(must(os.ReadFile(path))), "# error: ")
			_, err := Load(path)
			equal(t, fmt.Sprintln(err), path+": "+want)
			if strings.Contains(want, "hunter2") {
				t.Error("the error holds the password")
			}
		})
	}
}

func TestMinimalFileGetsDefaults(t *testing.T) {
	cfg := must(Parse([]byte(minimal)))
	cluster := cfg.Clusters[cfg.DefaultCluster]
	equal(t, cluster.Shards, []Shard{{Replicas: []Replica{{Host: "a", HTTPPort: 8123, NativePort: 9000}}}})
	equal(t, cluster.ServiceAccount, Account{User: "default"})
	equal(t, cfg.Admin.Listen, "127.0.0.1:0")
	user, allowed := cfg.User("anyone")
	equal(t, allowed && user.MapTo == nil && !user.Cache && user.Cluster == "main", true)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := must(Parse([]byte(minimal)))
	for _, text := range []string{
		"\ufeff" + strings.ReplaceAll(minimal, "\n", "\r\n"),
		"---\n" + minimal + "...\n",
		minimal + "---\n",
		strings.ReplaceAll(strings.ReplaceAll(minimal, "  ", "    "), "\n", " \n\n"),
		`{"listen": {"http": "127.0.0.1:8124"}, "clusters": {"main": {"shards": [{"replicas": [{"host": "a"}]}]}}}`,
	} {
		equal(t, must(Parse([]byte(text))), want)
	}
}

func TestUsersOverrideDefaultsKeyByKey(t *testing.T) {
	cfg := must(Parse([]byte(minimal + `only_listed_users: true
user_defaults: {cache: true, networks: [10.0.0.0/8], limits: {max_concurrent: 4, max_run_time: 1m}}
users:
  plain:
  free: &free {cache: false, networks: ['::1'], limits: {max_concurrent: 0, exchange_memory: 1.5 GB}}
  twin: {<<: *free, dialect: ansi}
`)))
	equal(t, cfg.Users["plain"].Policy, cfg.UserDefaults)
	free := cfg.Users["free"]
	equal(t, free.Limits, UserLimits{MaxQueued: 1000, MaxQueueTime: 30 * time.Second, MaxRunTime: time.Minute, ExchangeMemory: 1_500_000_000})
	equal(t, cfg.Users["twin"].Limits, free.Limits)
	office := netip.MustParseAddr("::ffff:10.1.2.3")
	equal(t, []bool{free.Cache, free.Networks.Allows(office), cfg.UserDefaults.Networks.Allows(office)}, []bool{false, false, true})
	_, allowed := cfg.User("stranger")
	equal(t, allowed, false)
}

// withFiles loads a configuration beside the files and variables that the example names.
func withFiles(t *testing.T, text string) *Config {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{}
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, public, private))})
	dir := t.TempDir()
	for name, content := range map[string][]byte{
		"config.yaml": []byte(text), "grafana.password": []byte("\ufeff hunter2 \r\n"), "proxy.crt": certificate, "ca.crt": certificate,
		"proxy.key": pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))}),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"SHARDWISE_CONSOLE_PASSWORD", "SHARDWISE_PASSWORD", "READER_PASSWORD"} {
		t.Setenv(name, "hunter2")
	}
	return must(Load(filepath.Join(dir, "config.yaml")))
}

func TestExampleLoadsWithEveryLineSwitchedOn(t *testing.T) {
	example := string(must(os.ReadFile("../../config.yaml")))
	equal(t, len(withFiles(t, example).Clusters), 1)

	cfg := withFiles(t, regexp.MustCompile(`(?m)^#(  |\w)`).ReplaceAllString(example, "$1"))
	archive, grafana := cfg.Clusters["archive"], cfg.Users["grafana"]
	equal(t, archive.Seeds[0], Replica{Host: "archive-1", HTTPPort: 8443, NativePort: 9440})
	equal(t, archive.TLS.ConfigFor("archive-1").ServerName, "archive-1")
	equal(t, len(cfg.Listen.TLS.Config().Certificates), 1)
	equal(t, cfg.Clusters["main"].ShardedTables[0].Local, TableName{"shop", "clicks_local"})
	equal(t, cfg.Rules[1].Settings, map[string]string{"max_threads": "4"})
	equal(t, []bool{grafana.Password.Matches(" hunter2 "), grafana.Password.Matches("hunter2"), cfg.Admin.Operators["ops"].Matches("hunter2")}, []bool{true, false, true})
	equal(t, grafana.MapTo.Password.Reveal(), "hunter2")
	if text := fmt.Sprintf("%v %+v %#v", cfg.Admin, *grafana.MapTo, *cfg.Clusters["main"]); strings.Contains(text, "hunter2") {
		t.Errorf("a password is printed: %s", text)
	}
}

func TestManualNamesEveryKey(t *testing.T) {
	manual := string(must(os.ReadFile("../../docs/configuration.md")))
	var visit func(reflect.Type)
	visit = func(typ reflect.Type) {
		switch typ.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			visit(typ.Elem())
		case reflect.Struct:
			for field := range typ.Fields() {
				if key, tagged := field.Tag.Lookup("yaml"); tagged && key != "-" {
					if key != ",inline" && !regexp.MustCompile("[`.]"+key+"[`.:\\[]").MatchString(manual) {
						t.Errorf("the manual lacks %s, of %s", key, typ)
					}
					visit(field.Type)
				}
			}
		default:
		}
	}
	visit(reflect.TypeFor[Config]())
}

func TestPatterns(t *testing.T) {
	for _, c := range []struct {
		pattern Pattern
		name    string
		want    bool
	}{
		{"a.b", "a.b", true}, {"a.b", "a.bc", false}, {"*", "", true}, {"*.b", "x.y.b", true},
		{"a*a", "a", false}, {"a*b*c", "acbc", true}, {"a*b*c", "acb", false}, {"a?", "ab", false},
	} {
		if c.pattern.Matches(c.name) != c.want {
			t.Errorf("%q on %q is not %v", c.pattern, c.name, c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(minimal + "users: {a: &a {limits: {max_queued: 1}}, b: *a}\nrules: [{match: {users: [a]}, map_tables: {a.b: c.d}}]\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if strings.Contains(string(text), "file") {
			return
		}
		if cfg, err := Parse(text); err == nil && cfg.Clusters[cfg.DefaultCluster] == nil {
			t.Error("a configuration has no default cluster")
		}
	})
}
