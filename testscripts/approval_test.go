package testscripts

import (
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

func init() {
	commands["approver"] = approver
	commands["held"] = held
}

// approver puts the public key that was just printed in place of KEY in a policy.
func approver(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 1, "approver POLICY")
	replace(ts, false, []string{args[0], "KEY", strings.TrimSpace(ts.ReadFile("stdout"))})
}

// held wants the last output to name a request, and sets $ID to it.
func held(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 0, "held")
	id := regexp.MustCompile(`ccp approval grant ([0-9a-f]+)`).FindStringSubmatch(ts.ReadFile("stdout"))
	if id == nil {
		ts.Fatalf("the output names no request")
	}
	ts.Setenv("ID", id[1])
}
