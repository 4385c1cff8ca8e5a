package plan

import (
	"fmt"

	"shardwise/rewrite/catalog"
)

// Env is what the operators of one query share: its columns, its shared subplans, and the way to ask for types.
type Env struct {
	Catalog *catalog.Catalog
	// Describe returns the types of a SELECT's columns, as the server sees them.
	Describe func(sql string) ([]Type, error)

	columns []columnInfo
	shared  map[int]Subplan
	types   map[string]Type
	assumed []Assumption
}

type columnInfo struct {
	name string
	// typ is empty until it is asked for, and then follows from def.
	typ Type
	def Expr
}

// Subplan is what Shared operators read.
type Subplan struct {
	Name string
	Plan Node
	// Once is true if two runs might differ and the query must see one result.
	Once bool
}

// NewEnv returns an Env with no columns.
func NewEnv(cat *catalog.Catalog, describe func(sql string) ([]Type, error)) *Env {
	return &Env{
		Catalog: cat, Describe: describe,
		columns: make([]columnInfo, 1), shared: map[int]Subplan{}, types: map[string]Type{},
	}
}

func (env *Env) add(info columnInfo) Col {
	env.columns = append(env.columns, info)
	return Col(len(env.columns) - 1)
}

// NewColumn makes a column of a known type.
func (env *Env) NewColumn(name string, t Type) Col { return env.add(columnInfo{name: name, typ: t}) }

// Define makes a column for an expression.
func (env *Env) Define(e Expr) Item {
	name := "expr"
	switch e := Underlying(e).(type) {
	case Col:
		name = env.Name(e)
	case *Call:
		name = e.Name
	}
	return Item{env.add(columnInfo{name: name, def: e}), e}
}

// Twin makes a column like another.
func (env *Env) Twin(col Col) Col { return env.Define(col).Col }

// Name returns a column's label, which is only for people.
func (env *Env) Name(col Col) string { return env.columns[col].name }

// SetName labels a column.
func (env *Env) SetName(col Col, name string) { env.columns[col].name = name }

// Copy returns a plan like n with columns of its own, and the way from n's columns to them.
func (env *Env) Copy(n Node) (Node, func(Col) Col) {
	outer, twins := Outer(n), map[Col]Col{}
	rename := func(col Col) Col {
		if outer.Has(col) {
			return col
		}
		if twins[col] == 0 {
			twins[col] = env.Twin(col)
		}
		return twins[col]
	}
	return Rename(n, rename), rename
}

// Share registers a subplan and returns its id.
func (env *Env) Share(sub Subplan) int {
	id := len(env.shared) + 1
	env.shared[id] = sub
	return id
}

// Shared returns a registered subplan. Those that it reads itself have lower ids.
func (env *Env) Shared(id int) Subplan { return env.shared[id] }

// Read returns a new reader of some of a subplan's columns.
func (env *Env) Read(id int, source []Col) *Shared {
	return &Shared{ID: id, Cols: Map(source, env.Twin), Source: source}
}

// Inline returns a private copy of what a reader reads.
func (env *Env) Inline(reader *Shared) Node {
	copied, rename := env.Copy(env.Shared(reader.ID).Plan)
	items := make([]Item, len(reader.Cols))
	for i, col := range reader.Cols {
		items[i] = Item{col, rename(reader.Source[i])}
	}
	return &Project{Input: copied, Items: items}
}

// WalkShared is Walk that also visits each shared subplan, once.
func (env *Env) WalkShared(root Node, visit func(Node)) {
	seen := map[int]bool{}
	var walk func(Node)
	walk = func(n Node) {
		if reader, ok := n.(*Shared); ok && !seen[reader.ID] {
			seen[reader.ID] = true
			Walk(env.Shared(reader.ID).Plan, walk)
		}
		visit(n)
	}
	Walk(root, walk)
}

// Unsupported says why a query cannot be planned. It is fenced instead.
type Unsupported struct{ Reason string }

func (u *Unsupported) Error() string { return u.Reason }

// failure carries an error up through the planner's recursion to Catch.
type failure struct{ err error }

// Fail abandons planning.
func Fail(err error) { panic(failure{err}) }

// Refuse abandons planning with an Unsupported error.
func Refuse(format string, args ...string) {
	Fail(&Unsupported{fmt.Sprintf(format, Map(args, func(s string) any { return s })...)})
}

// Catch runs f and returns the error of a Fail within it.
func Catch(f func()) (err error) {
	defer func() {
		if r := recover(); r != nil {
			failed, ok := r.(failure)
			if !ok {
				panic(r)
			}
			err = failed.err
		}
	}()
	f()
	return nil
}
