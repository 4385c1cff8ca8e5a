package faults_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"shardwise/internal/stagetest"
	"shardwise/internal/testcluster"
)

// patience is far past any fault, so a statement that takes longer hangs.
const patience = time.Minute

// Each read has one number to vary. Its rows have a total order if it ends in ORDER BY.
var reads = []string{
	"SELECT name FROM cities WHERE id > %d",
	"SELECT * FROM events WHERE id = 100 + %d",
	"SELECT kind, count(), sum(amount), uniqExact(person) FROM events WHERE amount > %d GROUP BY kind ORDER BY kind",
	"SELECT id, note FROM events WHERE amount > %d ORDER BY note LIMIT 20",
	"SELECT id, note FROM events WHERE amount != %d",
	"SELECT note, id FROM events WHERE amount != %d ORDER BY note",
	"SELECT c.name, sum(e.amount) FROM events e JOIN people p ON e.person = p.id JOIN cities c ON p.city = c.id WHERE e.amount > %d GROUP BY c.name ORDER BY c.name",
	"SELECT count(), sum(a.amount) FROM events a JOIN events b ON a.id = b.id WHERE b.amount > %d",
	"SELECT count(), sum(a.amount - b.id) FROM events a JOIN events b ON a.note = b.note WHERE b.amount > %d",
	"SELECT count() FROM people WHERE id NOT IN (SELECT person FROM events WHERE amount > 90 + %d)",
	"SELECT person, max(r) FROM (SELECT person, rank() OVER (PARTITION BY person ORDER BY note) AS r FROM events WHERE amount > %d) GROUP BY person ORDER BY person",
}

const variants = 3

type read struct {
	sql string
	// want has the reference's rows as each kind of door spells them.
	want [][]string
}

// load sends statements, and judges what comes back.
type load struct {
	t     *testing.T
	reads []read

	mu                       sync.Mutex
	whole, brokenOff, unsure int
	// entries has each insert, and whether it was acknowledged.
	entries map[int64]bool
}

func newLoad(t *testing.T, reference *testcluster.Node) *load {
	l := &load{t: t, entries: map[int64]bool{}}
	doors := []door{newHTTPDoor(reference.URL()), newNativeDoor(reference.NativeAddr())}
	for _, text := range reads {
		for variant := range variants {
			r := read{sql: fmt.Sprintf(text, variant)}
			for _, d := range doors {
				rows, _, err := d.query(t.Context(), r.sql)
				stagetest.Must(t, err)
				r.want = append(r.want, r.canonical(rows))
			}
			l.reads = append(l.reads, r)
		}
	}
	for _, d := range doors {
		d.close()
	}
	return l
}

func (r read) canonical(rows []string) []string {
	if !strings.Contains(r.sql, "ORDER BY") {
		slices.Sort(rows)
	}
	return rows
}

func (l *load) send(random *rand.Rand, doors []door, number int64) {
	ctx, cancel := context.WithTimeout(l.t.Context(), patience)
	defer cancel()
	kind := random.IntN(len(doors))
	if random.IntN(8) == 0 {
		l.write(ctx, doors[kind], number, random.IntN(2) == 0)
	} else {
		l.read(ctx, doors[kind], kind, l.reads[random.IntN(len(l.reads))])
	}
	if ctx.Err() != nil {
		l.t.Errorf("statement %d hung", number)
	}
}

func (l *load) read(ctx context.Context, d door, kind int, r read) {
	rows, begun, err := d.query(ctx, r.sql)
	right := err == nil && slices.Equal(r.canonical(rows), r.want[kind])
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case right:
		l.whole++
	case err == nil:
		l.t.Errorf("%T gave a wrong answer, of %d rows for %d, to %s", d, len(rows), len(r.want[kind]), r.sql)
	case begun:
		l.brokenOff++
	default:
		l.t.Errorf("%T failed before its first row, though each shard had a replica: %s: %v", d, r.sql, err)
	}
}

func (l *load) write(ctx context.Context, d door, entry int64, planned bool) {
	sql := fmt.Sprintf("INSERT INTO journal SELECT %d, 40000", entry)
	if planned {
		sql = fmt.Sprintf("INSERT INTO journal SELECT %d, count() FROM events WHERE person IN (SELECT id FROM people)", entry)
	}
	_, _, err := d.query(ctx, sql)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.entries[entry] = err == nil; err != nil {
		l.unsure++
	}
}

// checkJournal reads every node's own copy, since an insert goes to whichever node was its client's home.
func (l *load) checkJournal(nodes []*testcluster.Node) {
	copies := map[int64]int{}
	for _, node := range nodes {
		text, err := node.Query(l.t.Context(), "SELECT entry, events FROM "+database+".journal", nil)
		stagetest.Must(l.t, err)
		for line := range strings.Lines(text) {
			var entry, events int64
			if _, err := fmt.Sscan(line, &entry, &events); err != nil || events != 40000 {
				l.t.Errorf("the journal has a wrong row: %s", line)
			}
			copies[entry]++
		}
	}
	for entry, acknowledged := range l.entries {
		if copies[entry] > 1 || acknowledged && copies[entry] == 0 {
			l.t.Errorf("insert %d is stored %d times, and acknowledged: %v", entry, copies[entry], acknowledged)
		}
	}
	if l.unsure*2 > len(l.entries) || l.brokenOff*10 > l.whole {
		l.t.Errorf("too much failed for the rest to show anything: %v", l)
	}
}

func (l *load) String() string {
	return fmt.Sprintf("%d reads right, %d broken off with an error, %d inserts acknowledged, %d not",
		l.whole, l.brokenOff, len(l.entries)-l.unsure, l.unsure)
}
