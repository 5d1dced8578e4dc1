package testenv

import (
	"bytes"
	"fmt"
	"os/exec"
	"testing"
)

// A Fault is what goes wrong for a process in the middle of its work.
type Fault string

const (
	// Kill ends the process with SIGKILL just before a step.
	Kill Fault = "kill"
	// DiskFull fails a step, and every later one that needs space, with ENOSPC.
	DiskFull Fault = "disk-full"
)

// An Outcome is how a process ended under a fault.
type Outcome struct {
	Injected bool   // false if it ended before the step
	Code     int    // its exit code, or -1 if it was killed
	Output   string // standard output and error together
}

// An Injector runs a command, which has no Stdout or Stderr, under a fault.
type Injector func(*exec.Cmd) Outcome

// EveryStep runs try as a subtest for step 1, 2, 3... until the command ends
// without reaching the step. A step is a system call that changes a file or
// folder, in any thread of the process but not in its children. Each try sets up
// afresh, calls inject once, and checks what is left.
//
//	testenv.EveryStep(t, testenv.Kill, func(t *testing.T, inject testenv.Injector) {
//		inject(command(t, home))
//		// Nothing is lost, and a second run finishes.
//	})
func EveryStep(t *testing.T, fault Fault, try func(*testing.T, Injector)) {
	t.Helper()
	EveryNthStep(t, fault, 1, try)
}

// EveryNthStep is [EveryStep] for steps 1, 1+n, 1+2n..., where there are hundreds.
func EveryNthStep(t *testing.T, fault Fault, n int, try func(*testing.T, Injector)) {
	t.Helper()
	for step, injected := 1, true; injected; step += n {
		injected = false
		passed := t.Run(fmt.Sprintf("%s-%d", fault, step), func(t *testing.T) {
			try(t, func(cmd *exec.Cmd) Outcome {
				var out bytes.Buffer
				cmd.Stdout, cmd.Stderr = &out, &out
				var code int
				injected, code = trace(t, cmd, fault, step)
				if !injected && step == 1 {
					t.Fatalf("the command changed no file:\n%s", &out)
				}
				return Outcome{Injected: injected, Code: code, Output: out.String()}
			})
		})
		if !passed {
			return
		}
	}
}
