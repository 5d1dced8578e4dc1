package testscripts

import (
	"os"
	"os/signal"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// atTime returns a program that takes an RFC 3339 time as its first argument, and then runs
// main with a clock that starts at that time. Stories have ccp-at and ccpd-at.
//
// The clock is that of testing/synctest, which stands still while any input is awaited.
// So it suits commands that never sleep while they have a connection open.
func atTime(main func()) func() {
	return func() {
		start, err := time.Parse(time.RFC3339, os.Args[1])
		if err != nil {
			panic(err)
		}
		args := slices.Delete(os.Args, 1, 2)
		os.Args = args[:1] // testing.Main parses flags

		// The runtime's signal goroutines start at first use, and must do so on the real clock.
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
		signal.Reset()

		run := func(*testing.T) {
			time.Sleep(time.Until(start)) // it sets the clock, and takes no time
			os.Args = args
			main() // it exits
		}
		matchAll := func(_, _ string) (bool, error) { return true, nil }
		tests := []testing.InternalTest{{Name: "main", F: func(t *testing.T) { synctest.Test(t, run) }}}
		testing.Main(matchAll, tests, nil, nil)
	}
}
