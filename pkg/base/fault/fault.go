// Package fault gives an error the exit code that it causes and the remedies that go with it.
package fault

import (
	"errors"
	"fmt"
	"slices"
)

// A Code is an exit code. The numbers are a public interface.
type Code int

// The exit codes of ccp and ccpd.
const (
	OK          Code = 0 // done; compliant
	Failed      Code = 1 // any other failure
	Usage       Code = 2 // bad usage or input; nothing changed, no code spent
	Drifted     Code = 3 // drifted; a check found a fault
	Unknown     Code = 4 // verdict unknown
	Unreachable Code = 5 // service unreachable; safe to run again
	Spent       Code = 6 // the code or invite is spent, expired or of unknown fate
	Refused     Code = 7 // refused on trust
)

// An Error is a cause, its exit code and the next steps.
type Error struct {
	code     Code
	err      error
	remedies []Remedy
}

// Errorf returns an error with exit code c. It overrides the code of an error
// wrapped with %w, and keeps that error's hints.
func (c Code) Errorf(format string, args ...any) *Error {
	return c.Wrap(fmt.Errorf(format, args...))
}

// Wrap gives err, which must not be nil, the exit code c.
func (c Code) Wrap(err error) *Error { return &Error{code: c, err: err} }

// Fix returns a copy of e with more remedies.
func (e *Error) Fix(remedies ...Remedy) *Error {
	return &Error{e.code, e.err, slices.Concat(e.remedies, remedies)}
}

// Hint returns a copy of e with one more step for a person to take.
func (e *Error) Hint(format string, args ...any) *Error { return e.Fix(Manual(format, args...)) }

func (e *Error) Error() string { return e.err.Error() }
func (e *Error) Unwrap() error { return e.err }

// CodeOf returns the outermost code in err's chain, or Failed if it has none.
func CodeOf(err error) Code {
	if err == nil {
		return OK
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return e.code
	}
	return Failed
}
