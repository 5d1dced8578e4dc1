package testenv

import (
	"net"
	"time"
)

// waitLimit is long so that a busy machine fails no test. A test that passes never reaches it.
const waitLimit = time.Minute

// A Failer ends a test. Both *testing.T and *testscript.TestScript are one.
type Failer interface {
	Fatalf(format string, args ...any)
}

// WaitFor returns as soon as done reports true, and fails the test if that takes
// over a minute. what completes the sentence "timed out waiting for".
func WaitFor(t Failer, what string, done func() bool) {
	for deadline := time.Now().Add(waitLimit); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

// WaitForListener returns once a TCP address accepts connections.
func WaitForListener(t Failer, address string) {
	WaitFor(t, "a server to listen on "+address, func() bool {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return false
		}
		_ = conn.Close()
		return true
	})
}
