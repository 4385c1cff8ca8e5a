// Package syntax reads SQL text: its tokens, its kind, its shape and its tree.
package syntax

// Statement is what the tokens alone say about a statement.
type Statement struct {
	Text string
}
