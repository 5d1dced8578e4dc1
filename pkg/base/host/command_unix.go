//go:build unix

package host

import (
	"os/exec"
	"syscall"
)

// adapt makes a cancellation reach what the child has started, since
// many programs are launchers for another.
func adapt(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return nil
}

// OwnConsole does nothing, as only Windows has consoles.
func OwnConsole(*exec.Cmd) {}
