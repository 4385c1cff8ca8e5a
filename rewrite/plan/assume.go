package plan

import "slices"

// Assumption reports whether a plan still holds, given the SQL that each literal has in a later query.
type Assumption func(value func(*Const) string) bool

// Assume records that the plan holds only for values of the literals that pass the test, which gets their SQL.
// It is weaker than Pin, so the plan serves more queries. The test must keep nothing of the Env.
func (env *Env) Assume(test func(values ...string) bool, literals ...*Const) {
	if slices.ContainsFunc(literals, func(literal *Const) bool { return literal.Slot != 0 }) {
		env.assumed = append(env.assumed, func(value func(*Const) string) bool { return test(Map(literals, value)...) })
	}
}

// Assumptions returns what must be checked before the plan is used for other literals.
func (env *Env) Assumptions() []Assumption { return slices.Clone(env.assumed) }

// Pin records that the plan holds only for this value of a literal.
func (env *Env) Pin(literal *Const) {
	env.Assume(func(values ...string) bool { return values[0] == literal.SQL }, literal)
}
