//go:build !linux && !darwin && !windows

package site

import "io"

// discardTypeAhead does nothing here. A confirmation still holds the plan's digest.
func discardTypeAhead(io.Reader) {}
