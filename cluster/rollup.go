package cluster

import (
	"context"

	"shardwise/rewrite/catalog"
)

const notChecked = "it has not been checked against its table"

// rollup is a materialized view that the configuration names.
type rollup struct {
	view, source catalog.Name
	targets      map[*Node]catalog.Name
}

type audit struct{}

func (a *arranger) addRollup(view catalog.Name) {
	a.advise(view, "the view is not used: %s", notChecked)
}

func (r *rollup) summary(audit) catalog.Summary {
	return catalog.Summary{View: r.view, Unusable: notChecked}
}

func (c *Cluster) audit(context.Context, *rollup, bool) {}

func (c *Cluster) rollupCheck(*snapshot, *catalog.Catalog, *rollup) (check, []catalog.Name) {
	return nil, nil
}
