package shardkey

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"shardwise/internal/testcluster"
	"shardwise/rewrite/catalog"
	"shardwise/rewrite/syntax"
)

var testTypes = []string{
	"UInt8", "UInt16", "UInt32", "UInt64", "Int8", "Int16", "Int32", "Int64", "Date", "Date32", "DateTime('Asia/Tokyo')",
	"String", "FixedString(9)", "UUID", "LowCardinality(String)", "Nullable(Int32)", "LowCardinality(Nullable(String))",
}

// sampleTable is a column of each type, and rows of random literals.
type sampleTable struct {
	*rand.Rand
	columns []catalog.Column
	rows    []map[string]string
}

func newSampleTable(rows int) sampleTable {
	s := sampleTable{Rand: rand.New(rand.NewPCG(1, 2))}
	for i, name := range testTypes {
		s.columns = append(s.columns, catalog.Column{Name: "c" + strconv.Itoa(i), Type: name})
	}
	for range rows {
		row := map[string]string{}
		for _, c := range s.columns {
			t, _ := typeNamed(c.Type)
			row[c.Name] = s.literal(t)
		}
		s.rows = append(s.rows, row)
	}
	return s
}

func (s sampleTable) literal(t dataType) string {
	switch t.family {
	case date:
		days := s.Int64N(1 << 16)
		if t.signed {
			days = s.Int64N(145_000) - 25_567
		}
		return time.Unix(days*secondsADay, 0).UTC().Format("'2006-01-02'")
	case identifier:
		return fmt.Sprintf("'%08x-%04X-%04x-%04x-%012x'", s.Uint32(), s.IntN(1<<16), s.IntN(1<<16), s.IntN(1<<16), s.Int64N(1<<48))
	case text:
		length := s.IntN(1 << s.IntN(9))
		if t.size > 0 {
			length %= t.size + 1
		}
		const alphabet = "abcXYZ019 '\\\n\t\x00\xc3\xa9"
		content := make([]byte, length)
		for i := range content {
			content[i] = alphabet[s.IntN(len(alphabet))]
		}
		return "'" + strings.NewReplacer("'", "''", `\`, `\\`, "\x00", `\0`).Replace(string(content)) + "'"
	default:
		number := t.wrap([]uint64{s.Uint64(), s.Uint64() >> s.IntN(64), 1 << s.IntN(64), 1<<s.IntN(64) - 1}[s.IntN(4)])
		if t.signed {
			return strconv.FormatInt(int64(number), 10)
		}
		return strconv.FormatUint(number, 10)
	}
}

func (s sampleTable) expression(depth int) string {
	if depth == 0 {
		if s.IntN(8) == 0 {
			return []string{"7", "-7", "300", "70000", "5000000000", "'salt'"}[s.IntN(6)]
		}
		return s.columns[s.IntN(len(s.columns))].Name
	}
	names := slices.Sorted(maps.Keys(functions))
	name, args := names[s.IntN(len(names))], []string{s.expression(s.IntN(depth))}
	if name == "modulo" || name == "intDiv" {
		return fmt.Sprintf("%s(%s, %d)", name, args[0], 1+s.Uint64()>>(24+s.IntN(40)))
	}
	for s.IntN(3) == 0 {
		args = append(args, s.expression(s.IntN(depth)))
	}
	return name + "(" + strings.Join(args, ", ") + ")"
}

func (s sampleTable) load(t *testing.T, node *testcluster.Node) {
	t.Helper()
	var columns, rows []string
	for _, c := range s.columns {
		columns = append(columns, c.Name+" "+c.Type)
	}
	for i, row := range s.rows {
		cells := []string{strconv.Itoa(i)}
		for _, c := range s.columns {
			cells = append(cells, row[c.Name])
		}
		rows = append(rows, "("+strings.Join(cells, ", ")+")")
	}
	ask(t, node, "CREATE TABLE sample (id UInt32, "+strings.Join(columns, ", ")+") ENGINE = MergeTree ORDER BY id")
	ask(t, node, "INSERT INTO sample VALUES "+strings.Join(rows, ", "))
}

func (s sampleTable) literals(r *Router, row int) (literals []string) {
	for _, name := range r.Columns() {
		literals = append(literals, s.rows[row][name])
	}
	return literals
}

func ask(t *testing.T, node *testcluster.Node, sql string) []string {
	t.Helper()
	answer, err := node.Query(t.Context(), sql, nil)
	if err != nil {
		t.Fatalf("%.300s: %v", sql, err)
	}
	return strings.Fields(answer)
}

func TestRandomKeysAgreeWithTheServer(t *testing.T) {
	node, s := testcluster.New(t, testcluster.Options{}).Members()[0], newSampleTable(100)
	s.load(t, node)
	// With this many slots of weight 1, the shard is as good as the key's whole value.
	const slots = 65521
	weights := slices.Repeat([]int{1}, slots)
	var keys []string
	for _, c := range s.columns {
		keys = append(keys, c.Name)
		for _, name := range slices.Sorted(maps.Keys(functions)) {
			keys = append(keys, name+"("+c.Name+")", "sipHash64("+name+"("+c.Name+"))")
		}
	}
	for range 1500 {
		keys = append(keys, s.expression(3))
	}
	routers, checked, declined := map[string]*Router{}, 0, 0
	for batch := range slices.Chunk(keys, 100) {
		clear(routers)
		var items []string
		for _, key := range batch {
			if r, err := Compile(key, s.columns, weights); err == nil {
				routers[key] = r
			}
		}
		batch = slices.Sorted(maps.Keys(routers))
		for _, key := range batch {
			items = append(items, fmt.Sprintf("if(byteSize(%[1]s) <= 4, toUInt32(%[1]s), toUInt64(%[1]s)) %% %d", "assumeNotNull("+key+")", slots))
		}
		for i, want := range ask(t, node, "SELECT "+strings.Join(items, ", ")+" FROM sample ORDER BY id") {
			key := batch[i%len(batch)]
			literals := s.literals(routers[key], i/len(batch))
			if got, known := routers[key].Shard(literals...); !known {
				declined++
			} else if checked++; strconv.Itoa(got) != want {
				t.Fatalf("%s of %q is in slot %d, and the server says %s", key, literals, got, want)
			}
		}
	}
	if checked < 100_000 || declined > checked/10 {
		t.Errorf("%d values were checked and %d declined", checked, declined)
	}
}

func TestRowsAreWhereTheDistributedEnginePutsThem(t *testing.T) {
	nodes, s := testcluster.New(t, testcluster.Options{Weights: []int{2, 0, 5}}), newSampleTable(200)
	for _, node := range nodes.Members() {
		s.load(t, node)
		ask(t, node, "CREATE TABLE placed AS sample ENGINE = Memory")
	}
	for _, key := range []string{"c0", "c3", "c4", "c5", "c6", "c7", "c2 % 10", "toYYYYMM(c8)", "cityHash64(c11, c6)", "sipHash64(c13)", "xxHash32(c14)"} {
		r, err := Compile(key, s.columns, nodes.Weights)
		if err != nil {
			t.Fatal(err)
		}
		first := nodes.Members()[0]
		ask(t, first, fmt.Sprintf("CREATE OR REPLACE TABLE spread AS sample ENGINE = Distributed(%s, default, placed, %s)", testcluster.Name, key))
		ask(t, first, "INSERT INTO spread SETTINGS distributed_foreground_insert = 1 SELECT * FROM sample")
		want := make([][]string, len(nodes.Shards))
		for row := range s.rows {
			shard, known := r.Shard(s.literals(r, row)...)
			if !known {
				t.Fatalf("%s declines %q", key, s.literals(r, row))
			}
			want[shard] = append(want[shard], strconv.Itoa(row))
		}
		for shard, node := range nodes.Members() {
			if got := ask(t, node, "SELECT id FROM placed ORDER BY id"); !slices.Equal(got, want[shard]) {
				t.Errorf("%s: shard %d holds %v, and the router says %v", key, shard, got, want[shard])
			}
			ask(t, node, "TRUNCATE placed")
		}
	}
}

func TestDoubtfulLiteralsAreDeclined(t *testing.T) {
	for columnType, literals := range map[string][]string{
		"UInt8":          {"256", "-1", "1.0", "1e1", "010", "0x10", "NULL", "' 1'", "''", ""},
		"Int64":          {"9223372036854775808", "-0", "+1"},
		"String":         {"1", `'\x41'`, "'a' 'b'", "`a`", "x'41'"},
		"FixedString(2)": {"'abc'"},
		"Date":           {"'1969-12-31'", "'2200-01-01'", "'2024-02-30'", "'2024-1-1'", "'2024-01-01 00:00:00'", "19000"},
		"DateTime":       {"'2024-01-01 00:00:00'", "'1700000000'"},
		"UUID":           {"'{61f0c404-5cb3-11e7-907b-a6006ad3dba0}'", "'no'"},
	} {
		r, err := Compile("cityHash64(k)", []catalog.Column{{Name: "k", Type: columnType}}, []int{1, 1})
		if err != nil {
			t.Fatal(err)
		}
		for _, literal := range literals {
			if _, known := r.Shard(literal); known {
				t.Errorf("%s is routed as a %s", literal, columnType)
			}
		}
	}
}

func TestOtherKeysAreRefused(t *testing.T) {
	columns := []catalog.Column{{Name: "n", Type: "UInt32"}, {Name: "s", Type: "String"}, {Name: "f", Type: "Float64"}, {Name: "at", Type: "DateTime"}}
	for _, key := range []string{"", "rand()", "1", "s", "missing", "n + 1", "cityHash64(f)", "cityHash64()", "toYYYYMM(at)", "intHash64(s)", "n % -2", "modulo(n)"} {
		if _, err := Compile(key, columns, []int{1, 1}); err == nil {
			t.Errorf("%q compiles", key)
		}
	}
}

func FuzzRouter(f *testing.F) {
	f.Add("cityHash64(toString(k)) % 7", "UUID", "'61f0c404-5cb3-11e7-907b-a6006ad3dba0'")
	f.Add("intDiv(k, 10)", "Nullable(Int64)", syntax.QuoteString("42"))
	f.Fuzz(func(t *testing.T, key, columnType, literal string) {
		if r, err := Compile(key, []catalog.Column{{Name: "k", Type: columnType}}, []int{2, 0, 1}); err == nil {
			if shard, known := r.Shard(literal); known && shard != 0 && shard != 2 {
				t.Errorf("shard %d has no weight", shard)
			}
		}
	})
}
