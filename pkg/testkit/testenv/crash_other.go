//go:build !(linux && amd64)

package testenv

import (
	"os/exec"
	"testing"
)

func trace(t testing.TB, _ *exec.Cmd, _ Fault, _ int) (injected bool, code int) {
	Need(t, "injecting a fault at a system call needs Linux on amd64")
	return false, 0
}
