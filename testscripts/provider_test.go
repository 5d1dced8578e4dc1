package testscripts

import (
	"github.com/rogpeppe/go-internal/testscript"

	"ccp/pkg/testkit/standin"
)

func init() { commands["provider"] = provider }

// A story lets a stand-in end with its script.
type story struct{ *testscript.TestScript }

func (s story) Fatal(args ...any) { s.Fatalf("%v", args) }
func (s story) Cleanup(f func())  { s.Defer(f) }

// provider starts a stand-in for the named provider, and sets $MCP and $ISSUER.
func provider(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 1, "provider NAME")
	p := standin.StartProvider(story{ts}, standin.ProviderHabits()[args[0]])
	ts.Setenv("MCP", p.ServerURL)
	ts.Setenv("ISSUER", p.IssuerURL)
}
