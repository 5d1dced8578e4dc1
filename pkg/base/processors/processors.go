// Package processors sets how many processors run Go code. It imports little, so that a
// program can use it early in its start-up.
package processors

import (
	"runtime"
	"sync/atomic"
)

var onOne atomic.Bool

// UseOne suits a command that waits on the disk and the network in turn, where a second
// processor would only be woken and spin.
func UseOne() {
	onOne.Store(true)
	runtime.GOMAXPROCS(1)
}

// UseAll undoes [UseOne], for work that turns out to be large.
func UseAll() {
	if onOne.Swap(false) {
		runtime.SetDefaultGOMAXPROCS()
	}
}
