//go:build !linux

package testenv

import "testing"

// Isolate skips the test, because only Linux has the namespaces that it needs.
func Isolate(t *testing.T, _, _ string, _ func(*testing.T), _ ...string) {
	t.Helper()
	Need(t, "needs Linux, for a private network, host name and folder")
}
