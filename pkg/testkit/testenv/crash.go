package testenv

import (
	"bytes"
	"fmt"
	"os/exec"
	"testing"
)

// A Fault is what strikes a process in the middle of its work.
type Fault string

const (
	// Kill ends the process with SIGKILL just before a step.
	Kill Fault = "kill"
	// DiskFull fails a step, and every later one that needs space, with ENOSPC.
	DiskFull Fault = "disk-full"
)

// An Outcome is how a struck process ended.
type Outcome struct {
	Struck bool   // false if it ended before the step
	Code   int    // its exit code, or -1 if it was killed
	Output string // standard output and error together
}

// A Strike runs a command, which has no Stdout or Stderr, under a fault.
type Strike func(*exec.Cmd) Outcome

// EveryStep runs try as a subtest for step 1, 2, 3... until the command ends
// without reaching the step. A step is a system call that changes a file or
// folder, in any thread of the process but not in its children. Each try sets up
// afresh, calls strike once, and checks what is left.
//
//	testenv.EveryStep(t, testenv.Kill, func(t *testing.T, strike testenv.Strike) {
//		strike(command(t, home))
//		// Nothing is lost, and a second run finishes.
//	})
func EveryStep(t *testing.T, fault Fault, try func(*testing.T, Strike)) {
	t.Helper()
	EveryNthStep(t, fault, 1, try)
}

// EveryNthStep is [EveryStep] for steps 1, 1+n, 1+2n..., where there are hundreds.
func EveryNthStep(t *testing.T, fault Fault, n int, try func(*testing.T, Strike)) {
	t.Helper()
	for step, struck := 1, true; struck; step += n {
		struck = false
		passed := t.Run(fmt.Sprintf("%s-%d", fault, step), func(t *testing.T) {
			try(t, func(cmd *exec.Cmd) Outcome {
				var out bytes.Buffer
				cmd.Stdout, cmd.Stderr = &out, &out
				var code int
				struck, code = trace(t, cmd, fault, step)
				if !struck && step == 1 {
					t.Fatalf("the command changed no file:\n%s", &out)
				}
				return Outcome{Struck: struck, Code: code, Output: out.String()}
			})
		})
		if !passed {
			return
		}
	}
}
