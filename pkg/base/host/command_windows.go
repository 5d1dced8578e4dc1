package host

import "os/exec"

// groupChildren keeps the default on Windows, which ends the child alone.
func groupChildren(*exec.Cmd) {}
