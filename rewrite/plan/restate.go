package plan

// Restate writes e in terms of the known items' columns. It fails if e reads anything
// else, or calls a function that is not known to give one result for one input.
func Restate(e Expr, known []Item) (Expr, bool) {
	ok := true
	restated := Replace(e, func(part Expr) Expr {
		for _, item := range known {
			if Equal(item.Expr, part) {
				return item.Col
			}
		}
		if Constant(part) {
			return part
		}
		switch part := part.(type) {
		case Col, *Subquery:
			ok = false
		case *Call:
			ok = ok && FactsOf(part.Name)&(Strict|Total) != 0
		}
		return nil
	})
	return restated, ok && !Volatile(e)
}

// ItemsOf returns the definitions of n's columns in terms of what is beneath its projection, if it is one.
func ItemsOf(n Node, cols ...Col) []Item {
	var defs map[Col]Expr
	if project, ok := n.(*Project); ok {
		defs = Definitions(project.Items)
	}
	return Map(cols, func(col Col) Item { return Item{col, Substitute(col, defs)} })
}

// UsedOutside returns the columns that a plan's operators read, apart from what part does inside itself.
func UsedOutside(root, part Node) (used ColSet) {
	Walk(Swap(root, part, &OneRow{}), func(n Node) {
		used = used.Union(Uses(n))
		for _, sub := range Subqueries(n) {
			used = used.Union(SetOf(sub.Cols...))
		}
	})
	return used
}
