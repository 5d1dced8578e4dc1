package main

import (
	"runtime"
	"runtime/debug"
	"strings"
)

// tuneCollector suits the garbage collector to a process that mostly lives for a few milliseconds.
func tuneCollector(args []string) {
	command := strings.Join(args[:min(len(args), 1)], "")
	// The first collection waits for a heap of 16 MB, which few commands reach.
	usual := debug.SetGCPercent(400)
	switch {
	case usual != 100: // The user has set GOGC.
		debug.SetGCPercent(usual)
	case command != "attest": // Attest keeps nearly all that it allocates, so collecting gains little.
		// After the first collection, the usual pace bounds the memory that a large config takes.
		runtime.AddCleanup(new([32]byte), func(int) { debug.SetGCPercent(usual) }, 0)
	}
}
