//go:build unix

package host

import (
	"os/exec"
	"syscall"
)

// groupChildren makes a cancellation reach what the child has started, since
// many programs are launchers for another.
func groupChildren(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
