// Package shardkey works out which shard holds the rows with a given sharding key.
// It is the only place where the proxy evaluates SQL, and it declines whatever it is not sure of.
package shardkey

import (
	"errors"
	"fmt"
	"slices"

	"shardwise/rewrite/catalog"
	"shardwise/rewrite/syntax"
)

// Router evaluates one table's sharding key. It is safe for concurrent use.
type Router struct {
	columns []string
	types   []dataType
	key     term
	// limits holds, for each shard, the sum of the weights up to and including its own.
	limits []uint64
}

// term is a compiled expression. Its eval gets the columns' values, and may decline.
type term struct {
	dataType
	eval func(row []value) (value, bool)
}

// Compile reads a key as the server prints it. The error says why the key cannot be evaluated here.
func Compile(key string, columns []catalog.Column, weights []int) (*Router, error) {
	r := &Router{}
	var total uint64
	for _, weight := range weights {
		total += uint64(weight)
		r.limits = append(r.limits, total)
	}
	if total == 0 {
		return nil, errors.New("no shard has a weight")
	}
	tree, err := syntax.ParseExpr(key)
	if err != nil {
		return nil, err
	}
	if r.key, err = r.compile(tree, columns); err != nil {
		return nil, err
	}
	if r.key.family != integer || len(r.columns) == 0 {
		return nil, fmt.Errorf("%s is not a whole number computed from columns", key)
	}
	return r, nil
}

// Columns lists the columns that the key reads, each once.
func (r *Router) Columns() []string { return r.columns }

// Shard returns the index of the shard for the rows in which each of Columns equals its literal,
// given as SQL. If it returns false, such rows may be on any shard.
func (r *Router) Shard(literals ...string) (shard int, known bool) {
	if len(literals) != len(r.columns) {
		return 0, false
	}
	row := make([]value, len(literals))
	for i, literal := range literals {
		if row[i], known = r.types[i].parse(literal); !known {
			return 0, false
		}
	}
	key, known := r.key.eval(row)
	if !known {
		return 0, false
	}
	// The Distributed engine widens a key of up to 32 bits to 32, and then drops the sign.
	if r.key.size <= 4 {
		key.number = uint64(uint32(key.number))
	}
	shard, _ = slices.BinarySearch(r.limits, key.number%r.limits[len(r.limits)-1]+1)
	return shard, true
}

func (r *Router) compile(tree syntax.Expr, columns []catalog.Column) (term, error) {
	switch node := tree.(type) {
	case *syntax.Ident:
		at := slices.IndexFunc(columns, func(c catalog.Column) bool { return len(node.Parts) == 1 && c.Name == node.Parts[0] })
		if at >= 0 {
			return r.column(columns[at])
		}
	case *syntax.Literal:
		if t, v, ok := constant(node.SQL); ok {
			return term{t, func([]value) (value, bool) { return v, true }}, nil
		}
	case *syntax.Call:
		return r.call(node, columns)
	}
	return term{}, errors.New("the key holds more than columns, calls, whole numbers and strings")
}

func (r *Router) column(c catalog.Column) (term, error) {
	t, ok := typeNamed(c.Type)
	if !ok {
		return term{}, fmt.Errorf("column %s has the type %s", c.Name, c.Type)
	}
	if !slices.Contains(r.columns, c.Name) {
		r.columns, r.types = append(r.columns, c.Name), append(r.types, t)
	}
	at := slices.Index(r.columns, c.Name)
	return term{t, func(row []value) (value, bool) { return row[at], true }}, nil
}

func (r *Router) call(node *syntax.Call, columns []catalog.Column) (result term, err error) {
	args := make([]term, len(node.Args))
	for i, arg := range node.Args {
		if args[i], err = r.compile(arg, columns); err != nil {
			return term{}, err
		}
	}
	if build := functions[node.Name]; build != nil && len(args) > 0 {
		result = build(args)
	}
	if result.eval == nil {
		return term{}, fmt.Errorf("the proxy does not evaluate this call of %s", node.Name)
	}
	return result, nil
}
