package main

import (
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
)

// tune suits the runtime to a process that mostly lives for a few milliseconds.
func tune(args []string) {
	command := strings.Join(args[:min(len(args), 1)], "")
	// The first collection waits for a heap of 16 MB, which few commands reach.
	switch usual := debug.SetGCPercent(400); {
	case usual != 100: // the user's GOGC
		debug.SetGCPercent(usual)
	case command != "attest": // which keeps nearly all that it allocates
		// From then on the usual pace bounds the memory that a large config takes.
		runtime.AddCleanup(new([32]byte), func(int) { debug.SetGCPercent(usual) }, 0)
	}
	// These wait on the disk and the network in turn, so a second processor would
	// only be woken and spin.
	if slices.Contains([]string{"install", "mcp", "site"}, command) {
		runtime.GOMAXPROCS(1)
	}
}
