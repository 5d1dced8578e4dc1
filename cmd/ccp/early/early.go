// Package early suits the scheduler to a process that mostly lives for a few milliseconds.
//
// It does so while it is initialised, and imports little so that this comes before the libraries'
// own start-up, which is a third of a short command.
package early

import (
	"os"

	"ccp/pkg/base/processors"
)

func init() {
	if len(os.Args) < 2 {
		return
	}
	switch os.Args[1] {
	case "gate": // It lives long, and each call waits for it.
		return
	case "install", "mcp", "site", "enroll", "sync", "attest", "uninstall":
		processors.UseOne()
	}
	relaxTimers()
}
