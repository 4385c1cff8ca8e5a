package proxy

import (
	"context"
	"errors"
	"fmt"

	"shardwise/internal/exception"
)

// relayedError is a failure that the client has been told of already.
type relayedError struct{ code exception.Code }

func (e *relayedError) Error() string { return fmt.Sprintf("Code: %d", e.code) }

// unsentError is the loss of a node at a point where the statement has had no effect, so that another may be tried.
type unsentError struct{ error }

func (e *unsentError) Unwrap() error { return e.error }

func isUnsent(err error) bool {
	_, unsent := errors.AsType[*unsentError](err)
	return unsent
}

var errCancelled = exception.New(exception.QueryWasCancelled, "Query was cancelled")

// exceptionOf returns an error as a client may see it.
func exceptionOf(err error) *exception.Error {
	if raised, ok := errors.AsType[*exception.Error](err); ok {
		return raised
	}
	if errors.Is(err, context.Canceled) {
		return errCancelled
	}
	return exception.New(exception.NetworkError, err.Error())
}

// loggable spells an error for the log and the console. Most messages quote the
// statement, and so perhaps a password: only those about nodes and limits are kept.
func loggable(err error) string {
	if relayed, ok := errors.AsType[*relayedError](err); ok {
		return relayed.Error()
	}
	switch raised := exceptionOf(err); raised.Code {
	case exception.NetworkError, exception.AllConnectionTriesFail, exception.TimeoutExceeded,
		exception.TooManyQueries, exception.QuotaExceeded, exception.Aborted, exception.QueryWasCancelled:
		return raised.Error()
	default:
		return fmt.Sprintf("Code: %d. %s", raised.Code, raised.Name)
	}
}
