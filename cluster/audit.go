package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"shardwise/rewrite/catalog"
)

// A view is compared with its table in full once. If it counts its rows, it then stays in use for as long
// as both tables only grow, by inserts and merges, and a checksum of each part says that they grew alike.
// Any other change needs another comparison.

const (
	notUsed    = "the view is not used: "
	notChecked = "it has not been checked against its table yet"
)

var errChanged = errors.New("it has not been checked since its table changed")

// audit is the latest word on one definition of a view.
type audit struct {
	identity uint64
	problem  string
}

// certificate is the result of comparing a view with its table on one node, and the parts that it covers.
type certificate struct {
	identity       uint64
	source, target partSet
	// fault is nil if they agree.
	fault error
	// took is how long the comparison, which ended at, took.
	at   time.Time
	took time.Duration
	// vouched is when the certificate last stood.
	vouched time.Time
}

func (r *rollup) summary(latest audit) catalog.Summary {
	if latest.identity != r.identity {
		latest.problem = notChecked
	}
	return catalog.Summary{View: r.view, Target: r.target, Query: r.query, Unusable: cmp.Or(r.unfit, latest.problem)}
}

func (c *Cluster) recordAudit(r *rollup, fault error) {
	result := audit{identity: r.identity}
	if fault != nil {
		result.problem = fault.Error()
	}
	c.learn(func(k *knowledge) bool {
		old := k.audits[r.view]
		k.audits[r.view] = result
		return result != old
	})
}

// audit checks a view against the parts as they were last listed.
func (c *Cluster) audit(ctx context.Context, r *rollup, urgent bool) {
	nodes := slices.DeleteFunc(c.reachable(), func(n *Node) bool { return !current(n) || r.targets[n] == catalog.Name{} })
	if r.unfit != "" || !c.covers(nodes) {
		return
	}
	faults := make([]error, len(nodes))
	each(nodes, func(i int, n *Node) { faults[i] = n.audit(ctx, r, urgent) })
	if ctx.Err() == nil {
		c.recordAudit(r, cmp.Or(faults...))
	}
}

func (n *Node) audit(ctx context.Context, r *rollup, urgent bool) error {
	parts := listing{}
	for _, table := range []catalog.Name{r.source, r.targets[n]} {
		set, listed := n.knownParts(table)
		if parts[table] = set; !listed {
			return errors.New(notChecked)
		}
	}
	fault, last := n.vouch(ctx, r, parts), n.certificate(r)
	age := time.Since(last.at)
	// An insert reaches a table and its view one after the other, so a difference must last before it costs a comparison.
	due := age > restFactor*last.took && time.Since(last.vouched) > 2*n.cfg.Catalog.Interval
	if errors.Is(fault, errChanged) && (urgent || due) || age > max(maxAge, restFactor*last.took) {
		return n.compare(ctx, r)
	}
	return fault
}

// vouch says whether a view agrees with its table, without comparing them.
func (n *Node) vouch(ctx context.Context, r *rollup, parts listing) error {
	last, source, target := n.certificate(r), parts[r.source], parts[r.targets[n]]
	switch {
	case last.at.IsZero():
		return errChanged
	case last.source.version == source.version && last.target.version == target.version:
		return last.fault
	case last.fault != nil || r.counter == "" || !source.grewFrom(last.source) || !target.grewFrom(last.target):
		return errChanged
	}
	if same, err := n.sameChecksums(ctx, r, source, target); err != nil || !same {
		return errChanged
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.certificates[r.view].at.Equal(last.at) {
		last.source, last.target, last.vouched = source, target, time.Now()
		n.certificates[r.view] = last
	}
	return nil
}

func (n *Node) certificate(r *rollup) certificate {
	n.mu.Lock()
	defer n.mu.Unlock()
	if last := n.certificates[r.view]; last.identity == r.identity {
		return last
	}
	return certificate{}
}

func (n *Node) sameChecksums(ctx context.Context, r *rollup, source, target partSet) (bool, error) {
	overSource, overTarget := r.checksums(n)
	expected, err := n.answer(ctx, overSource, source)
	if err != nil {
		return false, err
	}
	found, err := n.answer(ctx, overTarget, target)
	return expected.sum == found.sum, err
}

// compare reads both tables, and keeps a certificate.
func (n *Node) compare(ctx context.Context, r *rollup) error {
	start, stored := time.Now(), r.targets[n]
	before, err := n.listings.do(ctx, r.source, stored)
	if err != nil {
		return err
	}
	result := certificate{identity: r.identity, source: before[r.source], target: before[stored]}
	var differing uint64
	same := true
	if r.counter != "" {
		// This also fills the ledgers, so that later checks read new parts alone.
		same, err = n.sameChecksums(ctx, r, result.source, result.target)
	}
	if r.aggregates {
		// Where the checksums cannot be computed, the certificate holds until the next change.
		same, err = true, n.query(ctx, scan, r.comparison(stored), into(&differing))
	}
	after, unlisted := n.listings.do(ctx, r.source, stored)
	switch {
	case err != nil || unlisted != nil:
		result.fault = fmt.Errorf("it cannot be checked: %w", cmp.Or(err, unlisted))
		// No parts have this version, so the comparison is made again after a rest.
		result.source.version++
		result.took = n.cfg.Catalog.Interval
	case !same || differing > 0:
		result.fault = fmt.Errorf("it disagrees with %s on shard %d", r.source, n.Shard+1)
	case !after[r.source].grewFrom(result.source) || !after[stored].grewFrom(result.target):
		result.fault = errChanged
	}
	result.at, result.took = time.Now(), max(result.took, time.Since(start))
	n.mu.Lock()
	defer n.mu.Unlock()
	n.certificates[r.view] = result
	return result.fault
}

// rollupCheck is checkFor a view.
func (c *Cluster) rollupCheck(cat *catalog.Catalog, r *rollup) (check, []catalog.Name) {
	usable, assumed := r.summary(audit{identity: r.identity}), false
	for _, table := range cat.Tables {
		assumed = assumed || slices.Contains(table.Summaries, usable)
	}
	if r.unfit != "" || !assumed {
		return nil, nil
	}
	tables := []catalog.Name{r.source}
	for _, target := range r.targets {
		tables = append(tables, target)
	}
	return func(ctx context.Context, n *Node, parts listing) bool {
		fault := errChanged
		overSource, _ := r.checksums(n)
		if _, unread := n.ledger(overSource).total(parts[r.source]); r.targets[n] != (catalog.Name{}) && (unread <= confirmRows || r.counter == "") {
			fault = n.vouch(ctx, r, parts)
		}
		if fault != nil && ctx.Err() == nil {
			c.recordAudit(r, fault)
			c.pollDue.raise()
		}
		return fault == nil
	}, tables
}
