//go:build !unix

package gate

import "io"

// Tune changes nothing where standard input cannot be polled.
func Tune(stdin io.Reader) (in io.Reader, undo func()) { return stdin, func() {} }
