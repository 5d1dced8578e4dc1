//go:build !(linux && amd64)

package testenv

import (
	"os/exec"
	"testing"
)

func trace(t testing.TB, _ *exec.Cmd, _ Fault, _ int) (struck bool, code int) {
	Need(t, "striking a process at a system call needs Linux on amd64")
	return false, 0
}
