// Package exception is the one form of an error that a client may see.
package exception

import (
	"errors"
	"fmt"
)

// Error is a ClickHouse exception, raised by a node or by the proxy.
type Error struct {
	Code Code
	// Message is the text between "DB::Exception: " and the code's name.
	Message string
	// Name is the code's name, such as UNKNOWN_TABLE. It may be empty.
	Name string
	// Node names the node that raised the error, or is empty.
	Node string
}

// New returns an error that the proxy itself raises.
func New(code Code, message string) *Error {
	return &Error{Code: code, Message: message, Name: names[code]}
}

// CodeOf returns the code of the exception in err's chain, or 0.
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return 0
}

// Error spells the exception as a server does.
func (e *Error) Error() string {
	text := fmt.Sprintf("Code: %d. DB::Exception: ", e.Code)
	if e.Node != "" {
		text += "Received from " + e.Node + ". DB::Exception: "
	}
	text += e.Message
	if e.Name != "" {
		text += ". (" + e.Name + ")"
	}
	return text
}
