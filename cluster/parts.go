package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"shardwise/rewrite/catalog"
	"shardwise/rewrite/syntax"
)

// part is an active data part. Its rows never change, so what is learnt of them stays true.
type part struct {
	name string
	// content covers the part's name and files, and the patches that apply on top of them.
	content uint64
	rows    uint64
}

// partSet is one table's parts on one node.
type partSet struct {
	parts []part
	// rows includes deleted ones, which only exist if masked is set.
	rows   uint64
	masked bool
	// patched is true if lightweight updates wait to be merged.
	patched bool
	// version changes whenever the parts do.
	version uint64
}

// listing has an entry for each table that was asked for.
type listing map[catalog.Name]partSet

// patchPrefix starts the names of the parts in which lightweight updates wait to be merged.
const patchPrefix = "patch-"

// listParts asks the node, and remembers the answer.
func (n *Node) listParts(ctx context.Context, tables map[catalog.Name]bool) (listing, error) {
	found, patches := make(listing, len(tables)), map[catalog.Name]uint64{}
	for table := range tables {
		found[table] = partSet{}
	}
	var (
		table  catalog.Name
		p      part
		hash   string
		masked uint8
	)
	sql := "SELECT database, table, name, hash_of_all_files, rows, has_lightweight_delete FROM system.parts WHERE active AND " + tableFilter("table", tables)
	err := n.query(ctx, confirmation, sql, eachRow(func() {
		set, wanted := found[table]
		if !wanted {
			return
		}
		p.content = xxhash.Sum64String(p.name + hash)
		set.version += p.content
		if strings.HasPrefix(p.name, patchPrefix) {
			patches[table] += p.content
			set.masked, set.patched = true, true
		} else if p.rows > 0 {
			set.parts, set.rows, set.masked = append(set.parts, p), set.rows+p.rows, set.masked || masked != 0
		}
		found[table] = set
	}, &table.Database, &table.Table, &p.name, &hash, &p.rows, &masked))
	if err != nil {
		return nil, err
	}
	for table, patch := range patches {
		for i := range found[table].parts {
			found[table].parts[i].content += patch
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	maps.Copy(n.parts, found)
	return found, nil
}

// knownParts returns a table's parts as they were last listed.
func (n *Node) knownParts(table catalog.Name) (partSet, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	set, listed := n.parts[table]
	return set, listed
}

// forgetAllBut drops what is known of tables and claims that a layout no longer has.
func (n *Node) forgetAllBut(l *layout) {
	asked := map[question]bool{}
	for _, e := range l.entries {
		if e.claim != (claim{}) {
			asked[e.claim.question(n, l.weights)] = true
		}
	}
	for _, r := range l.rollups {
		source, target := r.checksums(n)
		asked[source], asked[target] = true, true
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	maps.DeleteFunc(n.parts, func(table catalog.Name, _ partSet) bool { return l.entries[table] == nil })
	maps.DeleteFunc(n.ledgers, func(q question, _ *ledger) bool { return !asked[q] })
}

// question asks for the sum of an expression over a table's rows.
type question struct {
	table catalog.Name
	value string
	// with, if set, defines aliases for the value.
	with string
	// basis spells the columns that the value depends on.
	basis string
}

// tally is a question's answer for some rows. The sum wraps around.
type tally struct {
	rows, sum uint64
}

func (t tally) plus(other tally) tally { return tally{t.rows + other.rows, t.sum + other.sum} }

// ledger keeps a question's answer for each part, so that only new parts are read.
type ledger struct {
	scanning gate
	tallies  atomic.Pointer[map[uint64]tally]
}

func (n *Node) ledger(q question) *ledger {
	n.mu.Lock()
	defer n.mu.Unlock()
	l := n.ledgers[q]
	if l == nil {
		l = &ledger{scanning: newGate()}
		l.tallies.Store(&map[uint64]tally{})
		n.ledgers[q] = l
	}
	return l
}

// total adds up the parts that have been read, and counts the rows of the others.
func (l *ledger) total(set partSet) (known tally, unread uint64) {
	tallies := *l.tallies.Load()
	for _, p := range set.parts {
		if t, read := tallies[p.content]; read {
			known = known.plus(t)
		} else {
			unread += p.rows
		}
	}
	return known, unread
}

var (
	errOvertaken = errors.New("the table's parts changed while they were read")
	errHidden    = errors.New("the service account does not see every row: is it under a row policy?")
)

// answer returns a question's tally for a table's rows as they were when it was listed, or later.
func (n *Node) answer(ctx context.Context, q question, set partSet) (tally, error) {
	l := n.ledger(q)
	if total, unread := l.total(set); unread == 0 {
		return total, nil
	}
	if err := l.scanning.enter(ctx); err != nil {
		return tally{}, err
	}
	defer l.scanning.leave()
	const tries = 3
	for try := 1; ; try++ {
		if total, unread := l.total(set); unread == 0 {
			return total, nil
		}
		total, after, err := n.scanNewParts(ctx, q, l, set)
		if !errors.Is(err, errOvertaken) || try == tries {
			return total, err
		}
		set = after
	}
}

// scanNewParts reads every part that the ledger lacks. It fails with errOvertaken if a
// listed part went away meanwhile, but keeps what it learnt of the others.
func (n *Node) scanNewParts(ctx context.Context, q question, l *ledger, before partSet) (tally, partSet, error) {
	old, listed := *l.tallies.Load(), map[string]part{}
	var unread []string
	for _, p := range before.parts {
		listed[p.name] = p
		if _, read := old[p.content]; !read {
			unread = append(unread, p.name)
		}
	}
	type finding struct {
		tally
		stored uint64
	}
	var name string
	var row finding
	findings := map[string]finding{}
	sql := fmt.Sprintf("SELECT toString(_part), count(), countIf(_row_exists), sumIf(toUInt64(%s), _row_exists) FROM %s WHERE _part IN %s GROUP BY _part",
		q.value, syntax.QuoteName(q.table), stringList(unread))
	if q.with != "" {
		sql = "WITH " + q.with + " " + sql
	}
	err := n.query(ctx, proof, sql, eachRow(func() { findings[name] = row }, &name, &row.stored, &row.rows, &row.sum))
	if err != nil {
		return tally{}, partSet{}, err
	}
	// The scan knows parts only by name. One that is listed alike before and after is the one that it read.
	relisted, err := n.listings.do(ctx, q.table)
	if err != nil {
		return tally{}, partSet{}, err
	}
	after, tallies := relisted[q.table], map[uint64]tally{}
	for _, p := range slices.Concat(before.parts, after.parts) {
		if t, read := old[p.content]; read {
			tallies[p.content] = t
		}
	}
	for _, p := range after.parts {
		if _, read := tallies[p.content]; !read && listed[p.name] == p {
			if findings[p.name].stored != p.rows {
				return tally{}, after, errHidden
			}
			tallies[p.content] = findings[p.name].tally
		}
	}
	l.tallies.Store(&tallies)
	if total, unread := l.total(before); unread == 0 {
		return total, after, nil
	}
	return tally{}, after, errOvertaken
}
