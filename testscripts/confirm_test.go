package testscripts

import (
	"regexp"

	"github.com/rogpeppe/go-internal/testscript"
)

func init() { commands["confirmation-id"] = confirmationID }

// confirmationID sets $ID to the id that the last command gave for 'ccp confirm'.
func confirmationID(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 0, "confirmation-id")
	found := regexp.MustCompile(`ccp confirm (\w+)`).FindStringSubmatch(ts.ReadFile("stdout") + ts.ReadFile("stderr"))
	if found == nil {
		ts.Fatalf("the last command named no confirmation")
	}
	ts.Setenv("ID", found[1])
}
